"""A message as its reader meets it: sender, subject, text, links, pictures and attachments."""

import heapq
import logging
import re
from dataclasses import dataclass, field

from filterd.mail import drawn_codes, html, limits, mime
from filterd.mail.anomalies import Anomaly
from filterd.mail.attachments.document import Document, unread_pictures
from filterd.mail.attachments.kinds import OPENING_BYTES, is_mostly_text, signed_kind
from filterd.mail.attachments.reader import Attachments
from filterd.mail.attachments.text import pictures_in
from filterd.mail.folding import as_drawn, without_filler
from filterd.mail.headers import Fields, header_block
from filterd.mail.html import Link
from filterd.mail.limits import Depth
from filterd.mail.picture_formats import picture_format
from filterd.mail.urls import find_urls

log = logging.getLogger(__name__)

_SNIFFED_BYTES = 192
_ENCODED_BYTES_PER_CHARACTER = 12  # four bytes of UTF-8, quoted-printable
_POSES_AS_PICTURE = Anomaly("AMBIGUOUS_BUILD", "text or a document that opens as a picture does")
_TOO_MANY_READINGS = Anomaly("OVER_LIMIT", "a body that can be shown in too many ways")
_SOFT_BREAK = re.compile(r"(?<=[^\W_]) \n(?=[^\W_])")  # inside a word (RFC 3676 4.2)
_SEQUEL_NAME, _SEQUEL_BYTES = re.compile(r"ATT\d{5}\.htm"), 1 << 16
_ACTIVE = re.compile(
    rb"<(?:script|form|i?frame|object|embed|svg|base)|[\s/\"']on[a-z]++\s*+=|refresh|javascript"
    rb"|data:text|[\0\x1b]",
    re.IGNORECASE,
)
_TEXT_TYPES = ("text/", "message/")
_BODY_TYPES = ("text/plain", "text/html")
_NOT_PROSE = frozenset({"text/calendar", "text/vcard", "text/x-vcard", "text/css"})


@dataclass(slots=True)
class Message:
    fields: Fields
    subject: str = ""
    sender_name: str = ""
    sender_address: str = ""
    body: str = ""  # all that may be visible
    sure_body: str | None = None  # that without what may be hidden, if there is any doubt
    hidden_text: str = ""
    links: list[Link] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list)
    qr_links: list[str] = field(default_factory=list)  # of codes that are drawn, and not pictures
    remote_pictures: int = 0
    attachments: list[str] = field(default_factory=list)  # names, also of files inside others
    attachment_types: list[str] = field(default_factory=list)  # as their parts declare them
    sequels: int = 0  # of those, pages that only carry on the text after another attachment
    documents: list[Document] = field(default_factory=list)
    anomalies: list[Anomaly] = field(default_factory=list)
    cut_short: bool = False  # a limit was reached
    depth: Depth = Depth.EVERYTHING
    other_bodies: list[str] = field(default_factory=list)  # what else a reader may be shown
    unopened: Attachments | None = None  # until `open_attachments`

    @property
    def text(self) -> str:
        return f"{self.subject}\n{self.body}"

    def header(self, name: str) -> str:
        values = self.fields.get(name)
        return mime.decode_field(values[0]) if values else ""

    def address(self, name: str) -> str:
        values = self.fields.get(name)
        return mime.parse_mailbox(values[0])[1] if values else ""

    def open_attachments(self) -> None:
        if attachments := self.unopened:
            self.unopened = None
            attachments.read()
            self.documents += attachments.documents
            self.attachments += attachments.names
            self.anomalies += attachments.anomalies


def read_message(raw: bytes, depth: Depth = Depth.EVERYTHING) -> Message:
    message = read_body(raw, depth)
    message.open_attachments()
    return message


