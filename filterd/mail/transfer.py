"""Undoing transfer encodings (RFC 2045 6), damage included, at a steady cost for each byte."""

import binascii
import re
import string
from itertools import islice

import numpy as np
import pybase64

_ALPHABET = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/=").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_ALPHABET))
_SEXTETS = bytes.maketrans(_ALPHABET, bytes(range(65)))
_FEW_PADS, _CHUNK = 32, 1 << 18
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")
_MOST_PADDED_BREAKS = 500_000  # each takes memory until the last is found
_UUENCODED_LINE = re.compile(rb"\n([!-M][ -`]++)")


def decode_base64(data: bytes) -> bytes:
    try:
        padding = data.find(b"=")
        if padding < 0 or not data[padding:].strip(b"=\r\n "):
            return pybase64.b64decode(data)
    except binascii.Error:
        pass
    # Padding in mid-stream starts afresh, and a stray last character is dropped.
    data = data.translate(None, _NOT_BASE64)
    if data.count(b"=") > _FEW_PADS:
        return _decode_many_runs(data)
    whole = (run[:-1] if len(run) % 4 == 1 else run for run in data.split(b"=") if run)
    return b"".join(binascii.a2b_base64(run + b"==") for run in whole)


def _decode_many_runs(data: bytes) -> bytes:
    """With no call for each run. Every character but the first of four completes one byte."""
    pieces, start = [], 0
    while start < len(data):
        chunk = data[start : start + _CHUNK]
        if len(chunk) == _CHUNK:  # a group of four stays together
            chunk = chunk[: _CHUNK - (_CHUNK - chunk.rfind(b"=") - 1) % 4]
        start += len(chunk)
        sextets = np.frombuffer((b"=" + chunk).translate(_SEXTETS), np.uint8)
        places, is_pad = np.arange(len(sextets), dtype=np.int32), sextets == 64
        since_pad = places - np.maximum.accumulate(places * is_pad)
        shifts = (((since_pad - 1) & 3) * 2).astype(np.uint8)[1:]
        octets = sextets[:-1] << shifts | sextets[1:] >> (6 - shifts)
        pieces.append(octets[(shifts > 0) & ~is_pad[1:]].tobytes())
    return b"".join(pieces)


def decode_quoted_printable(data: bytes) -> bytes:
    return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", data, _MOST_PADDED_BREAKS))


def decode_uuencode(data: bytes) -> bytes:
    most = 100 + len(data) // 40  # encoders fill their lines to 60 bytes or more
    lines = islice(_UUENCODED_LINE.finditer(b"\n" + data), most)
    return b"".join(_decode_uu_line(line[1]) for line in lines)


def _decode_uu_line(line: bytes) -> bytes:
    length = (line[0] - 32) & 63
    try:
        return binascii.a2b_uu(line[: 1 + (length * 4 + 2) // 3])
    except binascii.Error:
        return b""
