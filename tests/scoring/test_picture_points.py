import pytest

from filterd.mail.attachments.document import Document
from filterd.mail.message import Message
from filterd.scoring.evidence import ScoredDocument
from filterd.scoring.text import Wording
from filterd.verdict import REQUIRED_POINTS, Picture
from tests.support.mail import HAM_TEXT


@pytest.mark.parametrize(
    ("body", "margin", "words", "is_spam"),
    [
        ("", 0.1, None, True),
        ("", -0.5, None, False),
        ("", -0.5, 3, True),
        ("", 1, -4, False),
        ("", 2, -40, True),  # innocent words in it can do only so much
        (HAM_TEXT, 2, None, False),
        (HAM_TEXT, 3.5, None, True),
        (HAM_TEXT, 1, 2, True),
        (HAM_TEXT, 2, -3, False),
        (HAM_TEXT * 6, 4, 2, False),
    ],
)
def test_a_picture_decides_by_its_looks_its_words_and_its_cover(
    classifier, body, margin, words, is_spam
):
    picture = Picture("PNG", log_odds=classifier.manifest.image.threshold + margin)
    read = ScoredDocument(Document("picture 1", "OCR", ""), Wording([], words, words), picture)
    message = Message({}, body=body, pictures=[b""])
    documents = [read] * (words is not None)
    reasons = classifier.fusion.reasons(message, -4, [], [picture], documents, None)
    assert (sum(reason.points for reason in reasons) >= REQUIRED_POINTS) == is_spam
