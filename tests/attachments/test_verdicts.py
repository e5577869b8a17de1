"""How attachments count, are learned and are explained."""

import json
import subprocess
import sys
from email import message_from_bytes, policy
from pathlib import Path

import pytest

from benchmarks import documents as make
from filterd.classifier import Classifier
from filterd.config import Config
from filterd.mail.message import read_message
from tests.attachments.honest import HONEST
from tests.attachments.test_formats import encrypted_zip
from tests.fuzz.targets import attachments as fuzz_target
from tests.support.mail import HAM_TEXT, SPAM_TEXT, ham, message, spam
from tests.support.processes import filterd
from tests.support.state import learn

CASES = Path(__file__).with_name("cases")
PHISHING = sorted(set(CASES.iterdir()) - {CASES / "script-in-zip.eml"})


def noted(*contents, name="file", note=HAM_TEXT):
    return message(note, attach=[(name, content) for content in contents])


@pytest.mark.parametrize("file", PHISHING, ids=lambda file: file.stem)
def test_explain_shows_the_text_under_its_source(file):
    report = json.loads(filterd("explain", file, "--format=json").stdout)
    (document,) = (it for it in report["documents"] if it["decided"])
    assert (report["verdict"], "ATTACHMENT_SPAM" in report["tests"]) == ("spam", True)
    assert "password expires" in document["text"]
    assert f"--- {document['source']} ---\n{document['text']}" in report["text"]


def test_explain_prints_a_documents_name_and_text_as_text():
    shown = filterd("explain", "-", stdin=noted(make.zipped({"a\x1b[2J.txt": "b\x1b[2J"}))).stdout
    assert "file (zip archive): it holds a" in str(shown)
    assert "\x1b" not in (shown if isinstance(shown, str) else shown.decode())


@pytest.mark.parametrize("name", ["script-in-zip.eml", "winmail-dat.eml"])
def test_a_packed_program_is_risky(classifier, name):
    assert "RISKY_ATTACHMENT" in classifier.classify([(CASES / name).read_bytes()])[0].tests


def test_an_encrypted_archive_counts_and_its_names_do(classifier):
    (verdict,) = classifier.classify([noted(encrypted_zip())])
    assert set(verdict.tests) == {"TEXT_HAM", "RISKY_ATTACHMENT", "ATTACHMENT_ENCRYPTED"}


@pytest.mark.parametrize("name", make.BUILDERS)
def test_no_note_or_decoy_excuses_spam(classifier, name):
    raw = noted(make.pdf(HAM_TEXT), make.BUILDERS[name](SPAM_TEXT), note=f"{HAM_TEXT}\n" * 30)
    (verdict,) = classifier.classify([raw])
    assert (verdict.label, verdict.tests[0]) == ("spam", "ATTACHMENT_SPAM")


@pytest.mark.parametrize("attached", [SPAM_TEXT, message_from_bytes(spam(), policy=policy.SMTP)])
def test_what_is_shown_below_a_long_note_is_judged_by_itself_too(classifier, attached):
    mail = message_from_bytes(message(f"{HAM_TEXT}\n" * 30), policy=policy.SMTP)
    mail.add_attachment(attached)
    assert "Dear beneficiary" in read_message(bytes(mail)).body
    assert classifier.classify([bytes(mail)])[0].is_spam


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_document_does_not_convict_its_note(classifier, kind):
    subject, note, text = HONEST[kind]
    raws = [message(note, subject, attach=[("a", build(text))]) for build in make.BUILDERS.values()]
    assert max(verdict.points for verdict in classifier.classify(raws)) < 3


def test_an_honest_document_earns_spam_nothing(classifier):
    plain, padded = classifier.classify(
        [noted(note=SPAM_TEXT), noted(make.pdf(HAM_TEXT), note=SPAM_TEXT)]
    )
    assert padded.points == pytest.approx(plain.points)


