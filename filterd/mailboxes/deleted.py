"""The headers with which programs mark a message in an mbox as deleted, until they compact it."""

import re

from filterd.mail import headers

_FIELDS = headers.FieldParser(
    "x-mozilla-status", "x-mozilla-status2", "x-status", "x-gm-thrid", "received", "return-path"
)
_MOZILLA_FLAGS = {"x-mozilla-status": 0x0008, "x-mozilla-status2": 0x00200000}  # expunged, IMAP's
_HEX = re.compile(rb"[0-9A-Fa-f]{1,8}+")
_STATUS_LETTERS = re.compile(rb"[ADFT ]{1,20}+")


def is_marked_deleted(raw: bytes) -> bool:
    """A sender can write these headers too, so each counts only where its program puts it."""
    head = headers.header_block(raw)
    if b"-Status" not in head:
        return False
    mozilla: dict[str, bool] = {}
    is_above_trace, status = True, b""
    for name, value in _FIELDS.in_order(head):
        if name == "x-status":
            status = value
        elif name in ("received", "return-path"):
            is_above_trace = False
        elif is_above_trace and name == "x-gm-thrid" and not mozilla:
            return False  # Google Takeout writes no flags
        elif is_above_trace and name in _MOZILLA_FLAGS and _HEX.fullmatch(value):
            mozilla.setdefault(name, bool(int(value, 16) & _MOZILLA_FLAGS[name]))
    if mozilla:
        return any(mozilla.values())
    return b"D" in status and bool(_STATUS_LETTERS.fullmatch(status))
