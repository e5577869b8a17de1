import re

from hypothesis import given
from hypothesis import strategies as st

from filterd.frontends.smtp.data import DataDecoder, encode_data

TEXT = st.lists(st.sampled_from([b"\r", b"\n", b"\r\n", b".", b"a", b"\0"])).map(b"".join)


def decode(wire, size):
    decoder, raw, at = DataDecoder(), b"", 0
    while decoder.rest is None:
        assert at < len(wire)
        raw += decoder.feed(wire[at : at + size])
        at += size
    return raw, decoder.rest + wire[at:]


@given(TEXT, st.integers(1, 9))
def test_pieces_of_any_size_decode_alike_and_leave_no_bare_line_end(text, size):
    wire = text + b"\r\n.\r\nQUIT\r\n"
    raw, rest = decode(wire, size)
    assert (raw, rest) == decode(wire, len(wire))
    assert rest == (b"\r\n" + wire).partition(b"\r\n.\r\n")[2]
    assert not re.search(rb"\r(?!\n)|(?<!\r)\n", raw)


@given(st.lists(st.sampled_from([b"", b".", b"..", b"a.", b".a"])), st.integers(0, 20))
def test_encoding_is_undone_by_decoding(lines, cut):
    raw = b"".join(line + b"\r\n" for line in lines)
    assert decode(b"".join(encode_data([raw[:cut], raw[cut:]])), 3) == (raw, b"")
