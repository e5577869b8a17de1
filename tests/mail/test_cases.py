"""Every message and mailbox in tests/cases, against its right values."""

import json
import unicodedata

import pytest

from filterd.mail.message import read_message
from filterd.mail.pictures import decode
from filterd.mailboxes.sources import Sources
from tests.support.mail import CASES

EXPECTED = json.loads((CASES / "expected.json").read_bytes())
NAMES = sorted(path.name for path in CASES.iterdir() if path.name != "expected.json")


@pytest.mark.parametrize("name", NAMES)
def test_case_is_read_rightly(name):
    expected = EXPECTED[name]
    messages = [read_message(stored.raw) for stored in Sources([CASES / name])]
    text = unicodedata.normalize("NFC", " ".join(" ".join(m.text for m in messages).split()))
    pictures = [picture for message in messages for picture in message.pictures]

    assert len(messages) == expected.get("messages", 1)
    assert [word for word in expected["visible"] if word not in text] == []
    assert [word for word in expected["not_visible"] if word in text] == []
    assert len(pictures) == expected["images"]
    if checks := [check for check in expected.get("image_checks", ()) if check]:
        for picture, check in zip(pictures, checks, strict=True):
            decoded = decode(picture, 400)
            darkest, lightest = decoded.image.convert("L").getextrema()
            assert list(decoded.size) == check["size"]
            assert (lightest - darkest > 100) == check["ink"]
