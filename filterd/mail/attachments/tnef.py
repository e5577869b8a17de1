"""winmail.dat (MS-OXTNEF), in which Outlook packs a message's body and attachments."""

import struct
from collections.abc import Iterator

import compressed_rtf

from filterd.mail import mime
from filterd.mail.attachments.document import Document, File, Room, Unread, UnreadError

# Attributes
_SUBJECT, _BODY, _CODE_PAGE = 0x8004, 0x800C, 0x9007
_NEXT_FILE, _FILE_NAME, _FILE_DATA = 0x9002, 0x8010, 0x800F
_PROPERTY_LISTS = (0x9003, 0x9005)
# MAPI properties, and their types
_PLAIN, _RTF, _HTML, _ATTACHED_DATA, _LONG_NAME = 0x1000, 0x1009, 0x1013, 0x3701, 0x3707
_FIRST_NAMED = 0x8000
_OBJECT, _STRING, _UNICODE, _BINARY, _MULTIPLE = 0x0D, 0x1E, 0x1F, 0x102, 0x1000
_WIDTHS = {0x05: 8, 0x06: 8, 0x07: 8, 0x14: 8, 0x40: 8, 0x48: 16}  # any other takes 4 bytes
_GUID_BYTES = 16

_PACKED_RTF_BYTES = 128 << 10


class _Cursor:
    def __init__(self, data: bytes, position: int = 0) -> None:
        self._data, self._position = data, position

    @property
    def bytes_left(self) -> int:
        return len(self._data) - self._position

    def take(self, size: int, alignment: int = 1) -> bytes:
        if size > self.bytes_left:
            raise UnreadError(Unread.DAMAGED)
        start = self._position
        self._position += size + -size % alignment
        return self._data[start : start + size]

    def number(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), "little")


def read_tnef(file: File, document: Document, room: Room) -> Iterator[File]:
    room.spend(unpacked_bytes=len(file.content))
    charset, name, content, packed_rtf = b"windows-1252", "", b"", b""
    try:
        for key, kind, value in _fields(file.content, room):
            encoding = b"utf-16le" if kind == _UNICODE else charset
            if key == _CODE_PAGE:
                charset = b"cp%d" % _Cursor(value).number()
            elif key == _SUBJECT:
                document.subject = mime.decode_text(value, encoding).rstrip("\0")
            elif key in (_BODY, _PLAIN, _HTML):
                body = mime.decode_text(value, encoding).rstrip("\0").encode(errors="replace")
                media_type = "text/html" if key == _HTML else "text/plain"
                yield File("", body, media_type, b"utf-8", document.subject)
            elif key == _RTF:
                packed_rtf = value
            elif key in (_FILE_NAME, _LONG_NAME):
                document.names.append(name := mime.decode_text(value, encoding).rstrip("\0"))
            elif key in (_FILE_DATA, _ATTACHED_DATA):
                content = value[_GUID_BYTES:] if kind == _OBJECT else value
            elif key == _NEXT_FILE:
                yield File(name, content)
                name, content = "", b""
    except UnreadError as error:
        document.unread = error.why
    yield File(name, content)
    if packed_rtf:
        yield File("", _unpacked_rtf(packed_rtf, room), subject=document.subject)


def _fields(data: bytes, room: Room) -> Iterator[tuple[int, int, bytes]]:
    """The ID, type and value of each attribute, and of each property in those that list them."""
    cursor = _Cursor(data, 6)  # past the signature and a key
    while cursor.bytes_left >= 9:
        room.spend(elements=2)
        _level, key, _type, size = struct.unpack("<BHHI", cursor.take(9))
        value = cursor.take(size)
        cursor.take(min(2, cursor.bytes_left))  # a checksum
        if key in _PROPERTY_LISTS:
            yield from _properties(_Cursor(value), room)
        else:
            yield key, _STRING, value


def _properties(cursor: _Cursor, room: Room) -> Iterator[tuple[int, int, bytes]]:
    for _ in range(cursor.number()):
        kind, key = cursor.number(2), cursor.number(2)
        if key >= _FIRST_NAMED:
            cursor.take(_GUID_BYTES)
            cursor.take(cursor.number() if cursor.number() else 4, 4)
        is_multiple, kind = kind & _MULTIPLE, kind & ~_MULTIPLE
        has_length = kind in (_OBJECT, _STRING, _UNICODE, _BINARY)
        count = cursor.number() if is_multiple or has_length else 1
        room.spend(elements=1 + min(count, cursor.bytes_left))
        for _ in range(count):
            value = cursor.take(cursor.number() if has_length else _WIDTHS.get(kind, 4), 4)
            if has_length and key < _FIRST_NAMED:
                yield key, kind, value


def _unpacked_rtf(data: bytes, room: Room) -> bytes:
    if len(data) > _PACKED_RTF_BYTES:
        raise UnreadError(Unread.OVER_LIMIT)
    room.spend(elements=len(data) // 2)
    return bytes(compressed_rtf.decompress(data))
