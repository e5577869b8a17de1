"""PDF, read by PDFium, which is Chrome's viewer. Its build here has no JavaScript."""

import ctypes
import io
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image, ImageOps

from filterd.mail import limits
from filterd.mail.attachments.document import (
    Document,
    File,
    Room,
    Text,
    Unread,
    UnreadError,
    has_words,
)
from filterd.mail.attachments.qr_codes import qr_links
from filterd.mail.attachments.text import read_plain
from filterd.mail.html import Link

_PAGES, _PAGES_DRAWN = 50, 3
_OBJECTS = 5000  # of one page
_ELEMENTS_OF_A_PAGE = 20
_SIDE = 1400  # pixels, at which a QR code of 2 cm on A4 can be read
_PIXELS_OF_A_DRAWING = 3_000_000  # what drawing a page costs, besides its pictures
_PIXELS_KEPT_FOR_FIRST_PAGES = 40_000_000
_LEAST_POINTS, _PALE, _FAINT = 2, 230, 50


def read_pdf(file: File, document: Document, room: Room) -> Iterable[File]:
    if b"obj" not in file.content:  # it has only the header, so no viewer has anything to draw
        return read_plain(file, document, room)
    try:
        pdf = pdfium.PdfDocument(file.content)
    except pdfium.PdfiumError:
        is_locked = raw.FPDF_GetLastError() in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise UnreadError(Unread.ENCRYPTED if is_locked else Unread.DAMAGED) from None
    text = Text()
    with closing(pdf):
        try:
            for number in range(min(len(pdf), _PAGES)):
                if text.is_full and number >= _PAGES_DRAWN:
                    break
                room.spend(elements=_ELEMENTS_OF_A_PAGE)
                try:
                    with closing(pdf[number]) as page:
                        _read_page(page, number, text, document, room)
                except pdfium.PdfiumError:
                    document.unread = Unread.DAMAGED
        finally:
            text.put_in(document)
        if len(pdf) > _PAGES and not (has_words(document.text) or document.pictures):
            document.unread = Unread.OVER_LIMIT
        # Only the names of embedded files, since PDFium would unpack them without a bound.
        room.spend(elements=(count := pdf.count_attachments()))
        document.names += (pdf.get_attachment(index).get_name() for index in range(count))
    return ()


def _read_page(page: Any, number: int, text: Text, document: Document, room: Room) -> None:
    objects = list(islice(_objects(page), _OBJECTS))
    room.spend(elements=len(objects) // 2)
    with closing(page.get_textpage()) as text_page:
        words = text_page.get_text_bounded()
        runs = [handle for kind, handle, _ in objects if kind == raw.FPDF_PAGEOBJ_TEXT]
        box = page.get_bbox()
        doubts = [
            _may_be_hidden(handle, None if is_nested else box)
            for kind, handle, is_nested in objects
            if kind == raw.FPDF_PAGEOBJ_TEXT and not text.is_full
        ]
        if any(doubts) and not all(doubts):
            # PDFium goes through the whole page for each run's text.
            room.spend(elements=len(runs) * (1 + text_page.count_chars() // 2000))
            sure = (run for run, is_doubtful in zip(runs, doubts, strict=True) if not is_doubtful)
            text.add_both(f"{words}\n", "".join(_text_of(run, text_page) for run in sure) + "\n")
        else:
            text.add(f"{words}\n", any(doubts))
    document.links += _links(page, room)
    if number >= _PAGES_DRAWN or len(runs) == len(objects):
        return
    pixels = _PIXELS_OF_A_DRAWING + sum(
        _pixels_of(handle) for kind, handle, _ in objects if kind == raw.FPDF_PAGEOBJ_IMAGE
    )
    if number and room.pixels - pixels < _PIXELS_KEPT_FOR_FIRST_PAGES:
        return
    is_picture = not document.pictures and not text.has_sure_words  # as a scan is
    if pixels > room.pixels:
        document.unread = Unread.OVER_LIMIT if is_picture else document.unread
        return
    room.spend(pixels=pixels)
    with closing(page.render(scale=_SIDE / max(*page.get_size(), 1))) as bitmap:
        image = bitmap.to_pil().convert("RGB")
    document.qr_links += qr_links(image)
    if is_picture:
        document.pictures += _without_margins(image)


def _objects(page: Any) -> Iterator[tuple[int, Any, bool]]:
    """The type and handle of each thing that is drawn, and whether it lies in a form."""
    waiting = [(raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, page.raw, False)]
    while waiting:
        count, get, parent, is_nested = waiting.pop()
        for index in range(count(parent)):
            handle = get(parent, index)
            if (kind := raw.FPDFPageObj_GetType(handle)) == raw.FPDF_PAGEOBJ_FORM:
                form = (raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject, handle, True)
                waiting.append(form)
            yield kind, handle, is_nested


def _may_be_hidden(run: Any, page_box: tuple[float, float, float, float] | None) -> bool:
    """There is no `page_box` for text in a form, which has its own coordinates."""
    if raw.FPDFTextObj_GetTextRenderMode(run) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
        return True
    red, green, blue, alpha = colour = [ctypes.c_uint() for _ in range(4)]
    if raw.FPDFPageObj_GetFillColor(run, *colour) and (
        min(red.value, green.value, blue.value) > _PALE or alpha.value < _FAINT
    ):
        return True
    left, bottom, right, top = bounds = [ctypes.c_float() for _ in range(4)]
    if not page_box or not raw.FPDFPageObj_GetBounds(run, *bounds):
        return False
    if not (left.value < page_box[2] and bottom.value < page_box[3]):
        return True
    if not (right.value > page_box[0] and top.value > page_box[1]):
        return True
    # A lone full stop is small too, but it is not wide.
    height, width = top.value - bottom.value, right.value - left.value
    return 0 < height < _LEAST_POINTS and width > 4 * height


def _text_of(run: Any, text_page: Any) -> str:
    size = raw.FPDFTextObj_GetText(run, text_page, None, 0)
    buffer = (raw.FPDF_WCHAR * (size // 2))()
    raw.FPDFTextObj_GetText(run, text_page, buffer, size)
    words = bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")
    return words if len(words) < 2 else f"{words} "  # some programs place each letter alone


def _pixels_of(picture: Any) -> int:
    width, height = ctypes.c_uint(), ctypes.c_uint()
    raw.FPDFImageObj_GetImagePixelSize(picture, width, height)
    return width.value * height.value


def _links(page: Any, room: Room) -> Iterator[Link]:
    position, link = ctypes.c_int(), raw.FPDF_LINK()
    buffer = ctypes.create_string_buffer(limits.FIELD_BYTES)
    while raw.FPDFLink_Enumerate(page, position, ctypes.byref(link)):
        room.spend(elements=2)
        action = raw.FPDFLink_GetAction(link)
        if 1 < raw.FPDFAction_GetURIPath(page.pdf, action, buffer, len(buffer)) <= len(buffer):
            yield Link(buffer.value.decode(errors="replace").strip(), "")


def _without_margins(image: Image.Image) -> Iterator[bytes]:
    if box := ImageOps.invert(image).getbbox():
        image.crop(box).save(saved := io.BytesIO(), "JPEG", quality=90)
        yield saved.getvalue()
