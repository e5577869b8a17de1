"""The head of a spamd request: a line such as `CHECK SPAMC/1.5`, headers, and a blank line."""

import re
from dataclasses import dataclass
from typing import Self

from filterd.frontends.stream_server import ProtocolError
from filterd.learning.lessons import Label

HEAD_BYTES = 16 * 1024

_METHODS_WITH_MESSAGE = "CHECK SYMBOLS REPORT REPORT_IFSPAM HEADERS PROCESS TELL".split()
_METHODS_ALONE = ("PING", "SKIP")
_FIRST_LINE = re.compile(rb"([A-Z_]+) SPAMC/(\d{1,3})\.(\d{1,3})\r?\n")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_HEADER = re.compile(r"([!-9;-~]+):(.*)")
_LENGTH = re.compile(r"[0-9]{1,15}")


@dataclass(frozen=True)
class Request:
    method: str
    version: tuple[int, int]
    length: int | None = None  # without one, the message runs until the client stops sending
    is_compressed: bool = False
    learn_as: Label | None = None
    forget: bool = False
    user: str | None = None  # a system account, such as Exim's "nobody", names no mailbox

    @classmethod
    def parse(cls, data: bytes) -> tuple[Self, bytes] | None:
        """The request that `data` opens with and what follows it, or None if more must come."""
        window = data[:HEAD_BYTES]
        if b"\n" in window:
            first = _FIRST_LINE.match(window)
            if not first:
                raise ProtocolError("not the spamd protocol")
            method, version = first[1].decode(), (int(first[2]), int(first[3]))
            if method in _METHODS_ALONE:  # before version 1.5, no blank line follows these
                return cls(method, version), b""
            if method not in _METHODS_WITH_MESSAGE:
                raise ProtocolError("an unknown command")
            if end := _END_OF_HEAD.search(window):
                headers = _headers(window[first.end() : end.start() + 1].decode(errors="replace"))
                return cls._with_headers(method, version, headers), data[end.end() :]
        if len(window) == HEAD_BYTES:
            raise ProtocolError(f"the request's headers have over {HEAD_BYTES} bytes")
        return None

    @classmethod
    def _with_headers(cls, method: str, version: tuple[int, int], headers: dict[str, str]) -> Self:
        length, compression = headers.get("content-length"), headers.get("compress")
        if length is not None and not _LENGTH.fullmatch(length):
            raise ProtocolError("Content-length is not a number")
        if compression not in (None, "zlib"):
            raise ProtocolError("Compress is not zlib")
        lesson = _lesson(headers) if method == "TELL" else (None, False)
        user = headers["user"].lstrip("/") if "@" in headers.get("user", "") else None
        return cls(
            method, version, int(length) if length else None, bool(compression), *lesson, user
        )


def _headers(text: str) -> dict[str, str]:
    """Names and values in lower case."""
    headers = {}
    for line in text.lower().split("\n")[:-1]:
        if not (header := _HEADER.fullmatch(line)):
            raise ProtocolError("a request header is not a name and a value")
        headers[header[1]] = header[2].strip()
    return headers


def _lesson(headers: dict[str, str]) -> tuple[Label | None, bool]:
    """What to learn it as, and whether to forget. There is no "remote" database to tell."""
    learn, forget = ("local" in headers.get(name, "") for name in ("set", "remove"))
    if not learn:
        return None, forget
    if forget:
        raise ProtocolError("TELL cannot both set and remove")
    match headers.get("message-class"):
        case "spam":
            return "spam", False
        case "ham":
            return "ham", False
    raise ProtocolError("Message-class is neither spam nor ham")
