"""Filling in the templates. Every value is escaped, and loses what could reorder or hide text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from filterd.display import printable
from filterd.mail.field_values import parse_mailbox
from filterd.times import local_time
from filterd.verdict import shown


def _as_text(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return "" if value is None else value


_ENVIRONMENT = Environment(
    loader=PackageLoader("filterd.web.console"),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {
    "time": local_time,
    "points": lambda points: shown(points).replace("-", "−"),
    "signed": lambda points: f"{points:+.1f}".replace("-", "−"),
    "number": "{:,}".format,
    "address": lambda author: parse_mailbox(author[-2000:].encode(errors="replace"))[1],
}


def render(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(f"{template}.html").render(values)
