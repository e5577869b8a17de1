"""Honest pictures full of lettering: charts, app screens, tables and logos."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from filterd.training.drawn.artist import FONTS, Artist, typeface


class HonestPictures(Artist):
    def chart(self) -> Image.Image:
        figure = Figure((self._rng.uniform(3, 7), self._rng.uniform(3, 6.5)), dpi=90)
        top, bottom = self._rng.uniform(0.65, 0.9), self._rng.uniform(0.1, 0.3)
        axes = figure.add_axes((0.24, bottom, 0.7, top - bottom))
        count, base = self._between(3, 12), np.array(self._colour()) / 255
        shades = [base, base * 0.6, 0.5 + base / 2, np.array(self._colour()) / 255]
        colours: list[Any] = [tuple(shades[n]) for n in self._rng.permutation(4)]
        series = self._rng.integers(5, 60, (self._between(1, 4), count))
        labels = [self._phrase(1, 2) + " " * n for n in range(count)]
        kind = self._any(("rows", "rows", "columns", "lines", "lines", "pie", "dots"))
        for number, values in enumerate(series):
            colour, below = colours[number], series[:number].sum(axis=0)
            if kind == "rows":
                bars = axes.barh(labels, values, left=below, color=colour, height=0.65)
                axes.bar_label(bars, label_type="center", fontsize=8)
            elif kind == "columns":
                axes.bar_label(axes.bar(range(count), values, bottom=below, color=colour))
            elif kind == "lines":
                axes.plot(values.cumsum(), color=colour, marker=self._any(("", "o")), linewidth=2)
            elif kind == "dots":
                axes.scatter(*self._rng.normal(number, 1, (2, count * 4)), color=colour)
            elif number == 0:
                axes.pie(values[:5], labels=labels[:5], colors=colours, autopct="%d%%")
        if self._chance(0.6):
            axes.spines[:].set_visible(False)
            axes.tick_params(length=0, labelbottom=kind != "rows")
        axes.grid(self._chance(0.25))
        title = "\n".join(self._phrase(4, 8) for _ in range(self._between(1, 2)))
        figure.text(
            0.02,
            0.98,
            title,
            va="top",
            size=self._between(10, 14),
            weight=self._any(("bold", "normal")),
        )
        notes = "\n".join(self._phrase(6, 14) for _ in range(self._between(0, 4)))
        figure.text(0.02, 0.02, notes, size=8, color=self._any(("grey", "black")))
        drawn = io.BytesIO()
        figure.savefig(drawn, format="png", pil_kwargs={"compress_level": 0})
        return Image.open(drawn)

    def app_screen(self) -> Image.Image:
        width, height = self._any(((400, 710), (400, 860), (400, 860), (900, 600)))
        dark = self._chance(0.3)
        paper = (self._between(0, 45) if dark else self._between(238, 255),) * 3
        ink, panel = ((225,) * 3, (60,) * 3) if dark else ((35,) * 3, (226,) * 3)
        accent, font = self._colour(), self._any(("DejaVuSans", "cmss10"))
        image = Image.new("RGB", (width, height), paper)
        pen = ImageDraw.Draw(image)
        pen.rectangle((0, 0, width, 80), self._any((accent, paper, panel)))
        pen.text(
            (10, 4), f"{self._between(1, 23)}:{self._between(10, 59)}", ink, typeface(font, 13)
        )
        pen.text((55, 38), self._phrase(1, 3), ink, typeface(font, 22))
        y, usual = 95, self._any(("row", "row", "bubble", "card", "keys", "text"))
        end = height * self._rng.uniform(0.55, 1.1)
        while y < end:
            kind = usual if self._chance(0.75) else self._any(("row", "card", "photo", "text"))
            step = self._between(56, 76)
            if kind == "row":
                pen.ellipse((14, y + 6, 50, y + 42), self._any((accent, panel, self._colour())))
                pen.text((66, y + 4), self._phrase(1, 4), ink, typeface(font, 17))
                pen.text((66, y + 28), self._phrase(0, 6), (130,) * 3, typeface(font, 13))
                pen.line((0, y + step - 4, width, y + step - 4), panel)
            elif kind in ("bubble", "card"):
                left = self._any((12, width // 3)) if kind == "bubble" else 12
                right = left + width * 5 // 8 if kind == "bubble" else width - 12
                pen.rounded_rectangle(
                    (left, y, right, y + step - 10), 12, self._any((accent, panel))
                )
                pen.text((left + 12, y + 14), self._phrase(1, 3), ink, typeface(font, 16))
            elif kind == "keys":
                for x in range(14, width - 60, 96):
                    pen.rounded_rectangle(
                        (x, y, x + 80, y + 50), 10, self._any((accent, panel, panel))
                    )
                    pen.text((x + 30, y + 12), str(self._between(0, 31)), ink, typeface(font, 22))
            elif kind == "photo":
                step *= 3
                with Image.open(self._any(self._photos)) as photo:
                    image.paste(photo.convert("RGB").resize((width - 24, step - 10)), (12, y))
            else:
                lines = "\n".join(self._phrase(4, 8) for _ in range(3))
                pen.text((14, y), lines, ink, typeface(font, 14))
            y += step
        pen.rectangle((0, height - 44, width, height), self._any(((0, 0, 0), panel, paper)))
        for x in range(width // 4, width, width // 4):
            pen.ellipse((x - 8, height - 30, x + 8, height - 14), outline=(140,) * 3, width=2)
        return image

    def table(self) -> Image.Image:
        columns, rows, pitch = self._between(3, 8), self._between(5, 26), self._between(20, 32)
        image = Image.new("RGB", (columns * 120, rows * pitch), "white")
        pen, font, ruled = ImageDraw.Draw(image), typeface(self._any(FONTS), 13), self._chance(0.6)
        heading = self._any(((215,) * 3, self._colour()))
        for row in range(rows):
            for column in range(columns):
                x, y = column * 120, row * pitch
                fill = heading if row == 0 else (240,) * 3 if row % 2 and not ruled else None
                pen.rectangle((x, y, x + 120, y + pitch), fill, (170,) * 3, int(ruled))
                is_word = row == 0 or column == 0
                cell = self._phrase(1, 1) if is_word else f"{self._rng.lognormal(4, 2):.2f}"
                pen.text((x + 6, y + 3), cell, "black", font)
        return image

    def logo(self) -> Image.Image:
        height, colour = self._between(70, 220), self._colour()
        font, name = typeface(self._any(FONTS), height // 2), self._phrase(1, 2)
        paper, ink = self._any(
            (((255,) * 3, colour), ((255,) * 3, (30,) * 3), (colour, (255,) * 3))
        )
        image = Image.new("RGB", (int(font.getlength(name) + height * 1.3), height), paper)
        pen = ImageDraw.Draw(image)
        circle = (height // 2, height // 2, height // 3)
        pen.regular_polygon(circle, self._between(3, 12), self._between(0, 90), self._colour())
        pen.text((height, height // 2), name, ink, font, "lm")
        return image
