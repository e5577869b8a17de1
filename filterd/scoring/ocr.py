"""The words in pictures, read by Tesseract if the `ocr` extra and its data are installed."""

import hashlib
import os
from collections import OrderedDict
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filterd.budget import charged_at, uncharged
from filterd.errors import FilterdError
from filterd.mail import limits
from filterd.mail.attachments.document import Document, tidy
from filterd.mail.html import Link
from filterd.mail.urls import find_urls
from filterd.verdict import Picture

if TYPE_CHECKING:  # Pillow is loaded by the first picture
    from PIL import Image

_DATA_FILE = "eng.traineddata"
_DATA_FOLDERS = (
    "/usr/share/tesseract-ocr/5/tessdata",
    "/usr/share/tesseract-ocr/4.00/tessdata",
    "/usr/share/tesseract/tessdata",
    "/usr/share/tessdata",
    "/usr/local/share/tessdata",
    "/opt/homebrew/share/tessdata",
)
_PICTURES = 2  # of one message
_SUSPECT_LOG_ODDS = -1.0
_SIDE, _PIXELS, _MOST_ENLARGED = 1400, 1_400_000, 2.0
# A line costs its width over its height. This is about 150 words. A limit on time would make the
# verdict depend on the machine's load.
_LINE_LENGTHS, _LEAST_LINE_LENGTH = 450, 5
_LEAST_CONFIDENCE = 50
_REMEMBERED = 512
_CHARGED = 1 / 3  # of its time, as an ordinary picture can take half of a message's budget


class OcrUnavailableError(FilterdError):
    pass


class OcrNotInstalledError(OcrUnavailableError):
    pass


class Engine:
    def __init__(self) -> None:
        os.environ["OMP_THREAD_LIMIT"] = "1"  # read when the library loads
        try:
            import tesserocr
        except ModuleNotFoundError:
            raise OcrNotInstalledError("the ocr extra is not installed") from None
        except ImportError as error:
            raise OcrUnavailableError(f"Tesseract does not load: {error}") from None
        named = os.environ.get("TESSDATA_PREFIX")
        folders = [
            it for it in ([named] if named else _DATA_FOLDERS) if Path(it, _DATA_FILE).exists()
        ]
        if not folders:
            raise OcrUnavailableError(f"Tesseract's {_DATA_FILE} was not found")
        self._tesserocr: Any = tesserocr
        tesserocr.set_leptonica_log_level(tesserocr.LeptLogLevel.NONE)
        try:
            self._api: Any = tesserocr.PyTessBaseAPI(folders[0], oem=tesserocr.OEM.LSTM_ONLY)
        except RuntimeError:
            raise OcrUnavailableError(f"{Path(folders[0], _DATA_FILE)} does not load") from None
        self._api.SetVariable("debug_file", os.devnull)

    def read(self, image: "Image.Image") -> str:
        """The first lines of text. Words that Tesseract is unsure of are left out."""
        from PIL import Image

        scale = min((_PIXELS / (image.width * image.height)) ** 0.5, _MOST_ENLARGED)
        scale = min(scale, 3 * _SIDE / max(image.size))
        size = max(int(image.width * scale), 1), max(int(image.height * scale), 1)
        grey = image.convert("L").resize(size, Image.Resampling.BICUBIC)
        api, modes, lines, room = self._api, self._tesserocr.PSM, [], float(_LINE_LENGTHS)
        try:
            api.SetPageSegMode(modes.AUTO)
            api.SetImageBytes(grey.tobytes(), grey.width, grey.height, 1, grey.width)
            boxes = self._line_boxes()
            api.SetPageSegMode(modes.SINGLE_LINE)
            for left, top, right, bottom in boxes:
                room -= max((right - left) / max(bottom - top, 1), _LEAST_LINE_LENGTH)
                if room < 0:
                    break
                left, top = max(left - 3, 0), max(top - 3, 0)
                right, bottom = min(right + 3, grey.width), min(bottom + 3, grey.height)
                api.SetRectangle(left, top, right - left, bottom - top)
                words = zip(api.GetUTF8Text().split(), api.AllWordConfidences(), strict=False)
                lines.append(" ".join(word for word, sure in words if sure >= _LEAST_CONFIDENCE))
        finally:
            api.Clear()
        return tidy("\n".join(lines))

    def _line_boxes(self) -> list[tuple[int, int, int, int]]:
        level = self._tesserocr.RIL.TEXTLINE
        if not (layout := self._api.AnalyseLayout()):
            return []
        boxes = (line.BoundingBox(level) for line in self._tesserocr.iterate_level(layout, level))
        return [box for box in boxes if box and box[2] - box[0] > box[3] - box[1]]


@cache
def is_installed() -> bool:
    """Without loading it."""
    return find_spec("tesserocr") is not None


def suspects(pictures: list[Picture], is_body_empty: bool) -> list[int]:
    """The numbers of those that are worth reading."""
    # Rounded, as the last digits of a score vary with the batch.
    ranked = sorted(
        (-round(picture.log_odds, 2), number)
        for number, picture in enumerate(pictures)
        if picture.log_odds is not None and (is_body_empty or picture.log_odds > _SUSPECT_LOG_ODDS)
    )
    return [number for _, number in ranked[:_PICTURES]]


class Ocr:
    """The engine starts when a picture first calls for it."""

    def __init__(self) -> None:
        self._seen: OrderedDict[bytes, str] = OrderedDict()  # campaigns repeat

    @cached_property
    def _engine(self) -> Engine | None:
        try:
            with uncharged():
                return Engine()
        except OcrUnavailableError:  # `filterd doctor` says why
            return None

    def documents(
        self, contents: list[bytes], pictures: list[Picture], is_body_empty: bool
    ) -> list[tuple[Document, Picture]]:
        """The words in the most suspect pictures, each with its picture."""
        found = []
        for number in suspects(pictures, is_body_empty):
            if text := self._text(contents[number]):
                links = list(map(Link, find_urls(text, limits.LINKS)))
                found.append(
                    (Document(f"picture {number + 1}", "OCR", text, links=links), pictures[number])
                )
        return found

    def _text(self, content: bytes) -> str:
        from filterd.mail.pictures import UnreadablePictureError, decode

        if not self._engine:
            return ""
        key = hashlib.sha256(content).digest()
        if key not in self._seen:
            try:
                image = decode(content, _SIDE).image
                with charged_at(_CHARGED):
                    self._seen[key] = self._engine.read(image)
            except (UnreadablePictureError, RuntimeError):  # the picture network has had its say
                return ""
            if len(self._seen) > _REMEMBERED:
                self._seen.popitem(last=False)
        return self._seen[key]
