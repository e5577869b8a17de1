"""Neither a limit nor an odd build hides what a client shows, and damage is no anomaly."""

import base64
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.accuracy.mime_tricks import mime_tricks
from filterd.addresses import SenderEntry
from filterd.classifier import Classifier
from filterd.config import Config
from filterd.mail import mime
from filterd.mail.folding import without_filler
from filterd.mail.message import read_message
from filterd.mail.splice import with_verdict_headers
from filterd.scoring.tokens import network_texts, spell_out
from tests.support.mail import CASES, HAM_TEXT, SPAM_TEXT, message, spam

SAMPLES = Path(__file__).parent / "samples"
TRICKS = mime_tricks([HAM_TEXT * 20])


def anomalies(raw):
    return {anomaly.test for anomaly in read_message(raw).anomalies}


@pytest.mark.parametrize("name", TRICKS)
def test_no_trick_keeps_the_heading_or_the_text_from_the_network(name):
    read = read_message(TRICKS[name](spam(), random.Random(0)))
    readings = (set(spell_out(text.opening)[:256]) for text in network_texts(read))
    assert any({"URGENT", "beneficiary", "widow"} <= words for words in readings)
    assert read.sender_address == "grace@example.net"


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("300 kB of headers on top", "OVER_LIMIT"),
        ("a 9 kB comment in Content-Type", "OVER_LIMIT"),
        ("2,000 empty parts first", "OVER_LIMIT"),
        ("nested 40 deep", "OVER_LIMIT BODY_UNREAD"),
        ("a second Subject on top", "AMBIGUOUS_BUILD"),
        ("a second Content-Type on top", "AMBIGUOUS_BUILD"),
    ],
)
def test_what_honest_mail_never_has_is_an_anomaly(name, test):
    assert anomalies(TRICKS[name](spam(), random.Random(0))) == set(test.split())


@pytest.mark.parametrize("path", [*CASES.glob("*.eml"), *SAMPLES.iterdir()], ids=lambda p: p.name)
def test_ordinary_damage_is_no_anomaly(path):
    assert anomalies(path.read_bytes()) == set()


def test_thousands_of_recipients_are_no_anomaly():
    to = b",\n ".join(b"person%d@example.org" % number for number in range(3000))
    assert anomalies(b"To: %b\n%b" % (to, spam())) == set()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("line-ends-cr-cr-lf", "Please bring the ladder."),
        ("boundary-ending-in-dashes", "bring the ladder"),
        ("iso-2022-jp-windows-characters", "①会議室②資料"),
        ("charset-cp932", "明日の会議"),
        ("utf-7", "Schöne Grüße aus Köln"),
    ],
)
def test_sample_is_read(name, text):
    assert read_message((SAMPLES / f"{name}.eml").read_bytes()).body == text


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        (b"CP936", "gbk", "会议"),
        (b"cp949", "cp949", "똠방"),
        (b"cp850", "cp850", "Grüße"),
        (b"gb2312", "gb18030", "会议€😀"),
        (b"iso-2022-kr", "iso2022_kr", "회의"),
    ],
)
def test_charset_labels(label, codec, text):
    assert mime.decode_text(text.encode(codec), label) == text


def test_half_a_surrogate_pair_does_not_get_through():
    assert mime.decode_text(b"a+2AA-", b"utf-7").encode() == b"a?"


@given(st.lists(st.binary(max_size=7), min_size=1), st.integers(40, 3000))
def test_base64_in_very_many_padded_pieces(pieces, times):
    encoded = b"".join(base64.b64encode(piece) + b"=\n" for piece in pieces)
    assert mime.decode_base64(encoded * times) == b"".join(pieces) * times


