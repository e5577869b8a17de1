"""Reading all of a message's attachments, and those inside them, within one room."""

import heapq
import logging
from collections import deque
from collections.abc import Callable, Iterable
from importlib import import_module

from filterd.mail import limits, mime
from filterd.mail.anomalies import Anomaly
from filterd.mail.attachments.document import (
    PICTURES,
    Document,
    File,
    Room,
    Unread,
    UnreadError,
    has_words,
)
from filterd.mail.attachments.kinds import OPENING_BYTES, Kind, kinds_of, may_be_read
from filterd.mail.html import Link
from filterd.mail.limits import Depth
from filterd.mail.picture_formats import picture_format
from filterd.mail.urls import find_urls

log = logging.getLogger(__name__)

# A format's reader fills in the document as it goes, and gives the files that are inside it.
Reader = Callable[[File, Document, Room], Iterable[File]]

_READERS = {
    Kind.PDF: ("pdf", "read_pdf"),
    Kind.ZIP: ("archive", "read_zip"),
    Kind.OPEN_DOCUMENT: ("archive", "read_open_document"),
    Kind.TNEF: ("tnef", "read_tnef"),
    Kind.OLE: ("messages", "read_msg"),
    Kind.MAIL: ("messages", "read_eml"),
    Kind.RTF: ("rtf", "read_rtf"),
    Kind.SVG: ("svg", "read_svg"),
    Kind.CALENDAR: ("calendar", "read_calendar"),
    Kind.HTML: ("text", "read_html"),
    Kind.TEXT: ("text", "read_plain"),
}
_NESTING = 5
_DOCUMENTS = 250  # that say something. Empty and repeated ones take no place
_ELEMENTS_OF_A_FILE = 50
_NAME_CHARACTERS = 255
_QR_SIDE, _LEAST_PIXELS = 800, 500_000
_TOO_MANY = Anomaly("OVER_LIMIT", "more attachments than are read")
_TOO_DEEP = Anomaly("OVER_LIMIT", "attachments packed deeper than is read")


class Attachments:
    """`add` each part, and then `read` them. Whatever goes wrong with one costs only that one."""

    def __init__(self, depth: Depth) -> None:
        self._depth = depth
        self.documents: list[Document] = []
        self.names: list[str] = []  # of the files inside other files
        self.anomalies: list[Anomaly] = []
        self._parts: list[tuple[mime.Part, File, bool]] = []
        self.room = Room()
        self.are_returned = False  # a bounce quotes them
        self._places_left = _DOCUMENTS

    @property
    def has_readable_parts(self) -> bool:
        return bool(self._parts)

    def add(self, part: mime.Part, subject: str, is_in_body: bool) -> None:
        name = next(iter(part.filenames), "")
        opening = File(name, part.opening(OPENING_BYTES), part.media_type, part.charset, subject)
        if may_be_read(opening):
            self._parts.append((part, opening, is_in_body))
        elif name:
            self.documents.append(Document(name, Kind.OTHER, unread=Unread.UNKNOWN_KIND))

    def read(self) -> None:
        if self._depth <= Depth.NO_ATTACHMENTS:
            self.documents += (
                Document(file.name, Kind.OTHER, unread=Unread.TOO_COSTLY, is_in_body=is_in_body)
                for _, file, is_in_body in self._parts
            )
            return
        # Smallest and outermost first, so that bulky decoys are what goes without room.
        self._parts.sort(key=lambda entry: entry[0].end - entry[0].start)
        waiting = deque(
            (file._replace(content=part.content(limits.MESSAGE_BYTES)), file.name, is_in_body, 0)
            for part, file, is_in_body in self._parts
        )
        seen: set[tuple[object, ...]] = set()
        while waiting:
            file, path, is_in_body, nesting = waiting.popleft()
            if not file.content or file.content.isspace():
                continue
            if nesting > _NESTING or not self._places_left:
                self.anomalies.append(_TOO_DEEP if self._places_left else _TOO_MANY)
                self.documents.append(Document(path, Kind.OTHER, unread=Unread.OVER_LIMIT))
                continue
            for kind in kinds_of(file):
                if (identity := (kind, file.content, file.charset)) in seen:
                    continue
                seen.add(identity)
                document = Document(path, kind, subject=file.subject, is_in_body=is_in_body)
                document.is_returned = self.are_returned
                for inner in self._read(file, kind, document):
                    inner_path = "/".join(filter(None, (path, inner.name[-_NAME_CHARACTERS:])))
                    waiting.append((inner, inner_path, is_in_body, nesting + 1))
                # A digest can hold as many messages as MIME's own limit allows.
                is_digested = not (path or nesting) and kind in (Kind.TEXT, Kind.HTML)
                if not is_digested and _says_something(document):
                    self._places_left -= 1

    def _read(self, file: File, kind: Kind, document: Document) -> list[File]:
        inside: list[File] = []
        try:
            if kind is Kind.PDF and self._depth is Depth.NO_PDFS:
                raise UnreadError(Unread.TOO_COSTLY)
            self.room.spend(elements=_ELEMENTS_OF_A_FILE)
            for inner in _reader(kind)(file, document, self.room):
                if picture_format(inner.content) and not inner.media_type.startswith("text/"):
                    document.pictures.append(inner.content)
                else:
                    inside.append(inner)
            self._choose_pictures(document)
        except UnreadError as error:
            document.unread = error.why
        except MemoryError:
            raise
        except Exception as error:  # parsers raise almost anything on damaged input
            level = logging.WARNING if isinstance(error, ImportError) else logging.DEBUG
            log.log(level, "an attachment (%s) could not be read: %s", kind, type(error).__name__)
            document.unread = Unread.DAMAGED
        del document.pictures[PICTURES:]
        _add_written_links(document)
        document.names = [name[-_NAME_CHARACTERS:] for name in document.names if name]
        self.names += document.names
        self.documents.append(document)
        return inside

    def _choose_pictures(self, document: Document) -> None:
        """Beside a document's own words a picture is a logo or a figure, unless it is a QR code."""
        pictures = heapq.nlargest(PICTURES, dict.fromkeys(document.pictures), key=len)
        sure_text = document.text if document.sure_text is None else document.sure_text
        is_illustrated = has_words(sure_text) and document.kind != Kind.PDF
        document.pictures = [] if is_illustrated else pictures
        if is_illustrated and pictures:
            self._find_codes(pictures, document)

    def _find_codes(self, pictures: list[bytes], document: Document) -> None:
        from filterd.mail.pictures import UnreadablePictureError, decode
        from filterd.mail.qr_codes import qr_links

        for content in pictures:
            self.room.spend(pixels=_LEAST_PIXELS)
            try:
                decoded = decode(content, _QR_SIDE)
            except UnreadablePictureError:
                continue
            document.qr_links += qr_links(decoded.image)
            self.room.pixels = max(self.room.pixels - decoded.pixels_decoded, 0)


def _says_something(document: Document) -> bool:
    return has_words(document.whole_text) or bool(document.links or document.pictures)


def _reader(kind: Kind) -> Reader:
    if kind not in _READERS:
        raise UnreadError(Unread.UNKNOWN_KIND)
    module, function = _READERS[kind]
    reader: Reader = getattr(import_module(f"{__package__}.{module}"), function)
    return reader


def _add_written_links(document: Document) -> None:
    """Viewers make links of the addresses in a text, but browsers do not."""
    linked = {link.url for link in document.links}
    if document.kind != Kind.HTML:
        written = find_urls(document.whole_text, limits.LINKS)
        document.links += (Link(url) for url in written if url not in linked)
    document.links = list(dict.fromkeys(document.links))[: limits.LINKS]
