"""Each format of picture, as an attachment."""

import base64

from PIL import Image

from tests.support.mail import picture_bytes

_IMAGE = Image.linear_gradient("L").resize((80, 80)).convert("RGB")
_ANIMATED = {"save_all": True, "append_images": [_IMAGE.rotate(90)]}

SEEDS = [
    *(picture_bytes(_IMAGE, kind) for kind in "JPEG PNG GIF WEBP BMP TIFF AVIF".split()),
    *(picture_bytes(_IMAGE, kind, **_ANIMATED) for kind in ("PNG", "GIF", "WEBP")),
    picture_bytes(_IMAGE, "JPEG", progressive=True),
    picture_bytes(_IMAGE, "TIFF", compression="tiff_lzw"),
]
WORDS = [
    *(b"\0", b"\1", b"\xff", b"\x10\x10", b"\x10\x10\x10\x10", b"\xff\xff", b"\0\0\x13\0"),
    *(b"\xff\xda\0\x08\1\1\0\1\x3f\0", b"\xff\xfe\0\2", b"!\xfe\1a\0", b"\0\0\0\0IDAT5\xaf\6\x1e"),
]


def as_message(data: bytes) -> bytes:
    head = b"Content-Type: image/png\nContent-Transfer-Encoding: base64\n\n"
    return head + base64.b64encode(data)
