"""However lessons come and go, every process has the weights that they add up to."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.learning.contacts import contacts_in_sent
from filterd.learning.features import SIZE
from filterd.learning.fitting import Anchors, Examples
from filterd.learning.header_traits import header_traits
from filterd.learning.lessons import sign_of
from filterd.learning.model import LocalModel, Sparse
from filterd.scoring.bundle import Bundle
from filterd.state.learned import lessons
from filterd.state.learned.learner import rows_of
from filterd.state.learned.models import Models
from filterd.submission import Origin
from filterd.users import SITE
from tests.learning.support import arrived, site
from tests.support.mail import HAM_TEXT, SPAM_TEXT, ham, message
from tests.support.state import learn, points


def dense(features, values):
    return np.bincount(features, values, SIZE)


def from_scratch(database):
    rows = rows_of(database, SITE)
    features = [np.frombuffer(row.features, "<u4") for row in rows]
    examples = Examples.of(features, [sign_of(row.label) for row in rows])
    ((stored,),) = database.run("SELECT anchor_strengths FROM owners")
    strengths = np.array([*(row.strength for row in rows), *np.frombuffer(stored, "<f4")])
    return dense(*examples.followed_by(Anchors.of(Bundle()).examples).weighted(strengths))


def test_changes_add_up(tmp_path, database, monkeypatch):
    monkeypatch.setattr(lessons, "_LATEST", 3)
    monkeypatch.setattr(lessons, "_LEAST_ROOM_FOR_CHANGES", 0)
    monkeypatch.setattr("filterd.learning.model._MOST_SPARSE", 6000)
    rng, words = random.Random(0), f"{HAM_TEXT} {SPAM_TEXT}".split()
    raws = [message(" ".join(rng.sample(words, 25)), From=f"a@{n}.example") for n in range(40)]
    hosts = [site(tmp_path, database=database, learning={"max_messages": 25}) for _ in range(2)]
    follower, kinds = Models(0), set()
    learn(hosts[0], "ham", *raws[:20])
    for _ in range(50):
        learn(rng.choice(hosts), rng.choice(["ham", "spam", "spam", None]), rng.choice(raws))
        with hosts[0].learned.reading() as stored:
            ((revision, total),) = stored.run("SELECT revision, ham + spam FROM owners")
            weights = dense(*follower.load(stored, SITE, revision).as_sparse())
            assert np.abs(weights - from_scratch(stored)).max() < 1e-3
            assert total == len(rows_of(stored, SITE)) <= 25
            kinds.add(len(stored.run("SELECT 1 FROM weights")) > 1)
    assert kinds == {True, False}, "changes must have been both appended and summed"
    hosts[0].learned.recall.expect_change()
    hosts[1].learned.recall.expect_change()
    assert points(hosts[0], raws[0]) == pytest.approx(points(hosts[1], raws[0]), abs=0.01)


@given(st.binary(max_size=40))
def test_stored_weights_are_usable_or_refused(stored):
    try:
        change = Sparse.from_bytes(stored)
    except ValueError:
        return
    LocalModel().add(change)
    assert change.to_bytes() == stored


def test_delivery_adds_no_header_trait():
    sent = ham().partition(b"\r\n\r\n")[0]
    added = b"Delivered-To: b@c\r\nX-Spam-Status: Yes\r\nReceived: from a (localhost) by b\r\n"
    origin = Origin("192.0.2.7", "a.example.net")
    at_the_milter, delivered = (
        header_traits(it, origin) for it in (sent, added + arrived(sent, dmarc="pass"))
    )
    assert list(map(set, at_the_milter)) == list(map(set, delivered))


_PIECES = [
    b"Received: from ",
    b"To: ",
    b"Message-ID: <",
    b"Date:",
    b" by ",
    b"\n",
    b"\n ",
    b"a@b.c",
    b"\xff",
]


@given(st.lists(st.sampled_from(_PIECES) | st.binary(max_size=9), max_size=40).map(b"".join))
def test_any_header_block_has_traits_and_contacts(head):
    assert len(header_traits(head, Origin()).forms) == 6
    assert all(-(2**63) <= it.key < 2**63 for it in contacts_in_sent(head))
