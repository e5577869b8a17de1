"""Any bytes as an attachment, starting from a file of each kind."""

import base64
import struct

import compressed_rtf

from benchmarks import documents as make

_TEXT = "Please bring the ladder on Thursday.\nSee https://example.org/plan for the way."
_RTF = compressed_rtf.compress(make.rtf(_TEXT))

SEEDS: list[bytes] = [
    *(build(_TEXT) for build in make.BUILDERS.values()),
    make.pdf_of([b"1 g %b 0 g 9 9 99 99 re f" % make.pdf_lines([_TEXT])], ["https://example.org"]),
    make.zipped({"a.txt": _TEXT, "b.zip": make.zipped({"c.js": "x"})}),
    make.tnef_of([(0x69003, struct.pack("<IHHII", 1, 0x102, 0x1009, 1, len(_RTF)) + _RTF)]),
]
WORDS: list[bytes] = [
    *b"%PDF- obj endobj stream /Kids /Annots /Encrypt /FlateDecode PK\3\4 PK\1\2 PK\5\6".split(),
    *rb"{\rtf1 { } \bin99 \u-1 \uc0 \'e4 \* \fldinst \ansicpg932 \v".split(),
    *b"<svg> <text> </text> <tspan> <foreignObject> <![CDATA[ <!-- &e; &#x41;".split(),
    *b'BEGIN:VCALENDAR BEGIN:VALARM \nDESCRIPTION; \nATTACH;ENCODING=BASE64: " \\n'.split(b" "),
    b'<!DOCTYPE svg [<!ENTITY e "x">]>',
    b"Content-Type: message/rfc822\n\n",
    b"\x78\x9f\x3e\x22",
    b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    b"\xff\xff\xff\xff",
    b"\xff\xfe",
]


def as_message(data: bytes) -> bytes:
    head = b"Content-Type: application/octet-stream; name=a\nContent-Transfer-Encoding: base64\n\n"
    return head + base64.encodebytes(data)
