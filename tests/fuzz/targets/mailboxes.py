"""Any bytes as a mailbox file."""

import io
from contextlib import suppress

from filterd.errors import FilterdError
from filterd.mail import limits
from filterd.mailboxes.formats import FileReader, Tally
from tests.mailboxes.packing import COMPRESSORS, emlx, mmdf, tarred, zipped
from tests.support.outlook import msg_file, msg_storage

_RAW = b"Received: by b\nFrom: ann@example.org\nSubject: x\nContent-Length: 11\n\n>From here\n"
_SEPARATOR = b"From ann@example.org Mon Jan  1 10:00:00 2024\n"
_MBOX = _SEPARATOR + _RAW + b"\n" + _SEPARATOR + b"X-Mozilla-Status: 0009\n" + _RAW
_FILES = {"cur/1:2,S": _RAW, "box.mbox": _MBOX, "é" * 60 + ".emlx": emlx(_RAW), "a.html": b"<p>"}

SEEDS: list[bytes] = [
    _RAW,
    _MBOX,
    _MBOX.decode().encode("utf-16"),
    emlx(_RAW),
    mmdf(_RAW, _SEPARATOR + _RAW),
    zipped(_FILES),
    zipped({"in.tar": tarred({"a": _RAW})}, 0),
    tarred(_FILES | {"link": "box.mbox"}),
    msg_file("x", "text", html="<p>", attach=[("a", b"b"), ("c", msg_storage("d", "e"))]),
    *(compress(_MBOX) for compress in COMPRESSORS.values()),
]
WORDS: list[bytes] = [
    _SEPARATOR,
    *(b"\nFrom ", b"\n>From ", b" Mon Jan ", b" 10:00", b" at ", b"@", b"\n\n", b"\r"),
    *(b"\nContent-Length: 99\n", b"\nX-Status: D\n", b"\nReceived: ", b"\1\1\1\1\n", b"<plist>"),
    *(b"PK\3\4", b"PK\1\2", b"PK\5\6", b"ustar\x0000", b"\x1f\x8b", b"\xff\xfe", b"77777777777"),
    *(b"\xff\xff\xff\xff", b"\xfe\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\0"),
]


def run(data: bytes) -> None:
    for in_maildir in (False, True):
        with suppress(FilterdError):
            reader = FileReader(io.BytesIO(data), "file", Tally(lambda _: None))
            for message in reader.messages(in_maildir):
                assert message.source.startswith("file")
                assert len(message.raw) <= limits.MESSAGE_BYTES + 2
