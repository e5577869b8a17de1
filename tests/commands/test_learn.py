import signal
import sqlite3
import subprocess
import time
from dataclasses import replace

import pytest

from filterd.classifier import Classifier
from filterd.config import Config, Learning
from filterd.errors import FilterdError
from tests.support.mail import HAM_TEXT, SPAM_TEXT, ham, mbox, message, spam
from tests.support.processes import FILTERD, filterd, scan_rows, wait_until
from tests.support.state import learn, points

PITCH = (
    "I had a look at the allotment society's minutes and wondered whether the committee would "
    "like to hear about our compost tumblers. Could I call in on {}?"
)


def campaign(day):
    return message(PITCH.format(day), "Compost", From="Tom <tom@tumblers.example>")


@pytest.fixture
def learner(tmp_path):
    return Classifier(Config(state_dir=tmp_path / "state"))


def test_one_correction_catches_the_next_of_its_kind(learner):
    assert points(learner, campaign("Friday")) < 5
    learn(learner, "spam", campaign("Monday"))
    assert points(learner, campaign("Friday")) > 5
    assert points(learner, ham()) < 5


def test_twice_counts_once_a_correction_replaces_and_forgetting_undoes(learner):
    learn(learner, "ham", ham())
    before = points(learner, campaign("Friday"))
    learn(learner, "spam", campaign("Monday"))
    once = points(learner, campaign("Friday"))
    copy = b"X-Spam-Flag: NO\nReceived: by x\n" + campaign("Monday").replace(b"\r\n", b"\n")
    assert learn(learner, "spam", copy) == {"known": 1}
    assert points(learner, campaign("Friday")) == once
    assert learn(learner, "ham", copy) == {"corrected": 1}
    assert points(learner, campaign("Friday")) < before
    assert learn(learner, None, copy) == {"forgotten": 1}
    assert points(learner, campaign("Friday")) == pytest.approx(before, abs=0.2)


def test_teaching_only_spam_leaves_ham_alone(learner):
    notes = [message(text) for text in (HAM_TEXT, "Lunch at one?", "The invoice is attached.")]
    before = [points(learner, note) for note in notes]
    words = SPAM_TEXT.split()
    learn(
        learner,
        "spam",
        *(message(" ".join(words[n:]), From=f"x@{n}.example.net") for n in range(40)),
    )
    assert [points(learner, note) for note in notes] == pytest.approx(before, abs=1.5)


def test_a_maildir_teaches_by_how_it_is_filed(tmp_path):
    sent = message("See you then", From="me@mine.example.org", To="friend@example.net")
    filed = {
        "cur/1:2,S": ham(1),
        "cur/2:2,": ham(2),
        "new/3": ham(3),
        "cur/4:2,ST": ham(4),
        ".Archive/cur/5:2,RS": ham(5),
        ".Trash/cur/6:2,S": ham(6),
        ".Drafts/cur/7:2,S": ham(7),
        ".Junk/cur/8:2,": spam(),
        ".Sent/cur/9:2,S": sent,
    }
    for name, raw in filed.items():
        (tmp_path / "mail" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mail" / name).write_bytes(raw)
    assert filterd("learn", tmp_path / "mail").stdout.startswith(b"4 learned")

    def from_(address):
        return points(Classifier(), message("Tuesday works", From=address))

    assert from_("friend@example.net") < from_("stranger@example.net") - 1
    assert from_("me@mine.example.org") == pytest.approx(from_("x@other.example.org"), abs=0.01)
    (tmp_path / "mail/.Junk/cur/8:2,").rename(tmp_path / "mail/.Trash/cur/8:2,")
    assert filterd("learn", "--forget", tmp_path / "mail").stdout.startswith(b"4 forgotten")


def test_a_name_is_no_user_and_a_mistyped_directory_is_no_state(tmp_path):
    filterd("learn", "--status", "--user", "Bob <bob@example.org>", status=2)
    filterd("learn", "--forget-all", "--state-dir", tmp_path / "typo", status=1)
    assert not (tmp_path / "typo").exists()


def test_state_is_private_and_seen_by_a_running_classifier(learner, tmp_path):
    filterd("learn", "--spam", "-", "--state-dir", tmp_path / "state", stdin=campaign("Monday"))
    wait_until(lambda: points(learner, campaign("Friday")) > 5, 3)
    modes = [
        path.stat().st_mode & 0o777
        for path in (tmp_path / "state", learner.learned.recall.link.path)
    ]
    assert modes == [0o700, 0o600]
    assert b"tumblers" not in learner.learned.recall.link.path.read_bytes()


def test_concurrent_and_killed_writers_lose_nothing_that_was_taught(tmp_path):
    for number in range(4):
        (tmp_path / str(number)).write_bytes(mbox(*(spam(number * 999 + n) for n in range(300))))
    writers = [subprocess.Popen([FILTERD, "learn", "--spam", tmp_path / str(n)]) for n in range(4)]
    wait_until(lambda: list(tmp_path.glob("xdg-state/filterd/*")))
    time.sleep(0.02)
    writers[0].send_signal(signal.SIGKILL)
    assert [writer.wait() for writer in writers][1:] == [0, 0, 0]
    again = filterd("learn", "--spam", *(tmp_path / str(n) for n in (1, 2, 3)))
    assert again.stdout == b"0 learned, 0 corrected, 900 known\n"
    assert "like spam that was learned" in str(scan_rows("-", stdin=spam())[0]["reasons"])


def test_a_flood_of_spam_stays_within_the_bound_and_keeps_the_ham(learner):
    small = Classifier(replace(learner.config, learning=Learning(max_messages=10)))
    learn(small, "ham", ham())
    learn(small, "spam", *map(spam, range(50)))
    assert learn(small, "ham", ham()) == {"known": 1}
    assert learn(small, None, *map(spam, range(50)))["forgotten"] == 9


def test_newer_or_damaged_state_is_refused_and_left_alone(learner):
    learn(learner, "ham", ham())
    sqlite3.connect(learner.learned.recall.link.path).execute(
        "PRAGMA user_version = 3"
    ).connection.close()
    with pytest.raises(FilterdError, match="has format 3"):
        learn(learner, "ham", ham(1))
    learner.learned.recall.link.path.write_bytes(b"not a database" * 99)
    with pytest.raises(FilterdError, match="not a database"):
        learn(learner, "ham", ham())
    assert learner.learned.recall.link.path.read_bytes() == b"not a database" * 99
