"""What is read from each kind of attachment."""

import io
import struct
import zipfile
from unittest.mock import Mock

import compressed_rtf
import pytest
import zxingcpp
from PIL import Image

from benchmarks import documents as make
from filterd.mail.attachments import text as text_reader
from filterd.mail.attachments.document import Unread
from filterd.mail.html import layout
from filterd.mail.limits import Depth
from filterd.mail.message import read_message
from tests.support.mail import HAM_TEXT, SPAM_TEXT, message, picture_bytes
from tests.support.outlook import compound_file, msg_file

URL = "https://example.net/pay?a=1&b=2"


def read(*contents, name="file"):
    return read_message(message(attach=[(name, content) for content in contents]))


def text_of(read_mail):
    return " ".join(word for document in read_mail.documents for word in document.text.split())


def qr_code():
    code = zxingcpp.create_barcode(URL, zxingcpp.BarcodeFormat.QRCode)
    drawn = zxingcpp.write_barcode_to_image(code)
    return Image.frombytes("L", drawn.shape[::-1], bytes(memoryview(drawn)))


@pytest.mark.parametrize("build", [*make.BUILDERS.values(), lambda text: msg_file(body=text)])
def test_each_kind_is_known_by_its_content_and_leaves_the_body_alone(build):
    text = "Grüße, 5 € & {more}; a <b> c\\d\nSecond line"
    mail = read(build(text), name="photo.jpg")
    assert text_of(mail) == " ".join(text.split())
    assert (mail.body, {document.unread for document in mail.documents}) == (HAM_TEXT, {None})


@pytest.mark.parametrize("build", [make.pdf, make.docx, make.odt, make.svg, make.web_page])
def test_links_are_read(build):
    assert [link.url for link in read(build("Pay", [URL])).documents[0].links] == [URL]


def test_rtf_has_its_code_page_and_links():
    source = rb'{\rtf1\ansicpg1251 \'e4\'e0 {\field{\*\fldinst HYPERLINK "%b"}{\fldrslt here}}}'
    (document,) = read(source % URL.encode()).documents
    assert (document.text, document.links[0].url) == ("да here", URL)


def test_a_qr_code_is_read_from_a_page_and_from_a_word_file():
    code = qr_code()
    squares = b"".join(
        b"%d %d 2 2 re f\n" % (100 + 2 * x, 400 - 2 * y)
        for x in range(code.width)
        for y in range(code.height)
        if not code.getpixel((x, y))
    )
    with zipfile.ZipFile(word := io.BytesIO(make.docx(HAM_TEXT)), "a") as archive:
        archive.writestr("word/media/1.png", picture_bytes(code.resize((300, 300), 0)))
    documents = read(make.pdf_of([make.pdf_lines([HAM_TEXT]) + squares]), word.getvalue()).documents
    assert [(it.qr_links, it.pictures) for it in documents] == [([URL], [])] * 2


def test_a_scanned_page_is_a_picture():
    (document,) = read(picture_bytes(Image.new("RGB", (600, 800), "teal"), "PDF")).documents
    assert Image.open(io.BytesIO(*document.pictures)).size == (1050, 1400)


PADDING = f"{HAM_TEXT} " * 100
WORD_RUN = "<w:p><w:r><w:rPr>{}</w:rPr><w:t>" + PADDING + "</w:t></w:r></w:p>"
SHOWN = make.pdf_lines(["Send the fee"], 100)


@pytest.mark.parametrize(
    "content",
    [
        make.pdf_of([b"q 1 g %b Q %b" % (make.pdf_lines([HAM_TEXT] * 9), SHOWN)]),
        make.pdf_of([b"q 3 Tr %b Q %b" % (make.pdf_lines([HAM_TEXT] * 9), SHOWN)]),
        make.pdf_of([b"q .05 0 0 .05 0 700 cm %b Q %b" % (make.pdf_lines([HAM_TEXT] * 9), SHOWN)]),
        make.docx("Send the fee", first=WORD_RUN.format("<w:vanish/>")),
        make.docx("Send the fee", first=WORD_RUN.format('<w:color w:val="FFFFFF"/>')),
        make.odt("Send the fee", first=f'<text:p text:display="none">{PADDING}</text:p>'),
        make.svg("Send the fee", first=f'<g style="opacity:0"><text>{PADDING}</text></g>'),
        rb"{\rtf1 {\v %b}Send the fee}" % PADDING.encode(),
    ],
    ids=range(8),
)
def test_text_that_may_be_hidden_takes_no_room_from_the_rest(content):
    assert read(content).documents[0].sure_text == "Send the fee"


