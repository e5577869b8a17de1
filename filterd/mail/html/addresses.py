"""Where a browser would take an address that is written in a page."""

import re
from urllib.parse import unquote_to_bytes, urljoin

from filterd.mail import limits, mime

_USUAL = re.compile(r"https?://[^/\\\0- ]")
_EDGES = "".join(map(chr, range(33)))
_DROPPED = str.maketrans("", "", "\t\n\r")
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*+:")
_WEB_SCHEME = re.compile(r"(https?:)/*+", re.IGNORECASE)
_BEFORE_QUERY = re.compile(r"[^?#]*+")


def is_usual(url: str) -> bool:
    """A quick proof, for most addresses, that they are resolved already."""
    return _USUAL.match(url) is not None and url.isprintable() and "\\" not in url


def resolved(url: str, base: str = "") -> str:
    """By the URL standard, as far as it bears on which host is reached."""
    url = url.strip(_EDGES).translate(_DROPPED)
    scheme = _SCHEME.match(url)
    if scheme and not _WEB_SCHEME.match(url):
        return url
    url = _BEFORE_QUERY.sub(lambda path: path[0].replace("\\", "/"), url, 1)
    if not (outer := _WEB_SCHEME.match(base)):
        return _with_two_slashes(url)
    if scheme and scheme[0].lower() != outer[1].lower():
        return _with_two_slashes(url)
    if (relative := url[scheme.end() if scheme else 0 :]).startswith("//"):
        return _with_two_slashes(outer[1] + relative)
    try:
        return urljoin(base, relative)[: limits.FIELD_BYTES]
    except ValueError:  # brackets that hold no address
        return base


def _with_two_slashes(url: str) -> str:
    return f"{web[1]}//{url[web.end() :]}" if (web := _WEB_SCHEME.match(url)) else url


def content_of(data_uri: str) -> bytes:
    kind, _, payload = data_uri.partition(",")
    data = unquote_to_bytes(payload)
    return mime.decode_base64(data) if "base64" in kind.lower() else data
