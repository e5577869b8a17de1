"""Zip files: archives, and the office formats that are built on them."""

import io
import zipfile
from collections.abc import Iterator

from filterd.mail.attachments import office
from filterd.mail.attachments.document import PART_BYTES, Document, File, Room, Unread, UnreadError

_ENTRY = b"PK\x01\x02"
_ENCRYPTED = 1  # a flag bit
_FILES_OPENED = 10  # an archive with more is a collection, and only its names are read
# Python bounds the output of no other method.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def read_zip(file: File, document: Document, room: Room) -> Iterator[File]:
    room.spend(elements=2 * file.content.count(_ENTRY))
    archive = zipfile.ZipFile(io.BytesIO(file.content))
    entries = [entry for entry in archive.infolist() if entry.filename[-1:] != "/"]
    sizes = {entry.filename: entry.file_size for entry in entries}

    def unpack(name: str) -> bytes:
        entry = archive.getinfo(name)
        if entry.flag_bits & _ENCRYPTED:
            raise UnreadError(Unread.ENCRYPTED)
        if entry.compress_type not in _METHODS:
            raise UnreadError(Unread.UNKNOWN_KIND)
        room.spend(unpacked_bytes=(size := min(entry.file_size, PART_BYTES)))
        with archive.open(entry) as stream:
            return stream.read(size)

    is_office = office.is_package(sizes)
    # An archive does not become a document by holding a file with a telling name.
    if not is_office or file.name.lower().endswith(".zip"):
        document.names += sizes
    if any(entry.flag_bits & _ENCRYPTED for entry in entries):
        document.unread = Unread.ENCRYPTED
    elif is_office:
        yield from office.read_package(sizes, unpack, document, room)
    else:
        for name in sorted(sizes, key=sizes.__getitem__):
            is_archive = name.lower().endswith(".zip")
            if sizes[name] > PART_BYTES:
                document.unread = Unread.OVER_LIMIT if is_archive else document.unread
            elif is_archive or len(sizes) <= _FILES_OPENED:
                yield File(name, unpack(name))