def test_winmail_gives_its_rtf_body_and_long_file_names():
    def listed(kind, key, value):
        return struct.pack("<IHHII", 1, kind, key, 1, len(value)) + value + bytes(-len(value) % 4)

    attributes = [
        (0x69003, listed(0x102, 0x1009, compressed_rtf.compress(make.rtf("The body")))),
        (0x69002, bytes(14)),
        (0x6800F, make.pdf("The file")),
        (0x69005, listed(0x1F, 0x3707, "long näme.pdf\0".encode("utf-16-le"))),
    ]
    mail = read(make.tnef_of(attributes))
    assert (text_of(mail), mail.attachments) == ("The file The body", ["file", "long näme.pdf"])


def test_names_are_found_behind_many_others_and_in_an_inner_archive():
    inner = make.zipped({"run.js": "x"})
    files = {f"{number}.txt": "" for number in range(3000)} | {"more.zip": inner}
    assert read(make.zipped(files)).attachments[-2:] == ["more.zip", "run.js"]


def test_the_parts_of_a_word_file_are_not_attachments():
    assert read(make.docx("Hello")).attachments == ["file"]


def encrypted_zip():
    content = bytearray(make.zipped({"run.exe": "x"}))
    content[content.index(b"PK\1\2") + 8] |= 1
    return bytes(content)


LOCK = b"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<%b>/U<%b>>>" % ((b"11" * 32,) * 2)
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (encrypted_zip(), Unread.ENCRYPTED),
        (make.pdf_of([b""], trailer=LOCK), Unread.ENCRYPTED),
        (compound_file({"EncryptedPackage": b"x"}), Unread.ENCRYPTED),
        (compound_file({"WordDocument": b"x"}), Unread.UNKNOWN_KIND),
        (make.pdf("Hello")[:40], Unread.DAMAGED),
        (make.docx("Hello")[:-30], Unread.DAMAGED),
        (make.winmail("Hello")[:-5], Unread.DAMAGED),
        (make.docx("Hello", first="<w:p/>" * 5_000_000), Unread.OVER_LIMIT),
        (make.docx("Hello", first=" " * 50_000_000), Unread.OVER_LIMIT),
        (
            f'<!DOCTYPE svg [<!ENTITY e0 "x">{ENTITIES}]><svg>&e12;</svg>'.encode(),
            Unread.OVER_LIMIT,
        ),
    ],
    ids=range(10),
)
def test_what_is_not_read_says_why_and_costs_no_other_part(content, why):
    mail = read(content, make.pdf(SPAM_TEXT))
    assert ({it.unread for it in mail.documents}, text_of(mail)) == ({why, None}, SPAM_TEXT)


def test_an_external_entity_is_not_loaded(tmp_path):
    (secret := tmp_path / "secret").write_text("secret")
    source = f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{secret}">]><svg><text>a&e;b</text></svg>'
    assert text_of(read(source.encode())) == "ab"


def test_empty_and_repeated_decoys_take_no_place():
    decoys = [b" "] * 300 + [HAM_TEXT.encode()] * 300 + [b"%d" % n for n in range(300)]
    mail = read(*decoys, make.pdf(SPAM_TEXT))
    assert (text_of(mail).endswith(SPAM_TEXT), mail.anomalies) == (True, [])


def test_too_many_documents_and_too_deep_nesting_are_anomalies():
    nested = b"x"
    for _ in range(9):
        nested = make.zipped({"a.zip": nested})
    many = read(*(f"{HAM_TEXT} {n}".encode() for n in range(300)))
    assert [mail.anomalies[0].test for mail in (many, read(nested))] == ["OVER_LIMIT"] * 2


def test_a_lesser_depth_opens_no_attachment():
    mail = read_message(message(attach=[("a", make.pdf(SPAM_TEXT))]), Depth.NO_ATTACHMENTS)
    assert [(it.text, it.unread) for it in mail.documents] == [("", Unread.TOO_COSTLY)]


def test_a_costly_pdf_leaves_the_other_attachments_their_reading():
    files = [("a", make.pdf(HAM_TEXT)), ("b", make.docx(SPAM_TEXT))]
    mail = read_message(message(attach=files), Depth.NO_PDFS)
    found = {it.name: (it.text, it.unread) for it in mail.documents}
    assert found == {"a": ("", Unread.TOO_COSTLY), "b": (SPAM_TEXT, None)}


