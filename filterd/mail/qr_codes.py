"""The web addresses in a picture's QR codes."""

import zxingcpp
from PIL import Image, ImageOps

from filterd.mail.urls import find_urls

_MARGIN, _SCALE = 4, 2


def qr_links(image: Image.Image) -> list[str]:
    formats = zxingcpp.barcode_formats_from_str("QRCode")  # one that is kept is reported as a leak
    codes = zxingcpp.read_barcodes(image.convert("L"), formats, False, False)
    return [url for code in codes for url in find_urls(code.text, 1)]


def links_in_modules(pixels: bytes, size: tuple[int, int], heights: tuple[int, ...]) -> list[str]:
    """Of a code in either shade, with a pixel for a module, stretched by each of `heights`."""
    picture = Image.frombytes("L", size, pixels)
    for shaded in (picture, ImageOps.invert(picture)):
        framed = ImageOps.expand(shaded, _MARGIN, 255)
        for height in heights:
            stretched = (framed.width * _SCALE, framed.height * _SCALE * height)
            if links := qr_links(framed.resize(stretched, Image.Resampling.NEAREST)):
                return links
    return []
