"""The random choices and the fonts that all drawn pictures use."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar

import matplotlib
import numpy as np
from PIL import ImageFont

from filterd.mail.message import Message

T = TypeVar("T")
Colour = tuple[int, ...]

FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono", "STIXGeneral", "cmss10")


@cache
def typeface(name: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), size)


class Artist:
    def __init__(self, rng: np.random.Generator, texts: Sequence[Message], photos: Sequence[Path]):
        self._rng, self._texts, self._photos = rng, texts, photos
        self._words = re.findall(r"\b[a-z]{2,10}\b", " ".join(it.body for it in texts))

    def _any(self, choices: Sequence[T]) -> T:
        return choices[self._between(0, len(choices) - 1)]

    def _between(self, low: int, high: int) -> int:
        return int(self._rng.integers(low, high + 1))

    def _chance(self, share: float) -> bool:
        return bool(self._rng.random() < share)

    def _colour(self) -> Colour:
        return tuple(self._between(20, 230) for _ in range(3))

    def _phrase(self, least: int, most: int) -> str:
        words = (self._any(self._words) for _ in range(self._between(least, most)))
        return " ".join(words).capitalize()
