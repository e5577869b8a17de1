"""Word's .docx (ECMA-376) and OpenDocument files, which are XML in a zip file."""

import heapq
import posixpath
from collections.abc import Callable, Iterator

from filterd.mail import limits
from filterd.mail.attachments.document import PICTURES, Document, File, Room, Unread, UnreadError
from filterd.mail.attachments.markup import XmlText, conceals
from filterd.mail.html import Link
from filterd.mail.urls import find_urls

Unpack = Callable[[str], bytes]

_PICTURE_NAMES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".tif", ".tiff")
_MANIFEST = "META-INF/manifest.xml"


def is_package(sizes: dict[str, int]) -> bool:
    return "_rels/.rels" in sizes or _is_open_document(sizes)


def _is_open_document(sizes: dict[str, int]) -> bool:
    return "content.xml" in sizes and ("mimetype" in sizes or _MANIFEST in sizes)


def read_package(
    sizes: dict[str, int], unpack: Unpack, document: Document, room: Room
) -> Iterator[File]:
    if "_rels/.rels" in sizes:
        yield from _read_word(sizes, unpack, document, room)
    else:
        document.kind = "OpenDocument"
        if _MANIFEST in sizes and b"encryption-data" in unpack(_MANIFEST):
            raise UnreadError(Unread.ENCRYPTED)
        _OpenDocumentText(document, room).read(unpack("content.xml"))
    pictures = (
        name
        for name in sizes
        if name.lower().endswith(_PICTURE_NAMES) and "thumbnail" not in name.lower()
    )
    for name in heapq.nlargest(PICTURES, pictures, key=sizes.__getitem__):
        yield File(name, unpack(name))


def _read_word(
    sizes: dict[str, int], unpack: Unpack, document: Document, room: Room
) -> Iterator[File]:
    def related(part: str) -> list[tuple[str, str]]:
        """The type and target of each of a part's relationships."""
        folder, name = posixpath.split(part)
        relationships = _Relationships(Document("", ""), room)
        if (listing := posixpath.join(folder, "_rels", f"{name}.rels")) in sizes:
            relationships.read(unpack(listing))
        return relationships.found

    document.kind = "Office document"
    main = dict(related(""))["officeDocument"].lstrip("/")
    relationships = related(main)
    if any(kind in ("worksheet", "slide") for kind, _ in relationships):
        raise UnreadError(Unread.UNKNOWN_KIND)
    document.kind = "Word"
    for kind, target in relationships:
        if kind == "hyperlink":
            document.links.append(Link(target, ""))
        elif kind == "aFChunk":  # a file that Word shows as part of the text
            path = posixpath.join(posixpath.dirname(main), target).lstrip("/")
            yield File(path, unpack(path))
    _WordText(document, room).read(unpack(main))


class _Relationships(XmlText):
    def __init__(self, document: Document, room: Room) -> None:
        super().__init__(document, room)
        self.found: list[tuple[str, str]] = []

    def opened(self, name: str, attributes: dict[str, str]) -> None:
        if "Type" in attributes and "Target" in attributes:
            self.found.append((attributes["Type"].rpartition("/")[2], attributes["Target"]))


class _WordText(XmlText):
    blocks = frozenset({"p"})
    spaces = frozenset({"tab", "br", "cr"})
    skipped = frozenset({"Fallback"})  # a second copy, for older programs

    def opened(self, name: str, attributes: dict[str, str]) -> None:
        if name == "fldSimple":
            self._add_links(attributes.get("instr", ""))
        elif self.open[-3:-1] == ["r", "rPr"]:
            value = attributes.get("val", "")
            is_tiny = name == "sz" and len(value) == 1 and value < "8"  # in half points
            if name == "vanish" or is_tiny or conceals(name, value):
                self.doubt(len(self.open) - 2)

    def characters(self, text: str) -> None:
        if self.open[-1] == "t":
            super().characters(text)
        elif self.open[-1] == "instrText":
            self._add_links(text)

    def _add_links(self, field_code: str) -> None:
        self.document.links += (Link(url, "") for url in find_urls(field_code, limits.LINKS))


class _OpenDocumentText(XmlText):
    blocks = frozenset({"p", "h"})
    spaces = frozenset({"s", "tab", "line-break"})
    skipped = frozenset({"tracked-changes", "annotation", "scripts", "binary-data", "desc"})

    def __init__(self, document: Document, room: Room) -> None:
        super().__init__(document, room)
        self._style = ""
        self._concealing_styles: set[str] = set()

    def opened(self, name: str, attributes: dict[str, str]) -> None:
        is_concealing = any(conceals(*entry) for entry in attributes.items())
        if name == "style":
            self._style = attributes.get("name", "")
        elif name == "text-properties" and is_concealing:
            self._concealing_styles.add(self._style)
        elif is_concealing or attributes.get("style-name") in self._concealing_styles:
            self.doubt(len(self.open))
        if name == "a" and "href" in attributes:
            self.document.links.append(Link(attributes["href"], ""))