def test_an_attached_page_is_laid_out_once(monkeypatch):
    monkeypatch.setattr(layout, "laid_out", spy := Mock(wraps=layout.laid_out))
    head = b"Content-Type: text/html; name=a.html\n\n"
    mail = read_message(head + b"<p>Send the fee")
    assert (mail.body, mail.documents[0].text, spy.call_count) == (FEE, FEE, 1)


def test_running_out_of_memory_is_not_taken_for_damage(monkeypatch):
    monkeypatch.setattr(text_reader, "tidy", lambda _: bytes(1 << 62))
    with pytest.raises(MemoryError):
        read(b"Hello")


FEE = "Send the fee"
LINES = make.pdf_lines([HAM_TEXT] * 9)
PARAGRAPH = f"<w:p><w:r><w:t>{FEE}</w:t></w:r></w:p>"
STYLES = (
    '<w:styles><w:style w:styleId="a"><w:rPr><w:vanish/></w:rPr></w:style>'
    '<w:style w:styleId="b"><w:basedOn w:val="a"/></w:style></w:styles>'
)
SOURCES = {f"src/{number}.py": "import os" for number in range(200)}
EMPTIES = {f"{number}": "" for number in range(20)}


def with_files(content, files):
    with zipfile.ZipFile(saved := io.BytesIO(content), "a") as archive:
        for name, inner in files.items():
            archive.writestr(name, inner)
    return saved.getvalue()


def annotated(annotation):
    """The second page's commands can be the annotation's appearance, as that page is cut off."""
    content = make.pdf_of([LINES, SHOWN], annotation=annotation)
    content = content.replace(b"7 0 obj\n<<", b"7 0 obj\n<</Subtype/Form/BBox[0 0 595 842]")
    return content.replace(b"/Count 2", b"/Count 1").replace(b" 6 0 R]", b"      ]")


UNCOLLECTED = {
    "empty files": lambda: make.zipped({"a.txt": FEE} | EMPTIES),
    "a collection": lambda: make.zipped({"a.pdf": make.pdf(FEE)} | SOURCES),
    "filler files": lambda: make.zipped({"a.txt": FEE} | {f"{n}.txt": "x" for n in range(300)}),
    "trailing space": lambda: make.zipped({"a.txt": FEE + " " * 9_000_000}),
    "a large PDF": lambda: make.zipped({"a.pdf": make.pdf(FEE) + b" " * 9_000_000}),
    "bzip2": lambda: make.zipped({"a.txt": FEE}, zipfile.ZIP_BZIP2),
    "LZMA": lambda: make.zipped({"a.txt": FEE}, zipfile.ZIP_LZMA),
    "blank pages": lambda: make.pdf_of([LINES, *[b""] * 60, SHOWN]),
    "a false package": lambda: with_files(make.odt(""), {"a.html": FEE}),
    "two packages": lambda: with_files(make.odt(FEE), {"_rels/.rels": "<a/>"}),
    "a false slide": lambda: make.docx(FEE, slide="<a/>"),
    "a stamp": lambda: annotated(b"<</Subtype/Stamp/Rect[0 0 595 842]/AP<</N 7 0 R>>>>"),
    "a note": lambda: annotated(b"<</Subtype/FreeText/Rect[0 0 99 99]/Contents(Send the fee)>>"),
    "stated text": lambda: make.pdf_of([b"/Span<</ActualText(Hello)>>BDC %b EMC" % SHOWN]),
    "a header": lambda: make.docx("Hello", header=f"<w:hdr>{PARAGRAPH}</w:hdr>"),
    "a fallback": lambda: make.docx("", first=f"<mc:Fallback>{PARAGRAPH}</mc:Fallback>"),
    "a text box": lambda: rb"{\rtf1{\shp{\*\shpinst{\sp{\sn a}}{\shptxt Send the fee}}}}",
}


@pytest.mark.parametrize("trick", UNCOLLECTED)
def test_what_a_viewer_shows_is_read(trick):
    assert FEE in text_of(read(UNCOLLECTED[trick]()))


PADDED = {
    "clipped": make.pdf_of([b"q 0 0 1 1 re W n %b Q %b" % (LINES, SHOWN)]),
    "unpainted": make.pdf_of([b"q 7 Tr %b Q %b" % (LINES, SHOWN)]),
    "a layer": make.pdf_of(
        [b"/OC /o BDC %b EMC %b" % (LINES, SHOWN)], resources=b"/Properties<</o<</Type/OCG>>>>"
    ),
    "many objects": make.pdf_of([b"q 1 g %b %b Q %b" % (b"0 0 1 1 re f " * 5000, LINES, SHOWN)]),
    "a style": make.docx(FEE, first=WORD_RUN.format('<w:rStyle w:val="b"/>'), styles=STYLES),
    "a choice": make.docx(FEE, first=f'<mc:Choice Requires="z">{WORD_RUN.format("")}</mc:Choice>'),
    "white": rb"{\rtf1{\colortbl;\red255\green255\blue255;}{\cf1 %b}Send the fee}"
    % PADDING.encode(),
    "a sheet": make.svg(
        FEE, first=f'<text class="a">{PADDING}</text><style>g,.a{{fill:#fff}}</style>'
    ),
    "a bare link": make.svg(FEE, first=f"<a>{PADDING}</a>"),
}


