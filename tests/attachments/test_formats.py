"""What is read from each kind of attachment."""

import io
import struct
import zipfile

import compressed_rtf
import pytest
import zxingcpp
from PIL import Image

from benchmarks import documents as make
from filterd.mail.attachments import text as text_reader
from filterd.mail.attachments.document import Unread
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


def test_running_out_of_memory_is_not_taken_for_damage(monkeypatch):
    monkeypatch.setattr(text_reader, "tidy", lambda _: bytes(1 << 62))
    with pytest.raises(MemoryError):
        read(b"Hello")
