"""Whether the words in pictures are read."""

from collections.abc import Iterator

from PIL import Image, ImageDraw

from filterd.config import Config
from filterd.doctor.findings import Finding, Level
from filterd.scoring.ocr import Engine, OcrNotInstalledError, OcrUnavailableError

_SAMPLE = "Bring the ladder on Thursday"
_GET_DATA = (
    "Install Tesseract's English data (on Debian, tesseract-ocr-eng), or set\n"
    "TESSDATA_PREFIX to the folder that holds eng.traineddata."
)


def check_ocr(config: Config) -> Iterator[Finding]:
    if not config.ocr:
        yield Finding(Level.SKIPPED, "OCR", "the config turns it off")
        return
    try:
        engine = Engine()
    except OcrNotInstalledError:
        advice = f"To have them read, run pip install '.[ocr]' in the clone.\n{_GET_DATA}"
        yield Finding(Level.SKIPPED, "OCR", "the words in pictures are not read", advice)
        return
    except OcrUnavailableError as error:
        yield Finding(Level.WARNING, "OCR", str(error), _GET_DATA)
        return
    image = Image.new("RGB", (520, 120), "white")
    ImageDraw.Draw(image).text((20, 40), _SAMPLE, "black", font_size=32)
    if engine.read(image) == _SAMPLE:
        yield Finding(Level.OK, "OCR", "the words in pictures are read")
    else:
        yield Finding(Level.WARNING, "OCR", "Tesseract misreads a test picture", _GET_DATA)