@pytest.mark.parametrize(
    "fields",
    [
        b"Content-Disposition: attachment; filename=\"a.txt\"; filename*=utf-8''a.exe",
        b"Content-Disposition: attachment; filename=a.txt; filename*0=a.; filename*1=exe",
        b"Content-Disposition: attachment; filename=a.txt\nContent-Type: a/b; name=a.exe",
        b"Content-Disposition: inline; filename=a.txt\nContent-Disposition: inline; filename=a.exe",
        b"Content-Type: a/b; name=a.txt; name=(note) a.exe",
    ],
)
def test_every_name_of_an_attachment_is_given(fields):
    assert mime.parse(fields + b"\n\nx").filenames[:2] == ["a.txt", "a.exe"]


def test_ordinary_long_text_keeps_its_spacing():
    text = "one   two\u200b\n\n" * 20_000
    assert without_filler(text) == text


def test_a_variation_selector_in_a_name_is_a_disguise(classifier):
    plain, disguised = (
        classifier.classify([f"From: {name} <a@example.org>\n\nhello".encode()])[0].tests
        for name in ("Ann \u2764\ufe0f", "An\U000e0139n")
    )
    assert "DISGUISED_HEADING" in set(disguised) - set(plain)


@pytest.fixture(scope="module")
def listing(tmp_path_factory):
    allow, block = map(SenderEntry.parse, ("ann@example.org unauthenticated", "seller.com"))
    state = tmp_path_factory.mktemp("listing")
    return Classifier(Config(state_dir=state, allow=(allow,), block=(block,)))


