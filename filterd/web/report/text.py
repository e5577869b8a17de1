"""Text from mail, made fit for the page."""

import hashlib

from filterd.display import printable

_LONGEST_ADDRESS = 120
_KEPT_END = 60


def shortened(text: str, longest: int) -> str:
    """The end stays, because that is where From has its address and a path its file's name."""
    if len(text) > longest:
        text = f"{text[: longest - _KEPT_END - 1]}…{text[-_KEPT_END:]}"
    return printable(text)


def shown_address(address: str) -> str:
    """One that cannot be shown as it is gets a tag, so that two senders never become one."""
    shown = shortened(address, _LONGEST_ADDRESS)
    if shown == address:
        return address
    digest = hashlib.sha256(address.encode(errors="backslashreplace")).hexdigest()
    return f"{shown} #{digest[:8]}"