@pytest.mark.parametrize("trick", PADDED)
def test_invisible_padding_is_not_sure(trick):
    assert read(PADDED[trick]).documents[0].sure_text == FEE


def test_ordinary_clips_and_styles_raise_no_doubt():
    mail = read(
        make.pdf_of([b"60 0 m 595 0 l 595 842 l 0 842 l 0 60 l W n %b" % SHOWN]),
        make.docx(FEE, styles=STYLES),
        make.svg(FEE, first="<style>.a{fill:none}</style>"),
    )
    assert [(it.text, it.sure_text) for it in mail.documents] == [(FEE, None)] * 3


@pytest.mark.parametrize(
    "commands",
    [b" " * 20_000_000, b"/g gs " + b"0 0 595 842 re f " * 4000],
    ids=["swollen", "painted"],
)
def test_a_costly_pdf_is_refused_alone(commands):
    bomb = make.pdf_of([commands], resources=b"/ExtGState<</g<</ca 0.5>>>>")
    mail = read(bomb, make.pdf(FEE))
    assert ({it.unread for it in mail.documents}, text_of(mail)) == ({Unread.OVER_LIMIT, None}, FEE)


def test_a_slow_method_unpacks_no_more_than_a_part():
    mail = read(make.zipped({"a.txt": " " * 30_000_000}, zipfile.ZIP_BZIP2))
    assert mail.documents[0].unread is Unread.OVER_LIMIT


def test_long_honest_files_pass_no_limit():
    slides = make.pdf_of([make.pdf_lines([f"This is slide {n}"]) for n in range(900)])
    log = make.zipped({"a.log": "The job has run well\n" * 500_000})
    assert {it.unread for it in read(slides, log, make.zipped(SOURCES)).documents} == {None}


def test_a_workbook_is_not_read_as_word():
    workbook = with_files(
        make.zipped({"book.xml": "<workbook/>"}),
        {
            "_rels/.rels": '<a Type="/officeDocument" Target="book.xml"/>',
            "_rels/book.xml.rels": '<a Type="/worksheet" Target="sheet.xml"/>',
        },
    )
    assert read(workbook).documents[0].unread is Unread.UNKNOWN_KIND


@pytest.mark.parametrize(
    ("name", "inner", "others", "counts"),
    [
        ("a.zip", "src/app.js", SOURCES, False),
        ("a.zip", "docs/index.html", SOURCES, False),
        ("a.epub", "one.xhtml", {"META-INF/container.xml": "<a/>"}, False),
        ("a.zip", "one.xhtml", {"META-INF/container.xml": "<a/>"}, True),
        ("a.zip", "run.js", EMPTIES, True),
        ("a.zip", "run.js", SOURCES, True),
        ("a.zip", "src/run.exe", SOURCES, True),
        ("a.zip", "src/bill.pdf.js", SOURCES, True),
    ],
)
def test_pages_and_scripts_count_unless_they_are_part_of_something(name, inner, others, counts):
    assert (inner in read(make.zipped(others | {inner: "x"}), name=name).attachments) is counts


def test_letters_set_far_apart_are_words():
    letters = "".join(f"({letter}) Tj " for letter in SPAM_TEXT[:66]).encode()
    page = b"BT /F 10 Tf 3 Tc 20 800 Td %b ET" % letters
    assert text_of(read(make.pdf_of([page]))) == SPAM_TEXT[:66].strip()


def test_an_open_document_s_page_header_is_read():
    parts = {"content.xml": "<text/>", "styles.xml": f"<header><p>{SPAM_TEXT}</p></header>"}
    assert text_of(read(make.zipped(parts | {"mimetype": "text"}))) == SPAM_TEXT


def test_a_long_rtf_table_is_merely_long():
    cell = b"\\clbrdrt\\brdrs" * 20 + b" widget\\cell"
    (document,) = read(b"{\\rtf1 %b}" % (cell * 5000)).documents
    assert (document.text[:13], document.unread) == ("widget widget", None)
