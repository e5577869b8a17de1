"""The words in pictures, with and without the ocr extra."""

import signal
import sys
import textwrap

import pytest
from PIL import Image, ImageDraw

from filterd.classifier import Classifier
from filterd.config import Config
from filterd.doctor.findings import Level
from filterd.doctor.ocr import check_ocr
from filterd.runtime.pool import run_once
from filterd.scoring.ocr import Engine
from filterd.submission import Submission
from tests.attachments.honest import HONEST
from tests.support.mail import SPAM_TEXT, message, picture_bytes


@pytest.fixture
def with_ocr():
    if next(check_ocr(Config())).level is Level.SKIPPED:
        pytest.skip("needs the ocr extra")


def pictured(text, image_format="PNG"):
    image = Image.new("RGB", (900, 600), "white")
    lines = (piece for line in text.splitlines() for piece in textwrap.wrap(line, 60))
    ImageDraw.Draw(image).text((30, 30), "\n".join(lines), "black", font_size=26)
    return message("", "Scan", attach=[("scan", picture_bytes(image, image_format))])


@pytest.mark.parametrize("image_format", ["PNG", "PDF"])
def test_the_words_of_a_picture_or_scan_are_read(with_ocr, classifier, image_format):
    raws = [pictured(SPAM_TEXT, image_format)]
    (verdict,), ((_, evidence),) = classifier.classify(raws), classifier.examine(raws)
    assert "widow of a late minister" in evidence.documents[-1].document.text
    assert any(test.startswith("PICTURE_TEXT_") for test in verdict.tests)


def text_read(classifier, submissions, depth):
    ((_, evidence),) = classifier.examine(submissions, depth)
    return [evidence.documents[-1].document.text]


def test_the_engine_has_three_times_what_is_left_of_the_budget(with_ocr, monkeypatch):
    monkeypatch.setattr(Engine, "read", lambda *_: str(signal.getitimer(signal.ITIMER_PROF)[0]))
    seconds = run_once(text_read, Classifier(), Config(), Submission(pictured(SPAM_TEXT)))
    assert 2 < float(seconds) < 3.1


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_scan_does_not_convict_even_an_empty_note(classifier, kind):
    (verdict,) = classifier.classify([pictured(HONEST[kind][2], "PDF")])
    assert (verdict.label, len(verdict.pictures)) == ("ham", 1)


def test_doctor_tries_the_engine_and_misses_its_data(with_ocr, monkeypatch, tmp_path):
    assert next(check_ocr(Config())).level is Level.OK
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    assert next(check_ocr(Config())).text == "Tesseract's eng.traineddata was not found"


def test_without_the_extra_no_words_are_read_and_doctor_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "tesserocr", None)
    assert Classifier().examine([pictured(SPAM_TEXT)])[0][1].documents == []
    assert "pip install '.[ocr]'" in next(check_ocr(Config())).advice
