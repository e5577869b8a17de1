"""The words and links of HTML that is too costly to lay out."""

import re
from html import unescape
from itertools import islice

from filterd.mail import limits
from filterd.mail.html.markup import RAW, TAG, inert
from filterd.mail.html.page import Link, tidy

# Whether the parser would be inside a style or a comment cannot be told here, so each ends early
# rather than late: a style at any tag, and a comment at an end tag that could have made it text.
_CODE = rb"<(?i:style|script)\b(?:[^<]++|<(?!/?[a-zA-Z]))*+"
_COMMENT = rb"<!(?=--)(?:[^<-]++|-(?!-!?>)|<(?!/(?i:%b)))*+(?:--!?>)?+" % b"|".join(RAW)
# A run of markup goes in one match, so that empty elements do not use up the matches.
_MARKUP = re.compile(rb"(?:(?:%b|%b|%b|<[!?][^<>]*+>)\s*+)++" % (_CODE, _COMMENT, TAG))
_HREF = re.compile(
    rb"""=(?<=(?i:href)=)\s*+["']?+((?<=["'])[^ "'<>]{1,2000}+|[^\s"'<>]{1,2000}+)"""
)
_BASE = re.compile(rb"<(?i:base)[\s/][^<>]*+")
_PICTURE = re.compile(rb"""data:image/[^"'()<>]{100,}+""")
_ENDLESS_NUMBER = re.compile(r"&#\d{100,}+")
_MOST_RUNS = 200_000
_MOST_TARGETS = 50_000


def stripped_text(source: bytes) -> str:
    text = _MARKUP.sub(b" ", source, _MOST_RUNS)
    if b"&" not in text:
        return tidy(text.decode(errors="replace"))
    # The parser resolves entities many times faster than html.unescape.
    from selectolax.lexbor import LexborHTMLParser

    return tidy(LexborHTMLParser(inert(text)).text())


def stripped_links(source: bytes) -> list[Link]:
    targets = dict.fromkeys(found[1] for found in islice(_HREF.finditer(source), _MOST_TARGETS))
    urls = (target.decode(errors="replace") for target in targets)
    return [
        Link(unescape(_ENDLESS_NUMBER.sub("", url)) if number < limits.LINKS else url, "")
        for number, url in enumerate(urls)
    ]


def stripped_base(source: bytes) -> str:
    tags = (tag[0] for tag in islice(_BASE.finditer(source), limits.LINKS))
    return next((link.url for tag in tags for link in stripped_links(tag)), "")


def stripped_pictures(source: bytes) -> list[str]:
    pictures = islice(_PICTURE.finditer(source), _MOST_TARGETS)
    return [picture[0].decode(errors="replace") for picture in pictures]
