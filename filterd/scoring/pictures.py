"""Scoring the pictures of a batch of messages, and reading their QR codes."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from filterd.budget import in_turns
from filterd.mail import limits
from filterd.mail.picture_formats import picture_format
from filterd.scoring.text import Accelerator, Network
from filterd.verdict import Picture

if TYPE_CHECKING:  # Pillow is loaded by the first picture
    from PIL import Image

DECODED_SIDE = 400  # enough for a QR code that a phone could read off a screen
PAST_THE_LIMIT = "past the limit for one message"
_LEAST_SIDE, _LEAST_AREA = 24, 64 * 64
_BATCH, _GPU_BATCH = 4, 64
_REMEMBERED = 4096


def network_pixels(image: "Image.Image", side: int) -> NDArray[np.uint8]:
    from PIL import Image

    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))


def unscored(content: bytes, because: str) -> Picture:
    return Picture(picture_format(content) or "", unscored_because=because)


def is_tiny(size: tuple[int, int]) -> bool:
    return min(size) < _LEAST_SIDE or size[0] * size[1] < _LEAST_AREA


class PictureScorer:
    def __init__(self, side: int, network: Network, gpu: Accelerator | None = None) -> None:
        self._side, self._network, self._gpu = side, network, gpu
        self._seen: OrderedDict[bytes, Picture] = OrderedDict()  # campaigns and logos repeat
        self._waiting: list[tuple[Picture, NDArray[np.uint8]]] = []

    def score(self, pictures_by_message: Sequence[list[bytes]]) -> list[list[Picture]]:
        try:
            scored = [self._of_message(own) if own else [] for own in in_turns(pictures_by_message)]
            self._run_network()
        except BaseException:  # a picture that is remembered must have its score
            self._seen.clear()
            self._waiting.clear()
            raise
        return scored

    def _of_message(self, contents: list[bytes]) -> list[Picture]:
        from filterd.mail.pictures import cost

        found: dict[int, Picture] = {}
        scored = pixels = 0
        waiting = list(enumerate(contents))
        if len(waiting) > 2:  # cheapest first, so that bulky decoys are what goes without room
            waiting.sort(key=lambda entry: cost(entry[1], DECODED_SIDE))
        for number, content in waiting:
            if scored >= limits.PICTURES_SCORED or pixels >= limits.MESSAGE_PIXELS:
                found[number] = unscored(content, PAST_THE_LIMIT)
                continue
            picture = found[number] = self._picture(content)
            scored += picture.unscored_because is None
            pixels += picture.pixels_decoded
        return [found[number] for number in range(len(contents))]

    def _picture(self, content: bytes) -> Picture:
        key = hashlib.sha256(content).digest()
        if key in self._seen:
            self._seen.move_to_end(key)
        else:
            self._seen[key] = self._read(content)
            if len(self._seen) > _REMEMBERED:
                self._seen.popitem(last=False)
        return self._seen[key]

    def _read(self, content: bytes) -> Picture:
        from filterd.mail.pictures import ExcessivePictureError, UnreadablePictureError, decode
        from filterd.mail.qr_codes import qr_links

        picture = Picture(picture_format(content) or "")
        try:
            decoded = decode(content, DECODED_SIDE)
        except UnreadablePictureError as error:
            picture.unscored_because = str(error)
            picture.is_excessive = isinstance(error, ExcessivePictureError)
            picture.size, picture.pixels_decoded = error.size, error.pixels_decoded
            return picture
        picture.size, picture.pixels_decoded = decoded.size, decoded.pixels_decoded
        if is_tiny(decoded.size):
            picture.unscored_because = "too small to carry a message"
            return picture
        picture.qr_links = tuple(qr_links(decoded.image))
        self._waiting.append((picture, network_pixels(decoded.image, self._side)))
        if len(self._waiting) >= (_GPU_BATCH if self._gpu else _BATCH):
            self._run_network()
        return picture

    def _run_network(self) -> None:
        if self._waiting:
            inputs = {"pixels": np.stack([pixels for _, pixels in self._waiting])}
            on_gpu = self._gpu.run("image", inputs) if self._gpu else None
            scores = (self._network(inputs) if on_gpu is None else on_gpu).tolist()
            for (picture, _), log_odds in zip(self._waiting, scores, strict=True):
                picture.log_odds = log_odds
            self._waiting.clear()
