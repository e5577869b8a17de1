"""Leaving pictures and attachments unread never changes what is done with a message."""

import pytest
from PIL import Image

from benchmarks.documents import pdf
from filterd.classifier import Classifier
from filterd.config import Config, load_config
from tests.frontends.clients import Server, exchange, spamd_request
from tests.support.mail import HAM_TEXT, SPAM_TEXT, message, picture_bytes, qr_code
from tests.support.processes import filterd, scan_rows

FILES = [("dot.png", picture_bytes(Image.new("RGB", (200, 200), "red"))), ("a.pdf", pdf(HAM_TEXT))]
SURE = message(SPAM_TEXT, "URGENT ASSISTANCE", attach=FILES, Reply_To="grace@gmail.com")
COVERED = message(attach=[("offer.pdf", pdf(SPAM_TEXT))])


def verdict_of(classifier, raw):
    classifier.refresh()
    return classifier.conclude(classifier.job(is_thorough=False)(classifier, [raw]))[0]


def test_sure_spam_is_left_unopened_and_says_so():
    (quick,) = scan_rows("-", stdin=SURE)
    (thorough,) = scan_rows("-", "--thorough", stdin=SURE)
    assert "SHORTCIRCUIT" in quick["tests"] and quick["image_score"] is None
    assert "SHORTCIRCUIT" not in thorough["tests"] and thorough["image_score"] is not None
    assert 10 <= quick["points"] <= thorough["points"]
    assert b"SHORTCIRCUIT" in filterd("pipe", stdin=SURE).stdout


def test_an_innocent_note_never_stops_the_reading(classifier):
    assert "ATTACHMENT_SPAM" in verdict_of(classifier, COVERED).tests


def test_a_code_for_its_own_site_takes_no_points_off(classifier):
    sites = ["bit.ly"] * 7 + ["www.acmegarden.com"] * 7
    html = "".join(f'<a href="https://{it}/{n}">Acme Garden</a> ' for n, it in enumerate(sites))
    code = ("code.png", qr_code("https://www.acmegarden.com/app"))
    plain, with_code = classifier.classify(
        [
            message(html=html, attach=it, From="Acme Garden <news@acmegarden.com>")
            for it in ([], [code])
        ]
    )
    assert with_code.pictures[0].qr_links and "LINK_ANONYMOUS" in plain.tests
    assert set(plain.tests) <= set(with_code.tests) and with_code.points >= plain.points


def test_it_does_not_depend_on_the_batch(classifier):
    together = classifier.assess([COVERED, SURE, message()], is_thorough=False)[1].verdict
    alone = verdict_of(classifier, SURE)
    assert together.tests == alone.tests
    assert together.points == pytest.approx(alone.points, abs=1e-3)


@pytest.mark.parametrize(
    "setting",
    [
        "shortcircuit: false",
        "required_points: 40",
        "actions: {quarantine_points: 40}",
        "actions: {reject_points: 40}",
        "test_points: {TEXT_SPAM: 1}",
        "rules: [{name: PDF, when: {attachment_name: pdf}, points: -30}]",
        "dns_lists: [{name: good, zone: good.test, checks: client, codes: {127.0.0.2: -30}}]",
    ],
)
def test_all_is_read_where_the_rest_could_matter(tmp_path, setting):
    (path := tmp_path / "config.yaml").write_text(setting)
    assert "SHORTCIRCUIT" not in verdict_of(Classifier(load_config(path)), SURE).tests


def test_a_correction_is_compared_with_the_whole_message():
    filterd("learn", "--ham", "-", stdin=SURE)
    verdict = verdict_of(Classifier(Config()), SURE)
    assert not verdict.is_spam and "SHORTCIRCUIT" not in verdict.tests


def test_those_who_need_every_point_get_them(tmp_path, classifier):
    assert "SHORTCIRCUIT" not in classifier.classify([SURE])[0].tests
    assert b"need to be read" not in filterd("explain", "-", stdin=SURE).stdout
    with Server(tmp_path, "spamd") as server:
        reply = exchange(server, spamd_request("SYMBOLS", SURE))
    assert b"TEXT_SPAM" in reply and b"SHORTCIRCUIT" not in reply
