"""What filterd needs of its libraries, and older versions of them get wrong without an error.

.ci/lowest runs these on the lowest versions that pyproject.toml allows.
"""

import os
import pty
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import zxingcpp
from PIL import Image

from filterd.checks.domains import domain_of
from filterd.mail.message import read_message
from filterd.mail.pictures import decode
from tests.support.mail import SAMPLE, message, picture_bytes
from tests.support.processes import FILTERD


def part(content_type, content):
    return read_message(b"Content-Type: %b\n\n%b" % (content_type.encode(), content))


def test_html_is_read():
    source = b'<style>p.a{display:none}</style><p class=a>no</p><a href="http://a.example/">yes</a>'
    read = part("text/html; charset=utf-8", source)
    assert (read.body, read.hidden_text) == ("yes", "no")
    assert [(link.url, link.text) for link in read.links] == [("http://a.example/", "yes")]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("Shift_JIS", "cp932", "①会議室は髙橋さん"),
        ("ms932", "cp932", "明日の会議"),
        ("EUC-KR", "cp949", "똠방각하"),
        ("Big5", "big5hkscs", "你哋嘅會議"),
        ("ISO-8859-1", "cp1252", "“5 €”"),
    ],
    ids=["Shift_JIS", "ms932", "EUC-KR", "Big5", "ISO-8859-1"],
)
def test_a_charset_label_means_what_mailers_mean_by_it(label, codec, text):
    content = text.encode(codec)
    assert part(f"text/plain; charset={label}", content).body == text
    assert part(f"text/html; charset={label}", content).body == text


def test_html_may_name_its_own_charset():
    assert part("text/html", "<meta charset=koi8-r><p>встреча".encode("koi8-r")).body == "встреча"


@pytest.mark.parametrize("name", ["AVIF", "BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP"])
def test_every_picture_format_is_decoded(name):
    drawn = picture_bytes(Image.new("RGB", (90, 70), "teal"), name)
    (picture,) = read_message(message(attach=[("a", drawn)])).pictures
    decoded = decode(picture, 400)
    assert decoded.size == (90, 70)
    assert decoded.image.getpixel((45, 35)) == pytest.approx((0, 128, 128), abs=8)


@pytest.mark.parametrize("is_inverted", [False, True])
def test_a_qr_code_is_read(classifier, is_inverted):
    link = "https://elsewhere.example/pay"
    code = zxingcpp.create_barcode(link, zxingcpp.BarcodeFormat.QRCode)
    pixels = np.asarray(zxingcpp.write_barcode_to_image(code)).repeat(6, 0).repeat(6, 1)
    drawn = picture_bytes(Image.fromarray(255 - pixels if is_inverted else pixels))
    (picture,) = classifier.classify([message(attach=[("a.png", drawn)])])[0].pictures
    assert picture.qr_links == (link,)


def test_the_suffix_list_knows_registries_and_hosting_services():
    assert domain_of("mail.example.co.uk").name == "example.co.uk"
    assert domain_of("someone.pages.dev").is_rented
    assert domain_of("root@localhost") is None


def test_a_terminal_gets_a_progress_bar_and_the_results():
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    command = [FILTERD, "scan", SAMPLE]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as scan:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux ends a terminal's output
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert scan.returncode == 0, shown
    assert b"Scanning" in shown
    assert b"8 messages" in shown
