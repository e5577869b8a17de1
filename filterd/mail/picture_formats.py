"""Knowing a picture by its content. Most mail has none, and so need not load Pillow."""

import re

_SIGNATURE = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG\r?\n)|(?P<GIF>GIF8[79]a)|(?P<WEBP>RIFF....WEBP)"
    rb"|(?P<BMP>BM....\0\0\0\0)|(?P<TIFF>II\*\0|MM\0\*)|(?P<AVIF>....ftypavi[fs])",
    re.DOTALL,
)
TOO_MANY_PIXELS = "too many pixels"


def picture_format(data: bytes) -> str | None:
    signature = _SIGNATURE.match(data)
    return signature.lastgroup if signature else None
