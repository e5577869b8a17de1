"""Calendar invitations (RFC 5545)."""

import re
from collections.abc import Iterator

from filterd.mail import mime
from filterd.mail.attachments.document import PART_BYTES, Document, File, Room, Text
from filterd.mail.html import Link

_FOLD = re.compile(r"\r?\n[ \t]")  # section 3.1
_PROPERTY = re.compile(
    r"^(SUMMARY|DESCRIPTION|LOCATION|COMMENT|URL|ATTACH|X-ALT-DESC|BEGIN|END)"
    r'(;(?:[^":\n]++|"[^"\n]*+")*+)?:([^\r\n]*+)',
    re.IGNORECASE | re.MULTILINE,
)
_ESCAPE = re.compile(r"\\(.)")  # section 3.3.11
_FILENAME = re.compile(r'FILENAME="?([^";]*+)', re.IGNORECASE)
_NOT_SHOWN = ("VALARM", "VTIMEZONE")


def read_calendar(file: File, document: Document, room: Room) -> Iterator[File]:
    room.spend(unpacked_bytes=min(len(file.content), PART_BYTES))
    source = _FOLD.sub("", mime.decode_text(file.content[:PART_BYTES], file.charset))
    # Clients show the description whatever comes before it in the file.
    descriptions: list[tuple[str, bool]] = []
    details: list[tuple[str, bool]] = []
    is_doubtful = False
    try:
        for found in _PROPERTY.finditer(source):
            name, parameters, value = found[1].upper(), found[2] or "", found[3]
            room.spend(elements=1 + value.count("\\") // 4)
            value = _ESCAPE.sub(lambda escape: "\n" if escape[1] in "nN" else escape[1], value)
            if name in ("BEGIN", "END"):
                is_doubtful = name == "BEGIN" and value.upper() in _NOT_SHOWN
            elif name == "X-ALT-DESC":
                yield File("", value.encode(errors="replace"), "text/html", b"utf-8")
            elif name == "ATTACH" and "BASE64" in parameters.upper():
                document.names += (names := _FILENAME.findall(parameters))
                yield File(next(iter(names), ""), mime.decode_base64(value.encode()))
            elif name in ("URL", "ATTACH"):
                document.links.append(Link(value))
            elif name == "SUMMARY" and not document.subject:
                document.subject = value
                details.append((value, False))
            else:
                (descriptions if name == "DESCRIPTION" else details).append((value, is_doubtful))
    finally:
        text = Text()
        for value, is_doubtful in descriptions + details:
            text.add(f"{value}\n", is_doubtful)
        text.put_in(document)
