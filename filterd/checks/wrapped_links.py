"""Links that a virus scanner or a redirector has wrapped, which are judged by where they lead."""

import re
from urllib.parse import unquote

_DEEPEST = 4  # a forwarded message gains a wrapper at each firm
_LONGEST = 4096
_GOOGLE = r"(?:www\.)?google\.(?:com?\.)?(?:com|[a-z]{2})"


def _parameter(names: str) -> str:
    return rf"\?(?:[^&#]*+&)*?(?:{names})=([^&#]*+)"


# Each is a host, a path, and one group. Proofpoint's second form has its own escapes.
_PROOFPOINT_2 = r"urldefense(?:\.proofpoint)?\.com/v2/url" + _parameter("u")
_WRAPPERS = (
    _PROOFPOINT_2,
    r"urldefense(?:\.proofpoint)?\.com/v1/url" + _parameter("u"),
    r"urldefense(?:\.proofpoint)?\.(?:com|us)/v3/__([^;]*)__;",
    r"[a-z0-9]++\.safelinks\.protection\.(?:outlook\.com|office365\.us)/[^?#]*+"
    + _parameter("url"),
    r"(?:protect-[a-z0-9]++\.mimecast|url\.[a-z0-9]++\.m\.mimecastprotect)\.com/s/[^?#]*+"
    + _parameter("domain"),
    _GOOGLE + "/url" + _parameter("q|url"),
    _GOOGLE + r"/amp/(?:s/)?([^?#]*+)",
    r"l[m]?\.(?:facebook\.com/l\.php|instagram\.com/)" + _parameter("u"),
    r"www\.youtube\.com/redirect" + _parameter("q"),
)
_WRAPPED = re.compile(f"https?://(?:{'|'.join(_WRAPPERS)})", re.IGNORECASE)
_ADDRESS = re.compile(r"(https?:/*+)?[\w-]++\.", re.IGNORECASE)


def unwrapped(url: str) -> str:
    for _ in range(_DEEPEST):
        if not (found := _WRAPPED.match(url, 0, _LONGEST)) or not found.lastindex:
            break
        inner = found[found.lastindex]
        inner = unquote(inner.replace("-", "%").replace("_", "/") if found[1] else inner)
        if not (address := _ADDRESS.match(inner)):
            break
        url = inner if address[1] else f"https://{inner}"
    return url
