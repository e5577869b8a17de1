"""Whether the installed libraries can read mail.

A library that is too old, or was built without a decoder, would otherwise show only as spam that
gets through.
"""

from collections.abc import Iterator
from importlib import metadata

from filterd.config import Config
from filterd.doctor.findings import Finding, Level
from filterd.mail.message import Message, read_message
from filterd.mail.picture_formats import picture_format
from filterd.mail.pictures import UnreadablePictureError, decode

_HTML = b"<style>.aside{display:none}</style><p>Bring the <b>ladder</b><p class=aside>unseen"
# The circled digit is only in Windows' Shift_JIS, which is what the label means in practice.
_JAPANESE = "①会議室"
# Each is two pixels square. They are not drawn here, as Pillow may read more than it can write.
_PICTURES = {
    "AVIF": (
        b"AAAAIGZ0eXBhdmlmAAAAAGF2aWZtaWYxbWlhZk1BMUIAAADrbWV0YQAAAAAAAAAhaGRscgAAAAAAAAAAcGljdAAA"
        b"AAAAAAAAAAAAAAAAAAAOcGl0bQAAAAAAAQAAAB5pbG9jAAAAAEQAAAEAAQAAAAEAAAETAAAAKQAAAChpaW5mAAAA"
        b"AAABAAAAGmluZmUCAAAAAAEAAGF2MDFDb2xvcgAAAABqaXBycAAAAEtpcGNvAAAAFGlzcGUAAAAAAAAAAgAAAAIA"
        b"AAAQcGl4aQAAAAADCAgIAAAADGF2MUOBAAwAAAAAE2NvbHJuY2x4AAEADQAGgAAAABdpcG1hAAAAAAAAAAEAAQQB"
        b"AoMEAAAAMW1kYXQSAAoIGAA2iAhoNCAyGxTHh4ZlAgggnlAAAABIWtlc1jFel4pZ6Vaz4A=="
    ),
    "BMP": (
        b"Qk1GAAAAAAAAADYAAAAoAAAAAgAAAAIAAAABABgAAAAAABAAAADEDgAAxA4AAAAAAAAAAAAAgIAAgIAAAACAgACA"
        b"gAAAAA=="
    ),
    "GIF": b"R0lGODdhAgACAIEAAACAgAAAAAAAAAAAACwAAAAAAgACAAAIBgABCAQQEAA7",
    "JPEG": (
        b"/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIs"
        b"IxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/2wBDAQkJCQwLDBgNDRgyIRwhMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIy"
        b"MjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjL/wAARCAACAAIDASIAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAA"
        b"AAb/xAAUEAEAAAAAAAAAAAAAAAAAAAAA/8QAFQEBAQAAAAAAAAAAAAAAAAAABQb/xAAUEQEAAAAAAAAAAAAAAAAA"
        b"AAAA/9oADAMBAAIRAxEAPwCZAKIZ/9k="
    ),
    "PNG": (
        b"iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAAFklEQVR4nGNkaGhgYGBgYmBgYGBgAAALqgEE5z0T"
        b"ngAAAABJRU5ErkJggg=="
    ),
    "TIFF": (
        b"SUkqABQAAACAABAICBQSBwWAgAAKAAABAwABAAAAAgAAAAEBAwABAAAAAgAAAAIBAwADAAAAkgAAAAMBAwABAAAA"
        b"BQAAAAYBAwABAAAAAgAAABEBBAABAAAACAAAABUBAwABAAAAAwAAABYBAwABAAAAAgAAABcBBAABAAAACwAAABwB"
        b"AwABAAAAAQAAAAAAAAAIAAgACAA="
    ),
    "WEBP": (
        b"UklGRjgAAABXRUJQVlA4ICwAAACQAQCdASoCAAIAAUAmJaACdLoAA5gA/vBTH+j64RZGX/7Gb/56P/z0f6hgAA=="
    ),
}
_TEAL, _LOSSY_ERROR = (0, 128, 128), 8


def check_reading(config: Config) -> Iterator[Finding]:
    """No setting bears on it."""
    faults = list(_faults(read_message(_sample())))
    for text, library in faults:
        advice = f"Install filterd again with its dependencies, or upgrade {_installed(library)}."
        yield Finding(Level.FAULT, "reading", text, advice)
    if not faults:
        text = f"HTML, legacy charsets and {len(_PICTURES)} picture formats are read"
        yield Finding(Level.OK, "reading", text)


def _sample() -> bytes:
    picture_head = b"image/%b\nContent-Transfer-Encoding: base64"
    parts = [
        (b"text/html; charset=utf-8", _HTML),
        (b"text/plain; charset=Shift_JIS", _JAPANESE.encode("cp932")),
        *((picture_head % name.lower().encode(), data) for name, data in _PICTURES.items()),
    ]
    body = b"".join(b"--part\nContent-Type: %b\n\n%b\n" % part for part in parts)
    return b"Content-Type: multipart/mixed; boundary=part\n\n%b--part--\n" % body


def _faults(message: Message) -> Iterator[tuple[str, str]]:
    """What went wrong, and the library that does that work."""
    if "Bring the ladder" not in message.body or message.hidden_text != "unseen":
        yield "HTML is not read as it is shown", "selectolax"
    if _JAPANESE not in message.body:
        yield "text in Shift_JIS is garbled", "webencodings"
    decoded = {picture_format(picture) for picture in message.pictures if _is_teal(picture)}
    if unread := [name for name in _PICTURES if name not in decoded]:
        yield f"pictures in {', '.join(unread)} are not read", "pillow"


def _is_teal(picture: bytes) -> bool:
    """Truncated pictures are allowed, so a decoder can fail without an error."""
    try:
        pixel = decode(picture, 2).image.tobytes()[:3]
    except UnreadablePictureError:
        return False
    return all(abs(got - wanted) <= _LOSSY_ERROR for got, wanted in zip(pixel, _TEAL, strict=True))


def _installed(library: str) -> str:
    try:
        return f"{library}, which is at {metadata.version(library)}"
    except metadata.PackageNotFoundError:
        return library
