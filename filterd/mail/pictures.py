"""Pictures, decoded to what a reader would see."""

import io
import re
import warnings
from dataclasses import dataclass
from itertools import islice

from PIL import ExifTags, Image, ImageFile, ImageOps, ImageSequence

from filterd.mail import limits
from filterd.mail.picture_formats import TOO_MANY_PIXELS, picture_format

ImageFile.LOAD_TRUNCATED_IMAGES = True  # a client shows the part that arrived
Image.MAX_IMAGE_PIXELS = None  # decode() has a tighter limit, which knows about JPEG's scaling

_SCAN_HEADER = re.compile(rb"\xff\xda\0(?:\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04)")
_COSTLY_FORMATS = {"WEBP": 3, "AVIF": 4}  # whose decoders keep several copies of each pixel
_PIXELS_FOR_A_BYTE = 200  # a picture too large to decode that has more shows next to nothing
_STRIP_PIXELS = 1 << 20
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height


class UnreadablePictureError(Exception):
    """Says why, in words for the user."""

    def __init__(self, why: str, size: tuple[int, int] | None = None, pixels_decoded: int = 0):
        super().__init__(why)
        self.size, self.pixels_decoded = size, pixels_decoded


class ExcessivePictureError(UnreadablePictureError):
    """No honest sender makes such a picture: it is built to be costly."""


class _CountedReads(io.BytesIO):
    """Pillow steps through chunks, segments and blocks in Python, with a read or two for each."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        # Honest BMP and TIFF files can be in short runs and strips.
        is_usual = picture_format(data) in ("BMP", "TIFF")
        self._refusal = UnreadablePictureError if is_usual else ExcessivePictureError
        self._reads_left = 4000 + len(data) // 100
        self._bytes_left = 4 * len(data) + (4 << 20)  # a TIFF's tags can all point to one place

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._reads_left -= 1
        self._bytes_left -= len(data)
        if self._reads_left < 0 or self._bytes_left < 0:
            raise self._refusal("in too many pieces")
        return data


@dataclass(frozen=True, slots=True)
class Decoded:
    image: Image.Image  # RGB on white, upright, perhaps smaller than the original
    size: tuple[int, int]  # of the original, upright
    pixels_decoded: int


def decode(data: bytes, side: int) -> Decoded:
    """Decode cheaply, keeping the longer side at `side` pixels or more if it has that many."""
    if not (image_format := picture_format(data)):
        raise UnreadablePictureError("not a picture")
    size, pixels = None, 0
    try:
        with warnings.catch_warnings(action="ignore"):
            image = _opened(data, image_format)
            size = image.size
            pixels = _affordable_pixels(image, data, side)
            return _decode(image, size, side, pixels)
    except UnreadablePictureError as error:
        error.size, error.pixels_decoded = size, pixels
        raise
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise almost anything on damaged input
        raise UnreadablePictureError("damaged", size, pixels) from error


def cost(data: bytes, side: int) -> int:
    """The pixels that `decode` would work through, as far as the header tells."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _affordable_pixels(_opened(data, picture_format(data) or ""), data, side)
    except MemoryError:
        raise
    except Exception:  # and `decode` will give up as early
        return 0


def _opened(data: bytes, image_format: str) -> Image.Image:
    if image_format == "AVIF":
        from PIL import AvifImagePlugin

        AvifImagePlugin.DEFAULT_MAX_THREADS = 1  # a stack for each core would use up the budget
    return Image.open(_CountedReads(data), formats=[image_format])


