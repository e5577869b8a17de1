"""What a PDF would cost, told beforehand, since PDFium cannot be stopped once it has begun."""

import ctypes
import re
import zlib
from contextlib import suppress
from typing import Any

import pypdfium2.raw as raw

from filterd.mail.attachments.document import PART_BYTES, Room
from filterd.mail.attachments.pdf_objects import Drawn, area_of, bounds_of

_STREAM = re.compile(rb"stream(?<!endstream)\r?\n?(?=[\x08\x18(8HXhx])")  # zlib's first byte
_NOT_PARSED = re.compile(rb"/Subtype\s*+/Image|/EmbeddedFile")
_SAMPLE_BYTES = 64 << 10
_LARGE_BYTES, _RATIO = 1 << 20, 100  # drawing commands shrink about tenfold
_SOLID, _BLENDED = 1 / 32, 1 / 2  # the cost of painting a pixel, where decoding one costs 1


def is_bomb(content: bytes, room: Room) -> bool:
    """Whether streams that PDFium would parse swell as no honest ones do."""
    position = swollen = 0
    while room.spare_bytes > 0 and (found := _STREAM.search(content, position)):
        heading = max(content.rfind(b"endobj", position, found.start()), position)
        end = content.find(b"endstream", found.end())
        position = len(content) if end < 0 else end + len(b"endstream")
        sample = content[found.end() : min(position, found.end() + _SAMPLE_BYTES)]
        if len(sample) < _LARGE_BYTES >> 10 or _NOT_PARSED.search(content, heading, found.start()):
            continue  # deflate shrinks nothing much more than a thousandfold
        inflater, size = zlib.decompressobj(), 0
        rest = sample
        with suppress(zlib.error):
            while rest and size < PART_BYTES and not inflater.eof:
                size += len(inflater.decompress(rest, _LARGE_BYTES))
                rest = inflater.unconsumed_tail
        swollen += size if size > max(_LARGE_BYTES, _RATIO * len(sample)) else 0
        room.spare_bytes -= size + len(sample)
        if swollen >= PART_BYTES:
            return True
    return False


def painted_pixels(objects: list[Drawn], page_size: tuple[float, float], side: int) -> int:
    """The cost of filling the page's shapes, which may cover it any number of times."""
    page_area, cost = page_size[0] * page_size[1], 0.0
    for kind, handle, _, scale, _ in objects:
        if kind == raw.FPDF_PAGEOBJ_TEXT or (kind == raw.FPDF_PAGEOBJ_PATH and _is_line(handle)):
            continue
        area = min(page_area, scale * area_of(bounds_of(handle)))
        is_blended = kind == raw.FPDF_PAGEOBJ_SHADING or raw.FPDFPageObj_HasTransparency(handle)
        cost += area * (_BLENDED if is_blended else _SOLID)
    return int(cost * (side / max(*page_size, 1)) ** 2)


def _is_line(path: Any) -> bool:
    raw.FPDFPath_GetDrawMode(path, fill := ctypes.c_int(), ctypes.c_int())
    return not fill.value
