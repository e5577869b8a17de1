"""Text that a reader may not see counts against a message, and never for it."""

import random
from unittest.mock import Mock

import pytest

from benchmarks.accuracy.html_tricks import html_tricks
from filterd.mail.message import Message, read_message
from filterd.scoring.tokens import network_texts, tokenize
from tests.support.mail import HAM_TEXT, SPAM_TEXT, message, spam

TRICKS = html_tricks([HAM_TEXT * 20])


@pytest.mark.parametrize("name", [name for name in TRICKS if "padding" in name])
def test_no_padding_lowers_the_score_of_the_wording(classifier, name):
    plain, padded = classifier.examine([spam(), TRICKS[name](spam(), random.Random(0))])
    assert padded[1].text_log_odds > plain[1].text_log_odds - 0.01


def test_padding_with_nothing_to_tell_it_by_is_read_past(classifier):
    page = f"<details>{HAM_TEXT * 30} {SPAM_TEXT * 5}</details>"
    assert classifier.classify([message(html=page)])[0].is_spam


def test_many_documents_share_their_readings(classifier, monkeypatch):
    monkeypatch.setattr("filterd.scoring.text.tokenize", spy := Mock(wraps=tokenize))
    page = "".join(f'<p style="zoom:{n + 2}">{n} {HAM_TEXT}' for n in range(8))
    classifier.classify([message(attach=[(f"{n}.html", f"{page}{n}".encode()) for n in range(99)])])
    assert 200 < len(spy.call_args.args[0]) / 2 <= 1000  # each is an opening and a rest


def test_a_body_with_too_many_rivals_passes_a_limit():
    part = b"--B\nContent-Type: text/plain; charset=utf-16\n\n\0a\n"
    read = read_message(b"Content-Type: multipart/mixed; boundary=B\n\n" + part * 50)
    assert (len(read.other_bodies), [it.test for it in read.anomalies]) == (32, ["OVER_LIMIT"])


def test_the_readings_are_few():
    doubts = (f'<p style="zoom:{n + 2}">{n} {HAM_TEXT * 3}' for n in range(300))
    assert len(network_texts(read_message(message(html="".join(doubts))))) <= 30
    assert len(network_texts(Message({}, body=HAM_TEXT * 30))) == 1
    assert len(network_texts(Message({}, body=f"Hello {HAM_TEXT}", sure_body=HAM_TEXT))) == 2
