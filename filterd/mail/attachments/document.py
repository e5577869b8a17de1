"""What goes into a format's reader, what comes out, and the room that it may use."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import accumulate, islice
from typing import NamedTuple

from filterd.mail.folding import as_drawn, without_filler
from filterd.mail.html import Budget, Link, Page, render
from filterd.mail.limits import SCORED_CHARACTERS

PICTURES = 3  # of one document
PART_BYTES = 8 << 20  # of one text, page or unpacked file
PART_ELEMENTS = 60_000

_LINE = re.compile(r"\S[^\r\n]*+")
_WORDS_OF_A_TEXT = 6
_PUNCTUATION = ".,:;!?\"'()[]*"


class Unread(StrEnum):
    DAMAGED = "it is damaged"
    ENCRYPTED = "it is encrypted"
    OVER_LIMIT = "it passes a limit"
    TOO_COSTLY = "it was too costly to read"
    UNKNOWN_KIND = "this kind of file is not read"


class UnreadError(Exception):
    def __init__(self, why: Unread) -> None:
        super().__init__(why)
        self.why = why


class File(NamedTuple):
    name: str
    content: bytes
    media_type: str = ""
    charset: bytes = b""
    subject: str = ""  # of the attached message whose text this is


@dataclass(slots=True)
class Document:
    name: str  # after those of the files that it lies in
    kind: str
    text: str = ""  # all that may be visible
    sure_text: str | None = None  # that without what may be hidden, if there is any doubt
    subject: str = ""
    links: list[Link] = field(default_factory=list)
    qr_links: list[str] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # of the files inside it
    unread: Unread | None = None  # why some or all of it is
    is_in_body: bool = False  # as clients show attached text and messages there
    is_returned: bool = False  # a bounce quotes it
    other_texts: list[str] = field(default_factory=list)  # what else a reader may be shown

    @property
    def whole_text(self) -> str:
        """With the sure text too, where what may be hidden has crowded it out."""
        is_crowded = self.sure_text and len(self.text) >= SCORED_CHARACTERS
        return f"{self.text}\n{self.sure_text}" if is_crowded else self.text


def unread_pictures() -> Document:
    """Stands for the pictures that a limit left out, as what was not read is not innocent."""
    return Document("further pictures", "picture", unread=Unread.OVER_LIMIT)


@dataclass(slots=True)
class Room:
    """What one message's attachments may still use. It counts work, so results never vary."""

    unpacked_bytes: int = 6 * PART_BYTES
    elements: int = 3 * PART_ELEMENTS  # tags, control words, lines and objects
    pixels: int = 64_000_000
    # For closer looks that honest files can use up too. Without them, text is merely doubtful.
    spare_elements: int = 2 * PART_ELEMENTS
    spare_bytes: int = 4 * PART_BYTES
    layout: Budget = field(default_factory=lambda: Budget(PART_BYTES))
    _pages: dict[tuple[bytes, bytes], Page] = field(default_factory=dict)

    def page(self, source: bytes, charset: bytes) -> Page:
        """Laid out once, though the body shows it too."""
        if (source, charset) not in self._pages:
            self._pages[source, charset] = render(source, charset, self.layout)
        return self._pages[source, charset]

    def spend(self, *, unpacked_bytes: int = 0, elements: int = 0, pixels: int = 0) -> None:
        if unpacked_bytes > self.unpacked_bytes or elements > self.elements or pixels > self.pixels:
            raise UnreadError(Unread.OVER_LIMIT)
        self.unpacked_bytes -= unpacked_bytes
        self.elements -= elements
        self.pixels -= pixels

    def can_spare(self, elements: int) -> bool:
        """Takes them if it can."""
        if elements > self.spare_elements:
            return False
        self.spare_elements -= elements
        return True


class Text:
    """Gathers a document's text. Blanks and what may be hidden leave the room to the rest."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._sure_pieces: list[str] = []
        self._length = self._sure_length = 0

    @property
    def is_full(self) -> bool:
        return self._sure_length >= SCORED_CHARACTERS

    @property
    def is_long(self) -> bool:
        """Whether it surely shows more words than the text network takes in."""
        return 4 * self._sure_length >= SCORED_CHARACTERS

    @property
    def has_sure_words(self) -> bool:
        return has_words("".join(self._sure_pieces))

    def add(self, piece: str, is_doubtful: bool = False) -> None:
        self.add_both(piece, " " if is_doubtful else piece)

    def add_both(self, piece: str, sure_piece: str) -> None:
        if self._length < SCORED_CHARACTERS:
            self._pieces.append(piece)
            self._length += _drawn_length(piece)
        if not self.is_full:
            self._sure_pieces.append(sure_piece)
            self._sure_length += _drawn_length(sure_piece)

    def put_in(self, document: Document) -> None:
        document.text, sure_text = tidy("".join(self._pieces)), tidy("".join(self._sure_pieces))
        document.sure_text = None if sure_text == document.text else sure_text


def _drawn_length(piece: str) -> int:
    return len("".join(without_filler(piece).split(None, SCORED_CHARACTERS)))


def tidy(text: str) -> str:
    """The opening of a text, with no filler, blank lines or runs of space."""
    lines = islice(_LINE.finditer(without_filler(as_drawn(text))), SCORED_CHARACTERS // 4)
    return "\n".join(" ".join(line[0].split(None, SCORED_CHARACTERS)) for line in lines)[
        :SCORED_CHARACTERS
    ]


def has_words(text: str) -> bool:
    """Whether there is wording to judge, which a title, a key or a signature has not."""
    words = (word.strip(_PUNCTUATION) for word in text.split())
    # Some scripts have no spaces, and others have marks that are not letters.
    counts = (word.isalpha() if word.isascii() else 1 + len(word) // 8 for word in words)
    return any(count >= _WORDS_OF_A_TEXT for count in accumulate(counts))
