"""Kinds of mail that strain different parts of a filter. No two messages are the same."""

import io
import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from email.message import EmailMessage
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.corpus import paths, read_index
from benchmarks.documents import pdf
from benchmarks.letters import letter, ordinary_note, with_picture
from filterd.mail.message import read_message
from tests.attachments.honest import HONEST

_LATIN_WORD = re.compile(r"\b[A-Za-z]{1,15}\b")
_NON_LATIN_WORD = re.compile("[\u0370-\u06ff\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]{2,30}")
_MESSAGES_READ_FOR_WORDS = 5000
_LINE_BYTES = 60
_PAGE_BYTES = 4700  # of text, in `pdf`
_HTML_ROW = (
    '<tr><td align="left" style="padding:{pad}px 24px;font-family:Helvetica,Arial,sans-serif;'
    'font-size:14px;line-height:20px;color:#333333"><table role="presentation" width="100%"><tr>'
    '<td><img src="https://cdn.example.com/{key}.png" width="120" alt=""></td><td class="copy">'
    '<p style="margin:0">{text}</p><a href="https://shop.example.com/item/{key}?utm_source=mail" '
    'style="color:#0055aa;text-decoration:none">{label}</a></td></tr></table></td></tr>\n'
)


class Kind(NamedTuple):
    name: str
    make: Callable[[Path, int], Iterator[bytes]]  # from the corpus and the size
    size: int  # bytes, or a picture's width, or a document's pages
    total: int  # enough that filterd's start-up is the lesser part of its time
    peer_total: int


def plain_text(corpus: Path, size: int) -> Iterator[bytes]:
    return _letters(_Prose(corpus, _LATIN_WORD), size)


def non_latin_text(corpus: Path, size: int) -> Iterator[bytes]:
    return _letters(_Prose(corpus, _NON_LATIN_WORD), size)


def heavy_html(corpus: Path, size: int) -> Iterator[bytes]:
    return map(bytes, _newsletters(corpus, size))


def illustrated_html(corpus: Path) -> bytes:
    message, photograph = next(_newsletters(corpus, 200_000)), next(_photographs(corpus, 1200))
    return bytes(with_picture(message, photograph, ".jpg"))


def _newsletters(corpus: Path, size: int) -> Iterator[EmailMessage]:
    prose, rng = _Prose(corpus, _LATIN_WORD), random.Random(0)
    for number in count():
        rows = "".join(
            _HTML_ROW.format(
                pad=rng.randrange(20), key=rng.getrandbits(48), text=prose(120), label=prose(15)
            )
            for _ in range(size // (len(_HTML_ROW) + 150))
        )
        message, page = letter(number, prose(40), ""), f"<html><body><table>{rows}</table></body>"
        message.set_content(page, subtype="html", cte="quoted-printable")
        yield message


def distinct_pictures(corpus: Path, width: int) -> Iterator[bytes]:
    for number, jpeg in enumerate(_photographs(corpus, width)):
        yield bytes(with_picture(ordinary_note(number), jpeg, ".jpg"))


def _photographs(corpus: Path, width: int) -> Iterator[bytes]:
    files, rng = paths(read_index(corpus, "images", "train")), np.random.default_rng(0)
    height = width * 3 // 4
    while True:
        with Image.open(files[rng.integers(len(files))]) as original:
            pixels = np.asarray(original.convert("RGB").resize((width, height)))
        # Grain makes each one new, and gives an enlarged picture the bulk of a real photograph.
        grain = rng.integers(-8, 9, (height, width, 1), np.int16)
        jpeg = io.BytesIO()
        Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(jpeg, "JPEG")
        yield jpeg.getvalue()


def invoices(corpus: Path, _: int) -> Iterator[bytes]:
    prose, rng = _Prose(corpus, _LATIN_WORD), random.Random(0)
    subject, note, text = HONEST["invoice"]
    for number in count():
        items = "".join(f"{prose(30)} 1 {rng.randrange(999)}.00\n" for _ in range(8))
        own = text.replace("Subtotal", items + "Subtotal").replace("0142", str(number))
        yield _with_pdf(letter(number, subject, note), own)


def reports(corpus: Path, pages: int) -> Iterator[bytes]:
    prose = _Prose(corpus, _LATIN_WORD)
    for number in count():
        yield _with_pdf(ordinary_note(number), "\n".join(prose(_PAGE_BYTES) for _ in range(pages)))


def _with_pdf(message: EmailMessage, text: str) -> bytes:
    message.add_attachment(pdf(text), "application", "pdf", filename="document.pdf")
    return bytes(message)


def attachments(_: Path, size: int) -> Iterator[bytes]:
    rng = random.Random(0)
    for number in count():
        message = ordinary_note(number)
        content = rng.randbytes(size)
        message.add_attachment(content, "application", "octet-stream", filename="survey.dat")
        yield bytes(message)


SMALL_PICTURE = Kind("small picture", distinct_pictures, 400, 1500, 1000)
KINDS = (
    Kind("short text", plain_text, 300, 15_000, 2000),
    Kind("long text", plain_text, 30_000, 2000, 200),
    Kind("HTML", heavy_html, 20_000, 3000, 400),
    Kind("heavy HTML", heavy_html, 200_000, 500, 80),
    SMALL_PICTURE,
    Kind("large picture", distinct_pictures, 2400, 300, 300),
    Kind("PDF invoice", invoices, 1, 4000, 1000),
    Kind("PDF report", reports, 20, 1000, 300),
    Kind("1 MB attachment", attachments, 1_000_000, 600, 200),
    Kind("20 MB attachment", attachments, 20_000_000, 40, 16),
    Kind("non-Latin text", non_latin_text, 3000, 6000, 800),
    Kind("long non-Latin text", non_latin_text, 100_000, 600, 80),
)


class _Prose:
    """Words of the corpus at their own frequencies, in random order."""

    def __init__(self, corpus: Path, word: re.Pattern[str]) -> None:
        self._rng = random.Random(0)
        files = paths(read_index(corpus, "mail", "train"))
        counts: Counter[str] = Counter()
        for file in self._rng.sample(files, _MESSAGES_READ_FOR_WORDS):
            counts.update(word.findall(read_message(file.read_bytes()).body))
        self._words = list(counts.elements())
        self._word_bytes = len(" ".join(self._words).encode()) / len(self._words)

    def __call__(self, size: int) -> str:
        return " ".join(self._rng.choices(self._words, k=max(round(size / self._word_bytes), 1)))


def _letters(prose: _Prose, size: int) -> Iterator[bytes]:
    for number in count():
        lines = (prose(_LINE_BYTES) + "\n" for _ in range(size // _LINE_BYTES))
        yield bytes(letter(number, prose(40), "".join(lines)))
