"""Attached text files and web pages."""

import heapq
from collections.abc import Iterable, Iterator

from filterd.mail import drawn_codes, limits, mime
from filterd.mail.attachments.document import PART_BYTES, Document, File, Room, Unread, tidy
from filterd.mail.html.addresses import content_of
from filterd.mail.picture_formats import picture_format

_PLAIN_BYTES = 256 << 10  # nearly always more than fills the room


def read_plain(file: File, document: Document, room: Room) -> Iterable[File]:
    for most in (_PLAIN_BYTES, PART_BYTES):
        room.spend(unpacked_bytes=min(len(file.content), most))
        text = mime.decode_text(file.content[:most], file.charset)
        document.text = tidy(text)
        if len(file.content) <= most or len(document.text) > 3000:
            break
    else:
        document.unread = Unread.OVER_LIMIT
    document.qr_links += drawn_codes.links_in_text(text[: limits.TEXT_CHARACTERS])
    return ()


def read_html(file: File, document: Document, room: Room) -> Iterable[File]:
    room.spend(unpacked_bytes=min(len(file.content), PART_BYTES))
    page = room.page(file.content, file.charset)
    document.text = tidy(page.text)
    document.sure_text = None if page.sure_text is None else tidy(page.sure_text)
    document.other_texts = list(map(tidy, page.other_texts))
    document.links, document.qr_links = page.links, page.qr_links
    document.pictures += pictures_in(page.data_uris)
    if page.anomalies:
        document.unread = Unread.OVER_LIMIT
    return ()


def pictures_in(data_uris: list[str]) -> Iterator[bytes]:
    """With one more than the limit allows, by which the caller knows that it was passed."""
    for uri in heapq.nlargest(limits.PICTURES + 1, dict.fromkeys(data_uris), key=len):
        if picture_format(data := content_of(uri)):
            yield data
