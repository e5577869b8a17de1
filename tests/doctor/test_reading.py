import pytest
import webencodings
from PIL import Image
from selectolax.lexbor import LexborHTMLParser

from filterd import Config
from filterd.doctor.findings import Level
from filterd.doctor.reading import check_reading
from filterd.mail.html import layout


def only_fault():
    (finding,) = check_reading(Config())
    assert finding.level is Level.FAULT
    return finding


def test_the_installed_libraries_read_everything():
    assert [finding.level for finding in check_reading(Config())] == [Level.OK]


def test_an_html_parser_that_lacks_an_option(monkeypatch):
    monkeypatch.setattr(layout, "LexborHTMLParser", lambda source: LexborHTMLParser(source))
    fault = only_fault()
    assert "HTML" in fault.text
    assert "selectolax" in fault.advice


def test_a_charset_table_without_the_windows_characters(monkeypatch):
    def decode(data, encoding):
        return data.decode(encoding.name, "replace"), encoding

    monkeypatch.setattr(webencodings, "decode", decode)
    fault = only_fault()
    assert "Shift_JIS" in fault.text
    assert f"webencodings, which is at {webencodings.VERSION}" in fault.advice


@pytest.mark.parametrize("name", ["AVIF", "BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP"])
def test_a_missing_picture_decoder(monkeypatch, name):
    Image.init()
    monkeypatch.delitem(Image.OPEN, name)
    fault = only_fault()
    assert fault.text == f"pictures in {name} are not read"
    assert "pillow" in fault.advice
