"""Pictures that stand in for a message: advertisements, invoices and pages with a QR code."""

import textwrap

import numpy as np
import zxingcpp
from PIL import Image, ImageDraw

from filterd.training.drawn.artist import FONTS, Artist, Colour, typeface

_WHITE, _INK, _GREY = (255,) * 3, (30,) * 3, (125,) * 3
_BOLD = ("DejaVuSans-Bold", "DejaVuSans-Bold", "DejaVuSerif-Bold", "STIXGeneralBol")
_CALLS = ("CLAIM NOW", "Get started", "CHECK AVAILABILITY", "Start survey", "Renew now", "YES!")
_MARGIN = 36


class _Page:
    """Things are stacked from the top, and the page ends below the last."""

    def __init__(self, width: int, paper: Colour, is_centred: bool) -> None:
        self._image = Image.new("RGB", (width, 2400), paper)
        self._pen, self._is_centred, self._y = ImageDraw.Draw(self._image), is_centred, 0
        self.width = width

    def band(self, text: str, font: str, size: int, paper: Colour, ink: Colour) -> None:
        self._pen.rectangle((0, self._y, self.width, self._y + size * 2.6), paper)
        self._y += int(size * 0.6)
        self.text(text, font, size, ink, 1)
        self._y += size // 2

    def text(self, text: str, font: str, size: int, ink: Colour, most_lines: int) -> None:
        letters = int((self.width - 2 * _MARGIN) / (size * 0.6))
        x, anchor = (self.width // 2, "ma") if self._is_centred else (_MARGIN, "la")
        for line in textwrap.wrap(text, letters)[:most_lines]:
            self._pen.text((x, self._y), line, ink, typeface(font, size), anchor)
            self._y += int(size * 1.3)
        self._y += size // 2 + 8

    def row(self, cells: list[str], font: str, paper: Colour | None, is_ruled: bool) -> None:
        box = (_MARGIN, self._y, self.width - _MARGIN, self._y + 28)
        self._pen.rectangle(box, paper, (190,) * 3, int(is_ruled))
        for column, cell in enumerate(cells):
            x = _MARGIN + 6 if not column else self.width - _MARGIN - 90 * (len(cells) - column)
            self._pen.text((x, self._y + 6), cell, _INK, typeface(font, 14))
        self._y += 28

    def button(self, label: str, size: int, paper: Colour, radius: int) -> None:
        font = typeface(_BOLD[0], size)
        reach, middle = font.getlength(label) / 2 + 30, self.width / 2
        box = (middle - reach, self._y, middle + reach, self._y + size * 2.4)
        self._pen.rounded_rectangle(box, radius, paper)
        self._pen.text((middle, self._y + size * 1.2), label, _WHITE, font, "mm")
        self._y += size * 3 + 10

    def paste(self, picture: Image.Image) -> None:
        left = (self.width - picture.width) // 2 if self._is_centred else _MARGIN
        self._image.paste(picture, (left, self._y))
        self._y += picture.height + 16

    def skip(self, height: int) -> None:
        self._y += height

    def finished(self) -> Image.Image:
        return self._image.crop((0, 0, self.width, self._y + 16))


class Notices(Artist):
    def advertisement(self) -> Image.Image:
        text, accent, is_dark = self._any(self._texts), self._colour(), self._chance(0.35)
        tint = tuple(it // 3 if is_dark else 205 + it // 5 for it in self._colour())
        paper, ink = (tint, _WHITE) if is_dark else (self._any((_WHITE, tint)), _INK)
        page, bold = _Page(self._between(520, 700), paper, self._chance(0.85)), self._any(_BOLD)
        name = text.sender_name or self._phrase(1, 2)
        page.band(name, bold, self._between(22, 36), self._any((accent, accent, paper)), ink)
        headline = text.subject.upper() if self._chance(0.5) else text.subject
        page.text(headline, bold, self._between(30, 50), self._any((ink, accent)), 3)
        if self._chance(0.75):
            size = int(page.width * self._rng.uniform(0.4, 0.88)), self._between(150, 320)
            with Image.open(self._any(self._photos)) as photo:
                page.paste(photo.convert("RGB").resize(size))
        page.text(text.body, self._any(FONTS), self._between(17, 25), ink, self._between(2, 6))
        loud = self._any(((220, 30, 30), (240, 130, 0), (20, 160, 60), accent))
        page.button(self._any(_CALLS), self._between(20, 30), loud, self._any((0, 8, 24)))
        page.text(self._phrase(0, 25), FONTS[0], 11, _GREY, 2)
        return page.finished()

    def invoice(self) -> Image.Image:
        page, font = self._bill(self._between(2, 14))
        page.skip(self._between(20, 260))
        page.text(self._phrase(0, 30), font, 11, _GREY, 3)
        return page.finished()

    def callback_invoice(self) -> Image.Image:
        """One item, and a number to ring that is the largest thing on the page."""
        page, font = self._bill(1)
        page.text(self._any(self._texts).body, font, self._between(15, 20), _INK, 9)
        number = (
            f"+1 (8{self._between(10, 88)}) {self._between(200, 999)}-0{self._between(100, 199)}"
        )
        page.text(
            number, self._any(_BOLD), self._between(24, 38), self._any(((210, 0, 0), _INK)), 1
        )
        page.text(self._phrase(10, 40), font, 14, _INK, 3)
        return page.finished()

    def ticket(self) -> Image.Image:
        page, font = _Page(self._between(380, 620), _WHITE, self._chance(0.6)), self._any(FONTS)
        page.band(self._phrase(1, 3), font, 24, self._any((self._colour(), _WHITE)), _INK)
        for _ in range(self._between(0, 6)):
            page.row([self._phrase(1, 2), str(self._between(1, 9999))], font, None, False)
        page.paste(self._qr_code(self._between(120, 300)))
        page.text(self._phrase(0, 8), font, 14, _GREY, 2)
        return page.finished()

    def qr_lure(self) -> Image.Image:
        text, font = self._any(self._texts), self._any(FONTS)
        page = _Page(self._between(560, 720), self._any((_WHITE, (243,) * 3)), self._chance(0.5))
        page.band(text.sender_name, _BOLD[0], 24, self._any((self._colour(), _WHITE)), _INK)
        page.text(text.subject, self._any(_BOLD), self._between(20, 28), _INK, 2)
        page.text(text.body, font, self._between(15, 19), _INK, self._between(3, 7))
        page.paste(self._qr_code(self._between(130, 220)))
        page.text(self._phrase(15, 50), font, self._between(12, 16), _GREY, 4)
        return page.finished()

    def _bill(self, items: int) -> tuple[_Page, str]:
        page, font = _Page(self._between(600, 800), _WHITE, False), self._any(FONTS)
        paper, ink = self._any(((self._colour(), _WHITE), (_WHITE, self._colour()), (_WHITE, _INK)))
        page.band(f"{self._phrase(1, 2)}   INVOICE", self._any(_BOLD), 26, paper, ink)
        for _ in range(self._between(2, 6)):
            page.text(f"{self._phrase(1, 3)} {self._between(1, 99999)}", font, 13, _INK, 1)
        is_ruled = self._chance(0.6)
        page.row(["Description", "Quantity", "Amount"], font, (220,) * 3, is_ruled)
        for _ in range(items):
            cells = [self._phrase(1, 4), str(self._between(1, 9)), f"{self._between(5, 900)}.00"]
            page.row(cells, font, None, is_ruled)
        page.skip(20)
        return page, font

    def _qr_code(self, side: int) -> Image.Image:
        link = f"https://example.com/{self._phrase(1, 8)}"
        code = zxingcpp.create_barcode(link, zxingcpp.BarcodeFormat.QRCode)
        modules = Image.fromarray(np.asarray(zxingcpp.write_barcode_to_image(code)))
        return modules.resize((side, side), Image.Resampling.NEAREST)
