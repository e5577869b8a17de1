"""Messages attached as files: .eml and Outlook's .msg."""

from collections.abc import Iterator

from filterd.mail import limits, mime
from filterd.mail.attachments.document import Document, File, Room, Unread, UnreadError
from filterd.mail.attachments.kinds import Kind

_ELEMENTS_OF_A_PART = 10
# The stream in which Office keeps a document that has a password (MS-OFFCRYPTO).
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")


def read_eml(file: File, document: Document, room: Room) -> Iterator[File]:
    room.spend(unpacked_bytes=len(file.content))
    root = mime.parse(file.content)
    subject = document.subject = mime.decode_field(root.field("subject"))
    parts = mime.Walk(root)
    for part in parts:
        room.spend(elements=_ELEMENTS_OF_A_PART)
        if part.media_type == "message/rfc822":
            subject = mime.decode_field(part.field("subject"))
            continue
        document.names += (names := part.filenames)
        content = part.content(limits.MESSAGE_BYTES)
        name, heading = (names[0], "") if names else ("", subject)
        yield File(name, content, part.media_type, part.charset, heading)
    if parts.cut_short:
        document.unread = Unread.OVER_LIMIT


def read_msg(file: File, document: Document, room: Room) -> Iterator[File]:
    from filterd.mail.outlook import msg_as_mime

    try:
        raw = msg_as_mime(file.content)
    except ValueError:  # old Word and Excel files have the same container
        document.kind = Kind.OTHER
        is_encrypted = _ENCRYPTED_PACKAGE in file.content
        raise UnreadError(Unread.ENCRYPTED if is_encrypted else Unread.UNKNOWN_KIND) from None
    return read_eml(file._replace(content=raw), document, room)
