"""A text as each kind of attachment, built as plainly as its format allows."""

import io
import struct
import textwrap
import zipfile
import zlib
from collections.abc import Callable, Sequence
from email.message import EmailMessage
from xml.sax.saxutils import escape, quoteattr

_LINES_OF_A_PAGE = 55
_WRAPPER = textwrap.TextWrapper(90, break_long_words=False, break_on_hyphens=False)
_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def pdf(text: str, links: Sequence[str] = ()) -> bytes:
    """Its font has only the characters of Windows-1252."""
    lines = [piece for line in text.splitlines() for piece in _WRAPPER.wrap(line)]
    starts = range(0, len(lines) or 1, _LINES_OF_A_PAGE)
    return pdf_of([pdf_lines(lines[at : at + _LINES_OF_A_PAGE]) for at in starts], links)


def pdf_lines(lines: Sequence[str], top: int = 800) -> bytes:
    shown = (b"<%b> Tj T*" % line.encode("cp1252", "replace").hex().encode() for line in lines)
    return b"BT /F 10 Tf 13 TL 40 %d Td %b ET\n" % (top, b" ".join(shown))


def pdf_of(
    pages: Sequence[bytes],
    links: Sequence[str] = (),
    trailer: bytes = b"",
    resources: bytes = b"",
    annotation: bytes = b"",
) -> bytes:
    """From each page's drawing commands, which are objects 5, 7, 9 and so on."""
    annotations = annotation + b"".join(
        b"<</Subtype/Link/Rect[0 0 99 99]/A<</S/URI/URI<%b>>>>>" % url.encode().hex().encode()
        for url in links
    )
    kids = b" ".join(b"%d 0 R" % (4 + 2 * number) for number in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%b]/Count %d>>" % (kids, len(pages)),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for number, page in enumerate(map(zlib.compress, pages)):
        objects += (
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>%b>>"
            b"/Contents %d 0 R/Annots[%b]>>"
            % (resources, 5 + 2 * number, b"" if number else annotations),
            b"<</Filter/FlateDecode/Length %d>>stream\n%b\nendstream" % (len(page), page),
        )
    file, table = bytearray(b"%PDF-1.4\n"), b"0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    size = len(objects) + 1
    end = b"xref\n0 %d\n%btrailer<</Size %d/Root 1 0 R%b>>\n" % (size, table, size, trailer)
    return bytes(file) + end + b"startxref\n%d\n%%%%EOF\n" % len(file)


def zipped(files: dict[str, str | bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return saved.getvalue()


def _lines_in(form: str, text: str) -> str:
    return "".join(form.format(escape(line)) for line in text.splitlines())


def docx(text: str, links: Sequence[str] = (), first: str = "", **parts: str) -> bytes:
    """`first` is markup that goes before the text. `parts` are named by their relationships."""

    def related(targets: Sequence[tuple[str, str]]) -> str:
        rows = (
            f'<Relationship Id="r{n}" Type="{_RELATIONSHIPS}/{kind}" Target={quoteattr(target)}/>'
            for n, (kind, target) in enumerate(targets)
        )
        return f"<Relationships>{''.join(rows)}</Relationships>"

    targets = [("hyperlink", url) for url in links] + [(kind, f"{kind}.xml") for kind in parts]
    body = first + _lines_in("<w:p><w:r><w:t>{}</w:t></w:r></w:p>", text)
    return zipped(
        {
            "[Content_Types].xml": "<Types/>",
            "_rels/.rels": related([("officeDocument", "word/document.xml")]),
            "word/_rels/document.xml.rels": related(targets),
            **{f"word/{kind}.xml": content for kind, content in parts.items()},
            "word/document.xml": f'<w:document xmlns:w="w"><w:body>{body}</w:body></w:document>',
        }
    )


def odt(text: str, links: Sequence[str] = (), first: str = "") -> bytes:
    body = first + _lines_in("<text:p>{}</text:p>", text)
    body += "".join(f"<text:a xlink:href={quoteattr(url)}/>" for url in links)
    content = f"<office:document-content>{body}</office:document-content>"
    return zipped({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content})


def svg(text: str, links: Sequence[str] = (), first: str = "") -> bytes:
    body = first + _lines_in("<text>{}</text>", text)
    body += "".join(f"<a href={quoteattr(url)}/>" for url in links)
    return f'<svg xmlns="http://www.w3.org/2000/svg">{body}</svg>'.encode()


def web_page(text: str, links: Sequence[str] = ()) -> bytes:
    body = _lines_in("<p>{}</p>", text) + "".join(f"<a href={quoteattr(it)}>*</a>" for it in links)
    return f'<html><meta charset="utf-8"><body>{body}</body></html>'.encode()


def rtf(text: str) -> bytes:
    spelt = (it if it.isascii() and it not in "\\{}" else f"\\u{ord(it)}?" for it in text)
    body = "".join(spelt).replace("\n", "\\par ")
    return rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}}%b}" % body.encode()


def invitation(text: str) -> bytes:
    for plain, escaped in (("\\", "\\\\"), (",", "\\,"), (";", "\\;"), ("\n", "\\n")):
        text = text.replace(plain, escaped)
    folded = "\r\n ".join(text[at : at + 60] for at in range(0, len(text), 60))
    event = f"BEGIN:VEVENT\r\nDESCRIPTION:{folded}\r\nEND:VEVENT"
    return f"BEGIN:VCALENDAR\r\nVERSION:2.0\r\n{event}\r\nEND:VCALENDAR\r\n".encode()


def eml(text: str) -> bytes:
    message = EmailMessage()
    message["From"] = "someone@example.net"
    message.set_content(text)
    return bytes(message)


def tnef_of(attributes: Sequence[tuple[int, bytes]]) -> bytes:
    return b"\x78\x9f\x3e\x22\1\0" + b"".join(
        struct.pack("<BII", 1, key, len(value)) + value + struct.pack("<H", sum(value) % 65536)
        for key, value in attributes
    )


def winmail(text: str) -> bytes:
    return tnef_of([(0x69007, struct.pack("<II", 65001, 0)), (0x2800C, text.encode() + b"\0")])


BUILDERS: dict[str, Callable[[str], bytes]] = {
    "document.pdf": pdf,
    "document.docx": docx,
    "document.odt": odt,
    "document.rtf": rtf,
    "document.txt": str.encode,
    "document.html": web_page,
    "document.svg": svg,
    "invite.ics": invitation,
    "message.eml": eml,
    "winmail.dat": winmail,
}
