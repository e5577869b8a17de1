import email.policy
import struct
from contextlib import suppress

import pytest
from compressed_rtf import compress
from hypothesis import given
from hypothesis import strategies as st

from filterd.mail.message import read_message
from filterd.mail.outlook import is_msg, msg_as_mime
from tests.support.outlook import compound_file, msg_file, msg_storage

WORDS = st.text(st.characters(categories=["L", "N"]), min_size=1, max_size=30)


def parsed(data):
    return email.message_from_bytes(msg_as_mime(data), policy=email.policy.default)


@given(WORDS, st.text(min_size=1).filter(lambda text: text[-1] != "\0"), WORDS, st.binary())
def test_what_is_written_is_read_back(subject, body, name, content):
    mail = parsed(msg_file(subject, body, attach=[(name, content * 500)]))
    assert (mail["subject"], mail.get_body().get_content()) == (subject, body)
    assert (mail["from"], mail["to"]) == ("Ann Lee <ann@example.org>", "Bob <bob@example.test>")
    attached = [(part.get_filename(), part.get_content()) for part in mail.iter_attachments()]
    assert attached == [(name, content * 500)]


def test_transport_headers_are_kept_but_for_those_of_the_lost_body():
    head = (
        "Received: from a\r\n by b\r\nSubject: Sent\r\nContent-Type: multipart/x;\r\n b=1\r\n\r\n"
    )
    title = "Microsoft Mail Internet Headers Version 2.0\r\n"
    mail = parsed(msg_file("Shown", "plain", html="<b>Grüße</b>", headers=title + head))
    assert mail.keys() == ["Received", "Subject", "MIME-Version", "Content-Type"]
    assert (mail["subject"], mail.get_body().get_content()) == ("Sent", "<b>Grüße</b>")


def test_an_attached_message():
    mail = parsed(msg_file("Fwd", "see", attach=[("inner", msg_storage("Inner", "the text"))]))
    (inner,) = (part.get_content() for part in mail.iter_attachments())
    assert (inner["subject"], inner.get_content()) == ("Inner", "the text")


def test_eight_bit_text_and_a_body_in_rtf():
    storage = msg_storage(None, None, more={0x3FFD: 1251, 0x1009: compress(rb"{\rtf1 hello}")})
    mail = parsed(compound_file(storage | {"__substg1.0_0037001E": "Привет".encode("cp1251")}))
    assert (mail["subject"], mail.get_content()) == ("Привет", r"{\rtf1 hello}")


def test_a_property_cannot_add_a_header():
    assert parsed(msg_file("a\r\nX-Spam: no", "b"))["subject"] == "a X-Spam: no"


def test_other_files_are_refused():
    word = compound_file({"WordDocument": b"text"})
    assert is_msg(word)
    for data in (word, b"Subject: x\n\n"):
        with pytest.raises(ValueError, match="not an Outlook message"):
            msg_as_mime(data)
    with pytest.raises(ValueError, match="damaged"):
        msg_as_mime(msg_file("a", "b")[:-600])


@given(st.integers(2, 1000), st.sampled_from([0, 1, 2, 200, 0x7FFFFFFF, 0xFFFFFFF0]))
def test_damage_gives_a_value_error_or_a_small_message(word, value):
    data = bytearray(msg_file("a", "b", attach=[("c", b"d")]))
    struct.pack_into("<I", data, word * 4 % len(data), value)
    with suppress(ValueError):
        assert len(msg_as_mime(bytes(data))) < len(data)


def test_rtf_is_kept_beside_a_plain_body():
    storage = msg_storage("s", "plain", more={0x1009: compress(rb"{\rtf1 rich}")})
    read = read_message(msg_as_mime(compound_file(storage)))
    assert (read.body, [it.text for it in read.documents]) == ("plain", ["rich"])