def read_body(raw: bytes, depth: Depth) -> Message:
    """Read any bytes as a message, but leave its attachments unopened.

    A part that breaks its parser has the message read again as plain text. At that depth the error
    is raised, as is MemoryError at any, and the worker pool then tries a shallower one.
    """
    root = mime.parse(header_block(raw) if depth is Depth.HEADERS else raw)
    message = Message(root.fields, mime.decode_field(root.field("subject")), depth=depth)
    message.sender_name, message.sender_address = mime.parse_mailbox(root.field("from"))
    reader, parts = _PartReader(message, len(raw)), mime.Walk(root)
    for part in parts:
        try:
            reader.read(part)
        except MemoryError:
            raise
        except Exception as error:  # the parser's, above all when it is refused memory
            if depth <= Depth.PLAIN_TEXT:
                raise
            log.warning("a %s part could not be read: %s", part.media_type, type(error).__name__)
            return read_body(raw, Depth.PLAIN_TEXT)
    reader.finish()
    if message.unopened:
        message.unopened.are_returned = root.media_type == "multipart/report"  # RFC 6522
    message.anomalies += parts.anomalies
    message.cut_short |= parts.cut_short or len(raw) > limits.MESSAGE_BYTES
    return message


def _is_sequel(part: mime.Part, names: list[str]) -> bool:
    """Exchange names so what Apple Mail puts below a file. Phishing copies that name."""
    if part.media_type != "text/html" or not all(map(_SEQUEL_NAME.fullmatch, names)):
        return False
    content = part.content(_SEQUEL_BYTES)
    return len(content) < _SEQUEL_BYTES and not _ACTIVE.search(content)


