"""SVG, which browsers open as a page with text and links."""

from collections.abc import Iterable

from filterd.mail.attachments.document import Document, File, Room
from filterd.mail.attachments.markup import XmlText, conceals
from filterd.mail.attachments.text import pictures_in
from filterd.mail.html import Link

_DRAWN = frozenset({"text", "tspan", "textPath", "a"})
_DRAWN_IF_USED = frozenset({"defs", "symbol", "clipPath", "mask", "pattern", "marker"})


def read_svg(file: File, document: Document, room: Room) -> Iterable[File]:
    drawing = _Drawing(document, room)
    drawing.read(file.content.lstrip())
    document.pictures += pictures_in(drawing.data_uris)
    return ()


class _Drawing(XmlText):
    blocks = frozenset({"text", "p", "div", "br", "li", "td", "h1", "h2", "h3"})
    skipped = frozenset({"script", "style", "title", "desc", "metadata"})

    def __init__(self, document: Document, room: Room) -> None:
        super().__init__(document, room)
        self.data_uris: list[str] = []
        self._has_html = False

    def opened(self, name: str, attributes: dict[str, str]) -> None:
        self._has_html |= name == "foreignObject"
        if name == "tspan" and not attributes.keys().isdisjoint(("x", "y", "dy")):
            self.text.add(" ")
        declared = (entry.partition(":") for entry in attributes.get("style", "").split(";", 50))
        style = attributes | {key.strip(): value for key, _, value in declared}
        if name in _DRAWN_IF_USED or any(conceals(*entry) for entry in style.items()):
            self.doubt(len(self.open))
        target = (attributes.get("href") or attributes.get("action") or "").strip()
        if target.startswith("data:"):
            self.data_uris.append(target)
        elif target and name in ("a", "form"):
            self.document.links.append(Link(target, ""))

    def characters(self, text: str) -> None:
        if self.open[-1] in _DRAWN:
            super().characters(text)
        elif self._has_html:
            self.text.add(text, self.doubtful_from is not None or self.open[-1] in ("svg", "g"))