@pytest.mark.parametrize(
    ("senders", "ruling"),
    [
        (b"Ann (at home) <ann@example.org>", {"ALLOWED"}),
        (b'"a@seller.com" <ann@example.org>', {"ALLOWED"}),
        (b"ann@example.org\nFrom: a@seller.com", {"BLOCKED"}),
        (b"ann@example.org, a@seller.com", {"BLOCKED"}),
        (
            b"ann@example.org\n" + b"From: b@example.net\n" * 5000 + b"From: a@seller.com",
            {"BLOCKED"},
        ),
        (b"Tom <tom(work)@seller.com>", {"BLOCKED"}),
        (b"tom@(a (nested) one)seller(b).com", {"BLOCKED"}),
        (b"Tom <tom @ seller.com>", {"BLOCKED"}),
        (b'"%b" <"tom"@seller.com>' % (b"x" * 300_000), {"BLOCKED"}),
        (b"ann@example.org\nFrom: b@example.net", set()),
        (b"ann@example.org, b@example.net", set()),
        (b"<ann(@example.net)@example.org>", set()),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_any_sender_can_block_but_only_a_plain_one_can_allow(listing, senders, ruling):
    (verdict,) = listing.classify([b"From: %b\n%b" % (senders, message(From=None))])
    assert {"ALLOWED", "BLOCKED"} & set(verdict.tests) == ruling


def test_another_filters_verdict_is_removed():
    raw = (SAMPLES / "rspamd-verdict-header.eml").read_bytes()
    assert with_verdict_headers(raw, []) == raw.removeprefix(b"X-Spam: Yes\n")


def multipart(kind, *parts):
    body = b"".join(b"--B\n%b\n" % part for part in parts)
    return b"Subject: x\nContent-Type: multipart/%b; boundary=B\n\n%b--B--\n" % (kind, body)


@pytest.mark.parametrize(
    "label", [b"Content-Disposition: attachment", b"Content-Type: text/x-unknown"]
)
def test_a_file_before_the_body_neither_dilutes_it_nor_fills_its_room(label):
    padding = label + b"\n\n" + HAM_TEXT.encode() * 2000
    read = read_message(multipart(b"mixed", padding, b"\nthe offer"))
    assert read.sure_body == "the offer"


def test_plain_text_after_a_page_is_a_reading_of_its_own():
    page, plain = b"Content-Type: text/html\n\n<p>the page", b"\nthe text"
    read = read_message(multipart(b"alternative", page, plain))
    assert (read.body, read.other_bodies, read.anomalies) == ("the page", ["the text"], [])
    assert read_message(multipart(b"alternative", plain, page)).other_bodies == []
    blank = page.removesuffix(b"the page")
    assert read_message(multipart(b"alternative", blank, plain)).body == "the text"


@pytest.mark.parametrize("codec", ["utf-16-be", "utf-32-le"])
def test_wide_characters_with_no_label_show_as_words(codec):
    assert read_message(b"Subject: x\n\n" + "the offer".encode(codec)).body == "the offer"


@pytest.mark.parametrize("label", ["utf-16", "utf-32"])
def test_a_byte_order_mark_leaves_one_reading(label):
    read = read_message(
        f"Content-Type: text/plain; charset={label}\n\n".encode() + "é".encode(label)
    )
    assert (read.body, read.other_bodies) == ("é", [])


def test_a_page_is_read_however_it_opens_but_a_mislabelled_picture_is_not():
    content = b"GIF89a<!--%b--> the offer" % (b"\1" * 500)
    assert read_message(b"Content-Type: text/html\n\n" + content).body == "GIF89a the offer"
    assert read_message(b"Content-Type: text/plain\n\n" + content).body == ""


def test_a_reversed_subject_is_read_as_it_is_drawn():
    assert (
        "the offer"
        in network_texts(read_message("Subject: \u202ereffo eht\n\n".encode()))[0].opening
    )


@pytest.mark.parametrize(("kind", "count"), [(b"plain", 900), (b"html", 400)])
def test_a_long_digest_passes_no_limit(classifier, kind, count):
    post = b"\nSubject: Post %d\nContent-Type: text/%b\n\n%d %b"
    posts = (post % (n, kind, n, HAM_TEXT.encode() * 5) for n in range(count))
    assert classifier.classify([multipart(b"digest", *posts)])[0].tests == ["TEXT_HAM"]


def test_the_part_that_start_names_comes_first():
    raw = multipart(b"related; start=<b>", b"\npadding", b"Content-ID: <b>\n\nthe offer")
    assert (read_message(raw).body, anomalies(raw)) == ("the offer\npadding", {"AMBIGUOUS_BUILD"})
    assert not anomalies(multipart(b"related; start=<b>", b"Content-ID: <b>\n\na", b"\nb"))


@pytest.mark.parametrize(
    ("label", "body"),
    [
        (b"Content-Type: text/plain; format=flowed; delsp=yes", b"the  \nof \nfer"),
        (b"Content-Transfer-Encoding: quoted-printable", b"= \n" * 900 + b"the of= \nfer"),
    ],
    ids=["flowed", "quoted-printable"],
)
def test_soft_line_breaks_split_no_word(label, body):
    assert read_message(label + b"\n\n" + body).body.split() == ["the", "offer"]


@pytest.mark.parametrize(
    "head",
    [
        b'From: Ann <a@example.org>\nFrom: "Ann" <a@example.org>\nFrom: a@example.org',
        b"Subject: =?utf-8?q?Lunch?=\nSubject: Lunch\nSubject: [team] Lunch",
    ],
)
def test_a_header_that_is_only_repeated_is_no_anomaly(head):
    assert not anomalies(head + b"\n\ntext")


def test_a_domain_that_is_no_punycode_is_scored(classifier):
    raw = "From: a@xn--ab-é.com\nSubject: hello\n\ntext".encode()
    assert classifier.classify([raw])[0].is_complete


def test_a_link_with_nothing_to_click_is_none():
    page = '<a href="https://a.example/"></a><a href="https://b.example/"><img src=x></a>'
    assert [link.url for link in read_message(message(html=page)).links] == ["https://b.example/"]


@pytest.mark.parametrize(("shown", "label"), [("See you", "spam"), (HAM_TEXT * 9, "ham")], ids=len)
def test_what_seems_hidden_is_scored_if_it_is_most_of_the_page(classifier, shown, label):
    html = f'<p>{shown}<div style="color:#fff"><button>{SPAM_TEXT}</button></div>'
    (verdict,) = classifier.classify([message(html=html)])
    assert ("TEXT_SPAM" in verdict.tests) == (label == "spam")