class _PartReader:
    """Adds each part to a message, and keeps count of the limits that the parts share."""

    def __init__(self, message: Message, size: int) -> None:
        self._message = message
        self._layout = html.Budget(size)
        self._texts: list[str] = []
        self._sure_texts: list[str] = []
        self._hidden_texts: list[str] = []
        self._characters_left = limits.TEXT_CHARACTERS
        self._readings_left = limits.OTHER_READINGS
        self._has_body = False
        self._attachments: Attachments | None = None
        self._attached_subject: str | None = None  # once an attached message has begun

    def read(self, part: mime.Part) -> None:
        if part.media_type == "message/rfc822":
            self._attached_subject = mime.decode_field(part.field("subject"))
            self._add_text(self._attached_subject)
            return
        self._message.attachments += (names := part.filenames)
        if names and self._attachments and _is_sequel(part, names):
            self._message.sequels += len(names)
        is_text = part.media_type.startswith(_TEXT_TYPES) and part.media_type not in _NOT_PROSE
        is_file = bool(names) or part.field("content-disposition")[:10].lower() == b"attachment"
        if is_file:
            self._message.attachment_types.append(part.media_type)
        if picture_format(opening := part.opening(_SNIFFED_BYTES)):
            self._message.pictures.append(content := part.content(limits.PICTURE_BYTES))
            is_prose = is_text and is_mostly_text(content)
            # A client goes by the label, and a page can keep any amount of binary out of sight.
            is_text = is_prose or (part.media_type == "text/html" and not is_file)
            if is_prose or signed_kind(content[:OPENING_BYTES]):
                self._message.anomalies.append(_POSES_AS_PICTURE)
            elif not is_text:
                return
        is_mislabelled = is_text and signed_kind(opening) is not None
        if is_mislabelled and is_file and not is_mostly_text(part.opening(OPENING_BYTES)):
            is_text = False
        is_own = not is_file and self._attached_subject is None
        if is_mislabelled or not (is_text and is_own):
            self._attachments = self._attachments or Attachments(self._message.depth)
            subject = "" if is_file else self._attached_subject or ""
            self._attachments.add(part, subject, is_text and self._characters_left > 0)
        if not is_text or (part.is_rival and (not is_own or self._readings_left < 0)):
            return
        if is_own and not self._has_body and part.media_type in _BODY_TYPES:
            self._begin_body()
        if not self._characters_left:
            self._message.cut_short = True
        elif part.media_type == "text/html":
            self._read_html(part, is_own, is_attached=is_file and bool(self._texts))
        else:
            self._read_plain(part)

    def finish(self) -> None:
        message = self._message
        message.body = "\n".join(self._texts)
        if self._sure_texts != self._texts:
            message.sure_body = "\n".join(self._sure_texts)
        message.hidden_text = "\n".join(self._hidden_texts)[: limits.TEXT_CHARACTERS]
        if len(message.links) > limits.LINKS:
            message.links, anomalies = html.fitted_links(message.links)
            message.anomalies += anomalies
        if len(message.pictures) > limits.PICTURES:  # so that icons cannot crowd out a real one
            distinct = dict.fromkeys(message.pictures)
            message.pictures = heapq.nlargest(limits.PICTURES, distinct, key=len)
            if len(distinct) > limits.PICTURES:
                message.cut_short = True
                message.documents.append(unread_pictures())
        message.unopened = self._attachments

    def _begin_body(self) -> None:
        """Files before it may not be shown, so they neither dilute it nor fill its room."""
        self._has_body = True
        self._sure_texts.clear()
        self._characters_left = max(self._characters_left, limits.TEXT_CHARACTERS // 2)

    def _read_plain(self, part: mime.Part) -> None:
        # Nearly always the opening fills the room. Only filler makes it worth reading on.
        most = limits.TEXT_CHARACTERS * _ENCODED_BYTES_PER_CHARACTER
        while True:
            text = self._squeezed(
                as_drawn(mime.decode_text(part.content(most), part.charset)).strip()
            )
            if len(text) >= self._characters_left or part.end - part.start <= most:
                break
            most *= 3
        text = text.replace("\r\n", "\n")
        if b"yes" in map(bytes.lower, part.parameter("content-type", b"delsp")):
            text = _SOFT_BREAK.sub("", text[: 2 * limits.TEXT_CHARACTERS])
        if part.is_rival:
            self._add_other_texts([text := text[: limits.TEXT_CHARACTERS]])
        else:
            text = self._add_text(text)
        self._message.links += map(Link, find_urls(text, limits.LINKS))
        self._message.qr_links += drawn_codes.links_in_text(text)

    def _read_html(self, part: mime.Part, is_own: bool, *, is_attached: bool) -> None:
        message = self._message
        source = part.content(limits.MESSAGE_BYTES)
        if not is_own and self._attachments and message.depth > Depth.NO_ATTACHMENTS:
            page = self._attachments.room.page(source, part.charset)
        elif not is_attached and message.depth > Depth.PLAIN_TEXT:
            page = html.render(source, part.charset, self._layout)
        else:
            page = html.without_tags(source, part.charset)
        message.cut_short |= page.cut_short
        if is_own or not self._texts:  # or it is charged for as a document
            message.anomalies += page.anomalies
        message.qr_links += page.qr_links
        message.remote_pictures += page.remote_pictures
        if is_own:
            self._add_other_texts(page.other_texts)
        if part.is_rival:
            self._add_other_texts([page.text, *filter(None, [page.sure_text])])
        else:
            self._add_text(self._squeezed(page.text), page.sure_text)
        message.links += page.links
        if page.hidden_text:
            self._hidden_texts.append(page.hidden_text[: limits.TEXT_CHARACTERS])
        if page.data_uris:
            message.pictures += pictures_in(page.data_uris)

    def _squeezed(self, text: str) -> str:
        """Text that fits is left as it is, as learned messages are known again by their words."""
        is_crowded = self._characters_left < limits.TEXT_CHARACTERS // 2
        fits = not is_crowded and len(text) <= self._characters_left // 2
        return text if fits else without_filler(text)

    def _add_other_texts(self, texts: list[str]) -> None:
        """Each goes after what is surely shown so far, and so ends a reading of the body."""
        for text in texts:
            self._readings_left -= 1
            if self._readings_left < 0:
                self._message.anomalies.append(_TOO_MANY_READINGS)
                return
            self._message.other_bodies.append("\n".join((*self._sure_texts, without_filler(text))))

    def _add_text(self, text: str, sure_text: str | None = None) -> str:
        self._message.cut_short |= len(text) > self._characters_left
        if text := text[: self._characters_left]:
            self._characters_left -= len(text)
            self._texts.append(text)
            sure_text = text if sure_text is None else self._squeezed(sure_text)
            self._sure_texts.append(sure_text[: limits.TEXT_CHARACTERS])
        return text
