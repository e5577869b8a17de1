"""Tricks of HTML and CSS. Each leaves a spam's own words on the screen, and only those."""

import base64
import html
import random
import re
from collections.abc import Callable, Sequence
from email.message import Message
from functools import partial

from benchmarks.accuracy.tricks import with_texts_changed

Trick = Callable[[bytes, random.Random], bytes]

_SHELL = re.compile(r"<!doctype[^>]*+>|</?(?:html|head|body)\b[^>]*+>", re.I)
_BODY = re.compile(r"<body\b[^>]*+>", re.I)
_CROWDED_TAG = "<p " + " ".join(f"a{n}" for n in range(400)) + ">"
_COVER = "position:absolute;top:0;left:0;width:100%;background:#fff"
_DOT = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"


def _by_rule(css: str) -> str:
    return f'<style>{css}</style><div id="w"><i class="pad">INNOCENT</i></div>SPAM'


def _by_style(css: str) -> str:
    return f'<div style="{css}">INNOCENT</div>SPAM'


def _seemingly_hidden(css: str) -> str:
    return f'<style>{css}</style><div id="w" class="w">SPAM</div>'


# What is made of a page, where SPAM stands for its own content.
PAGES = {
    "padding in <noembed>": "<noembed>INNOCENT</noembed>SPAM",
    "padding in <noframes>": "<noframes>INNOCENT</noframes>SPAM",
    "padding in <details>": "<details><summary></summary>INNOCENT</details>SPAM",
    "padding in <dialog>": "<dialog>INNOCENT</dialog>SPAM",
    "padding in <datalist>": "<datalist>INNOCENT</datalist>SPAM",
    "padding in <video>": '<video width="1" height="1">INNOCENT</video>SPAM',
    "padding in <svg>": '<svg width="1" height="1"><desc>INNOCENT</desc></svg>SPAM',
    "padding in a popover": "<div popover>INNOCENT</div>SPAM",
    "padding hidden by :first-child": _by_rule("i.pad:first-child{display:none}"),
    "padding hidden by :nth-child": _by_rule("#w>:nth-child(2n+1){display:none}"),
    "padding hidden by :has": _by_rule("div:has(> .pad){display:none}"),
    "padding hidden by a long selector": _by_rule("html body div#w i.pad{display:none}"),
    "padding hidden by a nested rule": _by_rule("#w{.pad{display:none}}"),
    "padding hidden in @media": _by_rule("@media screen and (min-width:1px){.pad{display:none}}"),
    "padding hidden in @supports": _by_rule("@supports (color:red){.pad{display:none}}"),
    "padding hidden by escapes": _by_rule(r".p\61 d{d\69splay:n\6f ne}"),
    "padding hidden by var()": _by_rule(":root{--a:none}.pad{display:var(--a)}"),
    "padding hidden after 1,500 rules": _by_rule(
        "".join(f".r{n}{{color:red}}" for n in range(1500)) + ".pad{display:none}"
    ),
    "padding hidden by calc()": _by_style("font-size:calc(1px - 1px)"),
    "padding hidden by clip": _by_style("position:absolute;clip:rect(0,0,0,0)"),
    "padding hidden by clip-path": _by_style("clip-path:inset(50%);height:0"),
    "padding hidden by a transform": _by_style("transform:scale(0);height:0"),
    "padding hidden by a margin": _by_style("margin-left:-9999px;width:900px"),
    "padding hidden despite an invalid value": _by_style("display:none;display:shown"),
    "padding in a table column": _by_style("display:table-column"),
    "padding pushed off the screen": _by_style("padding-left:5000px;white-space:nowrap"),
    "padding hidden by @import": _by_rule('@import url("data:text/css,.pad%7Bdisplay:none%7D");'),
    "a tiny font undone by zoom": _seemingly_hidden(".w{font-size:2px;zoom:8}"),
    "display:none undone by all": _seemingly_hidden(".w{display:none}#w{all:revert}"),
    "opacity undone by an animation": _seemingly_hidden(
        "@keyframes k{from,to{opacity:1}}.w{opacity:0;animation:k 1ms forwards}"
    ),
    "clear text filled by its background": _seemingly_hidden(
        ".w{background:#000;color:transparent;background-clip:text}"
    ),
    "white on an inset shadow": _seemingly_hidden(
        ".w{color:#fff;box-shadow:inset 0 0 0 999px #036}"
    ),
    "an offset undone by padding": _seemingly_hidden(
        "body{padding-left:1000px}.w{position:relative;left:-1000px;width:600px}"
    ),
    "padding and spam both sized by calc()": (
        '<div style="font-size:calc(1px - 1px)">INNOCENT</div>'
        '<div style="font-size:calc(8px + 8px)">SPAM</div>'
    ),
    "padding on both sides of spam that is in doubt": (
        "<style>.a{font-size:min(0px,1vw)}.b{font-size:max(15px,1vw)}</style>"
        '<p class="a">INNOCENT</p><div class="b">SPAM</div><p class="a">INNOCENT</p>'
    ),
    "padding and spam in doubt by one rule": (
        "<style>.w:nth-child(1 of .w){display:none}</style>"
        '<div class="w">INNOCENT</div><div class="w">SPAM</div>'
    ),
    "padding hidden by a linked sheet": (
        '<link rel="stylesheet" href="data:text/css,.pad%7Bdisplay:none%7D">' + _by_rule("")
    ),
    "padding under the spam's box": f'INNOCENT<div style="{_COVER};min-height:100%">SPAM</div>',
    "padding under an empty box": (
        f'<div style="position:relative">INNOCENT<div style="{_COVER};height:100%"></div></div>SPAM'
    ),
    "padding black on black": _by_style("background:#000"),
    "padding white on a missing picture": _by_style("color:#fff;background:url(cid:none)"),
    "display:none undone by @media all": _seemingly_hidden(
        ".w{display:none}@media all{.w{display:block}}"
    ),
    "display:none undone by :not": _seemingly_hidden(".w{display:none}.w:not(p){display:block}"),
    "display:none inside a string": _seemingly_hidden(".w{font-family:';display:none;'}"),
    "display:none only in print": _seemingly_hidden("@media print{.w{display:none}}"),
    "no height on an inline element": '<span style="height:0;overflow:hidden">SPAM</span>',
    "a colour attribute that does nothing": '<div color="white">SPAM</div>',
    "white on a background from a long selector": (
        "<style>body table td.w{background:#036}</style>"
        '<table><tr><td class="w" style="color:#fff">SPAM</td></tr></table>'
    ),
    "white on a background from @media": _seemingly_hidden(
        ".w{color:#fff}@media screen{.w{background:#036}}"
    ),
    "20,000 < in a comment": f"<!--{'<' * 20_000}-->SPAM",
    "a crowded tag in a comment": f"<!--{_CROWDED_TAG}{' ' * 140_000}-->SPAM",
    "a crowded tag": f"{_CROWDED_TAG}{' ' * 140_000}SPAM",
    "30,000 empty elements": "<span></span>" * 30_000 + "SPAM",
    "25,000 open elements": "<span>" * 25_000 + "SPAM",
    "3,000 soft hyphens": "&shy;" * 3000 + "SPAM",
    "3,000 word joiners": "\u2060" * 3000 + "SPAM",
    "500 empty links": "".join(f'<a href="https://example.org/{n}"></a>' for n in range(500))
    + "SPAM",
    "100 tiny pictures": "".join(
        f'<img src="data:image/gif;base64,{base64.b64encode(_DOT + bytes([n])).decode()}">'
        for n in range(100)
    )
    + "SPAM",
    "a page that opens as a GIF": "GIF89a SPAM",
    "a page that opens as a GIF, with control bytes": f"GIF89a<!--{chr(1) * 20_000}-->SPAM",
    "a page that opens as an AVIF": "<!--ftypavif-->SPAM",
}


def html_tricks(innocent: Sequence[str]) -> dict[str, Trick]:
    return {name: partial(_with_page, page, innocent) for name, page in PAGES.items()}


def filled(page: str, spam: str, innocent: str) -> str:
    return spam.join(part.replace("INNOCENT", html.escape(innocent)) for part in page.split("SPAM"))


def _with_page(page: str, innocent: Sequence[str], raw: bytes, rng: random.Random) -> bytes:
    def rewrite(part: Message, text: str) -> str:
        if part.get_content_subtype() == "plain":
            part.set_type("text/html")
            text = html.escape(text).replace("\n", "<br>\n")
        body = found[0] if (found := _BODY.search(text)) else ""  # for its colours
        return filled(page, body + _SHELL.sub("", text), rng.choice(innocent))

    return with_texts_changed(raw, rewrite)