def test_a_bad_link_counts_whatever_the_wording(classifier):
    raw = noted(make.pdf(HAM_TEXT, ["https://paypal.com@example.net/"]))
    assert set(classifier.classify([raw])[0].tests) == {"TEXT_HAM", "LINK_DISGUISED"}


def test_a_verdict_does_not_depend_on_the_batch(classifier):
    raws = [ham(), *(file.read_bytes() for file in PHISHING), noted(make.pdf(HAM_TEXT))]
    alone = [classifier.classify([raw])[0].points for raw in raws]
    assert [it.points for it in classifier.classify(raws)] == pytest.approx(alone, abs=1e-4)


def test_a_key_tells_documents_apart_and_ignores_a_signature(classifier):
    signature = b"-----BEGIN PGP SIGNATURE-----\n\niQEz\n-----END PGP SIGNATURE-----\n"
    raws = [noted(), noted(signature), noted(make.pdf("Bill 1")), noted(make.pdf("Bill 2"))]
    plain, signed, *others = (it.key for it in classifier.lessons(raws, "ham"))
    assert (signed, len({plain, *others})) == (plain, 3)


def test_learning_follows_a_document_to_another_note_and_sender(tmp_path):
    classifier, attach = Classifier(Config(state_dir=tmp_path)), [("a", make.pdf(SPAM_TEXT))]
    later = message("For you.", "Hello", attach=attach, From="Cy <cy@example.com>")
    (before,) = classifier.classify([later])
    learn(classifier, "ham", message(attach=attach))
    assert classifier.classify([later])[0].points < before.points - 3


def test_plain_mail_loads_no_reader():
    code = (
        "import sys; from filterd.classifier import Classifier; Classifier().classify([b'\\nHi']);"
        "print({'pypdfium2', 'tesserocr', 'olefile', 'compressed_rtf'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"


def test_every_fuzzing_seed_is_read_whole():
    for seed in fuzz_target.SEEDS:
        assert {it.unread for it in read_message(fuzz_target.as_message(seed)).documents} == {None}


def test_a_pdf_that_opens_as_a_picture_is_read(classifier):
    (verdict,) = classifier.classify([noted(b"GIF89a" + make.pdf(SPAM_TEXT))])
    assert {"ATTACHMENT_SPAM", "AMBIGUOUS_BUILD"} <= {reason.name for reason in verdict.reasons}


def test_blank_lines_before_base64_hide_no_document():
    raw = noted(make.pdf(SPAM_TEXT)).replace(b"JVBERi0", b"\n" * 9000 + b"JVBERi0")
    assert b"\n" * 9000 in raw
    assert "beneficiary" in read_message(raw).documents[0].text


def test_a_document_in_a_bounce_counts_as_returned():
    returned = b"Content-Type: message/rfc822\n\n" + noted(make.pdf(SPAM_TEXT))
    raw = b"Content-Type: multipart/report; boundary=R\n\n--R\n\nFailed\n--R\n%b\n--R--\n"
    found = read_message(raw % returned).documents
    assert [it.is_returned for it in found if it.kind == "PDF"] == [True]


def test_a_large_xml_report_earns_no_points(classifier):
    report = b'<?xml version="1.0"?><feedback>%b</feedback>' % (b"<row><n>1</n></row>" * 40_000)
    (verdict,) = classifier.classify([noted(make.zipped({"report.xml": report}))])
    assert not [reason for reason in verdict.reasons if reason.name.startswith("ATTACHMENT")]


@pytest.mark.parametrize(("site", "is_lure"), [("invoice.stripe.com", False), ("pay-q7.net", True)])
def test_a_document_s_link_to_an_established_site_is_no_lure(classifier, site, is_lure):
    (verdict,) = classifier.classify([noted(make.pdf(SPAM_TEXT, [f"https://{site}/1"]))])
    assert ("LINK_UNKNOWN" in verdict.tests) == is_lure
