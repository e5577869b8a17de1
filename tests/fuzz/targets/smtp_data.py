"""The text of SMTP's DATA, and the paths of MAIL and RCPT."""

from filterd.frontends.smtp.data import DataDecoder, encode_data
from filterd.submission import split_path
from tests.support.mail import ham

SEEDS = [ham() + b"..dot\r\n.\r\nQUIT\r\n", b'<"a b"@example.org> SIZE=1\r\n.\r\n']
WORDS = [b"\r", b"\n", b"\r\n", b".", b"\r\n.", b"\0", b"<", b'"', b'\\"', b" "]

_CHUNK = 1 << 16


def run(data: bytes) -> None:
    split_path(data[:_CHUNK].decode("latin-1"), 0)
    decoder, pieces = DataDecoder(), []
    for start in range(0, len(data), _CHUNK):
        if decoder.rest is None:
            pieces.append(decoder.feed(data[start : start + _CHUNK]))
    assert b"".join(encode_data(pieces)).endswith(b".\r\n")
