"""A message as its reader meets it: sender, subject, text, links, pictures and attachments."""

import logging
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from filterd.mail import html, limits, mime
from filterd.mail.headers import Fields, header_block
from filterd.mail.html import Link
from filterd.mail.limits import Depth
from filterd.mail.pictures import picture_format
from filterd.mail.urls import find_urls

log = logging.getLogger(__name__)

_SNIFFED_BYTES = 256
_ENCODED_BYTES_PER_CHARACTER = 12  # four bytes of UTF-8, quoted-printable
_TEXT_TYPES = ("text/", "message/")
_NOT_PROSE = frozenset({"text/calendar", "text/vcard", "text/x-vcard", "text/css"})


@dataclass(slots=True)
class Message:
    fields: Fields
    subject: str = ""
    sender_name: str = ""
    sender_address: str = ""
    body: str = ""
    hidden_text: str = ""
    links: list[Link] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list)
    remote_pictures: int = 0
    attachments: list[str] = field(default_factory=list)
    cut_short: bool = False  # a limit was reached
    depth: Depth = Depth.EVERYTHING

    @property
    def text(self) -> str:
        return f"{self.subject}\n{self.body}"

    def header(self, name: str) -> str:
        values = self.fields.get(name)
        return mime.decode_field(values[0]) if values else ""

    def address(self, name: str) -> str:
        values = self.fields.get(name)
        return mime.parse_mailbox(values[0])[1] if values else ""


def read_message(raw: bytes, depth: Depth = Depth.EVERYTHING) -> Message:
    """Read any bytes as a message. It raises only if memory runs out."""
    root = mime.parse(header_block(raw) if depth is Depth.HEADERS else raw)
    message = Message(root.fields, mime.decode_field(root.field("subject")), depth=depth)
    message.sender_name, message.sender_address = mime.parse_mailbox(root.field("from"))
    reader, parts = _PartReader(message), mime.Walk(root)
    for part in parts:
        try:
            reader.read(part)
        except MemoryError:
            raise
        except Exception as error:  # the parser's, above all when it is refused memory
            if depth <= Depth.PLAIN_TEXT:
                raise
            log.warning("a %s part could not be read: %s", part.media_type, type(error).__name__)
            return read_message(raw, Depth.PLAIN_TEXT)
    message.body = "\n".join(reader.texts)
    message.cut_short |= parts.cut_short or len(raw) > limits.MESSAGE_BYTES
    return message


class _PartReader:
    """Adds each part to a message, and keeps count of the limits that the parts share."""

    def __init__(self, message: Message) -> None:
        self.texts: list[str] = []
        self._message = message
        self._characters_left = limits.TEXT_CHARACTERS
        self._tags_left = limits.HTML_TAGS
        self._bytes_left = limits.HTML_BYTES

    def read(self, part: mime.Part) -> None:
        if part.media_type == "message/rfc822":
            self._add_text(mime.decode_field(part.field("subject")))
            return
        if filename := part.filename:
            self._message.attachments.append(filename)
        if picture_format(part.content(_SNIFFED_BYTES)):
            self._add_picture(part.content(limits.PICTURE_BYTES))
        elif not self._characters_left or self._bytes_left <= 0:
            self._message.cut_short |= part.media_type.startswith(_TEXT_TYPES)
        elif part.media_type == "text/html":
            self._read_html(part)
        elif part.media_type.startswith(_TEXT_TYPES) and part.media_type not in _NOT_PROSE:
            self._read_plain(part)

    def _read_plain(self, part: mime.Part) -> None:
        content = part.content(limits.TEXT_CHARACTERS * _ENCODED_BYTES_PER_CHARACTER)
        text = self._add_text(mime.decode_text(content, part.charset).replace("\r\n", "\n").strip())
        self._add_links(list(map(Link, find_urls(text, limits.LINKS))))

    def _read_html(self, part: mime.Part) -> None:
        message = self._message
        source, charset = part.content(limits.HTML_BYTES), part.charset
        self._bytes_left -= len(source)
        if labelled := mime.encoding_named(charset) is not None:
            source = mime.decode_text(source, charset).encode(errors="replace")
        if message.depth <= Depth.PLAIN_TEXT:
            page = html.without_tags(source)
        else:
            page = html.render(source, labelled, self._tags_left)
        message.cut_short |= page.cut_short or part.end - part.start > limits.HTML_BYTES
        self._tags_left = max(self._tags_left - page.tags, 0)
        self._add_text(page.text)
        self._add_links(page.links)
        if page.hidden_text:
            hidden = f"{message.hidden_text}\n{page.hidden_text}"
            message.hidden_text = hidden.lstrip()[: limits.TEXT_CHARACTERS]
        message.remote_pictures += page.remote_pictures
        for uri in page.data_uris[: 2 * limits.PICTURES]:
            kind, _, payload = uri.partition(",")
            data = unquote_to_bytes(payload)
            data = mime.decode_base64(data) if "base64" in kind.lower() else data
            if picture_format(data):
                self._add_picture(data)

    def _add_text(self, text: str) -> str:
        self._message.cut_short |= len(text) > self._characters_left
        if text := text[: self._characters_left]:
            self._characters_left -= len(text)
            self.texts.append(text)
        return text

    def _add_links(self, links: list[Link]) -> None:
        self._message.links += links[: limits.LINKS - len(self._message.links)]

    def _add_picture(self, data: bytes) -> None:
        if len(self._message.pictures) < limits.PICTURES:
            self._message.pictures.append(data)
        else:
            self._message.cut_short = True
