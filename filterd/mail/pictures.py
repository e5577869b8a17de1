"""Pictures, known by their content and decoded to what a reader would see."""

import io
import re
import warnings
from dataclasses import dataclass
from itertools import islice

from PIL import ExifTags, Image, ImageFile, ImageOps, ImageSequence

from filterd.mail import limits

ImageFile.LOAD_TRUNCATED_IMAGES = True  # a client shows the part that arrived
Image.MAX_IMAGE_PIXELS = None  # decode() has a tighter limit, which knows about JPEG's scaling

_SIGNATURE = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG\r?\n)|(?P<GIF>GIF8[79]a)|(?P<WEBP>RIFF....WEBP)"
    rb"|(?P<BMP>BM....\0\0\0\0)|(?P<TIFF>II\*\0|MM\0\*)|(?P<AVIF>....ftypavi[fs])",
    re.DOTALL,
)
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height


class UnreadablePictureError(Exception):
    """Says why, in words for the user."""

    def __init__(self, why: str, size: tuple[int, int] | None = None, pixels_decoded: int = 0):
        super().__init__(why)
        self.size, self.pixels_decoded = size, pixels_decoded


@dataclass(frozen=True, slots=True)
class Decoded:
    image: Image.Image  # RGB on white, upright, perhaps smaller than the original
    size: tuple[int, int]  # of the original, upright
    pixels_decoded: int


def picture_format(data: bytes) -> str | None:
    signature = _SIGNATURE.match(data)
    return signature.lastgroup if signature else None


def decode(data: bytes, side: int) -> Decoded:
    """Decode cheaply, keeping the longer side at `side` pixels or more if it has that many."""
    if not (image_format := picture_format(data)):
        raise UnreadablePictureError("not a picture")
    if image_format == "AVIF":
        from PIL import AvifImagePlugin

        AvifImagePlugin.DEFAULT_MAX_THREADS = 1  # a stack for each core would use up the budget
    size = None
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=[image_format])
            size = image.size
            return _decode(image, side, limits.PICTURE_PIXELS)
    except (UnreadablePictureError, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise almost anything on damaged input
        raise UnreadablePictureError("damaged", size, size[0] * size[1] if size else 0) from error


def _decode(image: Image.Image, side: int, most_pixels: int) -> Decoded:
    width, height = image.size
    shrink = max(max(width, height) // side, 1)
    image.draft("RGB", (max(width // shrink, 1), max(height // shrink, 1)))
    # A progressive JPEG is held whole in memory, however small the result.
    pixels = width * height // 2 if image.info.get("progressive") else image.width * image.height
    if pixels > most_pixels:
        raise UnreadablePictureError("too many pixels", (width, height))
    if image.format in ("GIF", "PNG", "WEBP") and getattr(image, "is_animated", False):
        frames = min(limits.ANIMATION_FRAMES, most_pixels // pixels)
        image, frames_decoded = _longest_frame(image, frames, most_pixels)
        pixels *= frames_decoded
    if (orientation := image.getexif().get(ExifTags.Base.Orientation, 1)) != 1:
        if orientation in _QUARTER_TURNS and image.format != "TIFF":  # TIFF opens upright
            width, height = height, width
        image = ImageOps.exif_transpose(image)
    image = _on_white(image)
    if (shrink := max(image.size) // side) > 1:
        image = image.reduce(shrink)
    return Decoded(image, (width, height), pixels)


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
        return image.convert("RGB")
    image = image.convert("RGBA")
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(image, mask=image)
    return canvas
