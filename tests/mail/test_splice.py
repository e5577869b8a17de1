from hypothesis import given
from hypothesis import strategies as st

from filterd.mail.splice import with_verdict_headers
from filterd.verdict import verdict_headers
from tests.support.mail import CASES

FLAG = [("X-Spam-Flag", "NO")]
LINE = st.binary(max_size=30).filter(lambda line: b"\n" not in line and b"\r" not in line)


@given(st.lists(LINE), st.binary(), st.sampled_from([b"\n", b"\r\n"]))
def test_only_our_headers_are_added(values, body, newline):
    raw = b"".join(b"A: " + value + newline for value in [b"", *values]) + newline + body
    tagged = with_verdict_headers(raw, FLAG)
    assert tagged == b"X-Spam-Flag: NO" + newline + raw
    assert with_verdict_headers(tagged, FLAG) == tagged


def test_old_verdicts_go_but_the_body_stays():
    raw = (CASES / "existing-spam-headers.eml").read_bytes()
    assert with_verdict_headers(raw, FLAG) == b"X-Spam-Flag: NO\r\n" + raw[raw.index(b"From:") :]


def test_a_flood_of_old_verdicts_goes_whole():
    raw = b"X-Spam: Yes\n more\nA: b\n c\n" * 50_000 + b"\nbody"
    assert with_verdict_headers(raw, []) == b"A: b\n c\n" * 50_000 + b"\nbody"


def test_a_stray_folded_line_cannot_extend_our_header():
    assert with_verdict_headers(b" Yes\nA: b\n\n", FLAG) == b" Yes\nX-Spam-Flag: NO\nA: b\n\n"


def test_subject_prefix_is_added_once_and_only_to_the_header():
    tagged = with_verdict_headers(b"subject: hi\n\nSubject: hi\n", [], "[SPAM]")
    assert tagged == b"subject: [SPAM] hi\n\nSubject: hi\n"
    assert with_verdict_headers(tagged, [], "[SPAM]") == tagged
    assert with_verdict_headers(b"A: b\n\n", [], "[SPAM]") == b"Subject: [SPAM]\nA: b\n\n"


def test_ham_never_shows_the_required_score():
    assert dict(verdict_headers(4.99, ["A", "B"])) == {
        "X-Spam-Score": "4.9",
        "X-Spam-Level": "****",
        "X-Spam-Status": "No, score=4.9 required=5.0 tests=A,B",
    }
