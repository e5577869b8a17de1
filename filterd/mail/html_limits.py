"""Bounding HTML before it is parsed. The standard's algorithm is quadratic in a few places."""

import re

from filterd.mail import limits

_FORMATTING_TAG = re.compile(
    rb"<(/?)(?:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])", re.IGNORECASE
)
_ROOT_TAG = re.compile(rb"<(?:html|body)(?=[\s/>])", re.IGNORECASE)
_ATTRIBUTE = rb"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?+"""
_CROWDED_TAG = re.compile(
    rb"</?[A-Za-z][^\s/><]*+(?:%b){%d}" % (_ATTRIBUTE, limits.HTML_ATTRIBUTES)
)
_MOST_REOPENED_ELEMENTS = 500_000
_MOST_ROOT_TAGS = 20
_HARMLESS_BYTES = 128 * 1024  # too few for attributes to hurt


def within_limits(source: bytes, most_tags: int) -> tuple[bytes, int, bool]:
    """The source to parse, its number of tags, and whether its end was cut off."""
    size, tags = len(source), source.count(b"<")
    if tags > most_tags:
        source, tags = b"<".join(source.split(b"<", most_tags + 1)[:-1]), most_tags
    # Each attribute is compared with all before it, and those of every <body> are pooled.
    if len(source) > _HARMLESS_BYTES and (crowded := _CROWDED_TAG.search(source)):
        source = source[: crowded.start()]
    cut_short = len(source) < size
    if len(source) > _HARMLESS_BYTES and len(_ROOT_TAG.findall(source)) > _MOST_ROOT_TAGS:
        source = _ROOT_TAG.sub(b"<div", source)
    # Each unclosed formatting tag is reopened in every block. A span is not.
    if tags * tags >= 4 * _MOST_REOPENED_ELEMENTS:
        spans, formatting = _FORMATTING_TAG.subn(rb"<\1span", source)
        if formatting * tags > 2 * _MOST_REOPENED_ELEMENTS:
            source = spans
    return source, tags, cut_short
