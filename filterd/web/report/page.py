"""Putting the page together.

Text from mail enters it only as JSON, and the scripts show it only as text nodes. Should either
slip, the Content-Security-Policy still lets nothing load, and nothing run but our own script.
"""

import base64
import hashlib
import json
from collections.abc import Iterable
from typing import IO

from filterd.web.assets import joined

_SCRIPTS = (
    "elements.js chart.js data.js coverage.js threshold.js charts.js messages.js list.js "
    "navigation.js overview.js"
).split()
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def embedded_json(value: object) -> bytes:
    """With no "<", nothing in it can end its script element."""
    return _ENCODER.encode(value).replace("<", "\\u003c").encode(errors="replace")


def write_page(file: IO[bytes], summary: object, rows: Iterable[bytes]) -> None:
    style, script = joined("report", "base.css", "style.css"), joined("report", *_SCRIPTS)
    policy = (
        b"default-src 'none'; style-src %b; script-src %b; base-uri 'none'; form-action 'none'; "
        b"require-trusted-types-for 'script'; trusted-types 'none'"
    ) % (_hash_source(style), _hash_source(script))
    page = joined("report", "page.html")
    for name, content in ((b"policy", policy), (b"style", style), (b"script", script)):
        page = page.replace(b"{{%b}}" % name, content)
    before, after = page.split(b"{{data}}")
    file.write(b'%b{"summary":%b,"rows":[' % (before, embedded_json(summary)))
    file.writelines((b",\n" if number else b"\n") + row for number, row in enumerate(rows))
    file.write(b"]}" + after)


def _hash_source(content: bytes) -> bytes:
    return b"'sha256-%b'" % base64.b64encode(hashlib.sha256(content).digest())