def _affordable_pixels(image: Image.Image, data: bytes, side: int) -> int:
    """What decoding will cost, from the header alone, in pixels of a plain picture."""
    width, height = image.size
    if max(width, height) > limits.PICTURE_SIDE:
        raise ExcessivePictureError(TOO_MANY_PIXELS)
    shrink = max(max(width, height) // side, 1)
    image.draft("RGB", (max(width // shrink, 1), max(height // shrink, 1)))
    pixels = image.width * image.height * _COSTLY_FORMATS.get(image.format or "", 1)
    if image.format in ("JPEG", "MPO"):
        pixels = max(pixels, _jpeg_pixels(image, data, width * height))
    elif image.format == "BMP" and image.info.get("compression") in (1, 2):
        pixels *= 16  # run lengths are decoded in Python
    elif image.format in ("GIF", "PNG") and image.info.keys() & {"loop", "duration"}:
        pixels *= 3  # the frame before is kept too
    if pixels > limits.PICTURE_PIXELS:
        # A blank page from a scanner has one bit for a pixel, and packs as tightly.
        is_empty = image.mode != "1" and width * height > _PIXELS_FOR_A_BYTE * len(data)
        is_excessive = is_empty and width * height > limits.PICTURE_PIXELS
        raise (ExcessivePictureError if is_excessive else UnreadablePictureError)(TOO_MANY_PIXELS)
    return pixels


def _jpeg_pixels(image: Image.Image, data: bytes, area: int) -> int:
    headers = islice(_SCAN_HEADER.finditer(data), limits.JPEG_SCANS + 1)
    components = [header[0][-1] for header in headers]  # of each scan
    if (scans := len(components)) > limits.JPEG_SCANS:
        raise ExcessivePictureError("too many scans")
    samples = [across * down for _, across, down, _ in getattr(image, "layer", ())] or [1]
    if not image.info.get("progressive") and all(it >= len(samples) for it in components):
        return area // 16
    # It is held whole in memory, however small the result, and each scan passes over all of it.
    return area * max(8 * sum(samples) // max(*samples, 1), scans) // 24


def _decode(image: Image.Image, size: tuple[int, int], side: int, pixels: int) -> Decoded:
    width, height = size
    if image.format in ("GIF", "PNG", "WEBP") and getattr(image, "is_animated", False):
        frames = min(limits.ANIMATION_FRAMES, max(limits.PICTURE_PIXELS // (width * height), 1))
        image, frames_decoded = _longest_frame(image, frames, limits.PICTURE_PIXELS // frames)
        pixels = max(pixels, width * height * frames_decoded)
    if (orientation := image.getexif().get(ExifTags.Base.Orientation, 1)) != 1:
        if orientation in _QUARTER_TURNS and image.format != "TIFF":  # TIFF opens upright
            width, height = height, width
        image = ImageOps.exif_transpose(image)
    shrink = max(image.size) // side
    image = _reduced(image, shrink) if shrink > 1 else _on_white(image)
    return Decoded(image, (width, height), pixels)


def _reduced(image: Image.Image, shrink: int) -> Image.Image:
    """A strip at a time, so that no second copy of a large picture is made."""
    width, height = image.size
    small = Image.new("RGB", (-(-width // shrink), -(-height // shrink)))
    rows = max(_STRIP_PIXELS // (width * shrink), 1) * shrink
    for top in range(0, height, rows):
        strip = image.crop((0, top, width, min(top + rows, height)))
        small.paste(_on_white(strip).reduce(shrink), (0, top // shrink))
    return small


def _longest_frame(image: Image.Image, frames: int, most_pixels: int) -> tuple[Image.Image, int]:
    best, longest, decoded = image, -1.0, 0
    for frame in islice(ImageSequence.Iterator(image), frames):
        if frame.width * frame.height > most_pixels:  # a GIF's frame may enlarge the canvas
            break
        frame.load()
        decoded += 1
        # On a tie the later frame wins: the first is often blank.
        if (duration := frame.info.get("duration", 0)) >= longest:
            best, longest = frame.copy(), duration
    return best, decoded


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        image = image.convert("I").point(lambda level: level / 256)
    if not image.has_transparency_data:
        image.load()
        return image if image.mode == "RGB" else image.convert("RGB")
    image = image.convert("RGBA")
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(image, mask=image)
    return canvas
