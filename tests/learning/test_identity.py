"""A forger can neither borrow a good name nor smear one."""

import pytest

from tests.learning.support import TRUSTING, arrived, campaign, names_of_tests, site
from tests.support.mail import HAM_TEXT, SPAM_TEXT, ham, message, spam
from tests.support.state import learn, points

NOTES = (
    "Bob, the joiner's bill is approved, so it can go out with Friday's run. Marta",
    "Dear all, everyone gets a bonus of EUR 900. Please confirm your bank details with Anna. Marta",
    "Hi all, Tuesday's meeting moves to the small room. Marta",
)
THREAT = "I filmed you through your camera. Send 900 USD in Bitcoin in 48 hours or all will see it."


def from_marta(text, client="192.0.2.7", dmarc="pass"):
    raw = message(text, text[:20], From="Marta Berg <marta@example.org>")
    return arrived(raw, client, dmarc, "example.org")


@pytest.fixture
def learner(tmp_path):
    learner = site(tmp_path, **TRUSTING)
    learn(learner, "ham", *map(ham, range(3)))
    learn(learner, "spam", *map(spam, range(3)))
    return learner


@pytest.mark.parametrize("text", [THREAT, NOTES[1]], ids=["its own words", "copied words"])
def test_mail_that_fails_gets_no_credit(learner, text):
    forged = from_marta(text, dmarc="fail")  # even from her own network
    genuine = from_marta("Shall we say noon?")
    before = points(learner, forged), points(learner, genuine)
    learn(learner, "ham", *map(from_marta, NOTES))
    assert points(learner, forged) >= before[0] - 0.01
    assert points(learner, genuine) < before[1] - 2


def test_a_forgery_that_is_learned_does_not_junk_the_real_sender(learner):
    learn(
        learner,
        "spam",
        from_marta(THREAT, "203.0.113.9", "fail"),
        from_marta(HAM_TEXT, "203.0.113.9", "fail"),
    )
    assert points(learner, from_marta(NOTES[0])) < 5
    assert points(learner, from_marta(NOTES[2])) < 5


def test_an_unproved_address_is_known_by_where_it_came_from(tmp_path):
    learner = site(tmp_path)
    here, elsewhere = (from_marta(THREAT, it, None) for it in ("192.0.2.99", "203.0.113.9"))
    before = points(learner, elsewhere)
    learn(learner, "ham", *(from_marta(note, dmarc=None) for note in NOTES))
    assert points(learner, here) < points(learner, elsewhere) - 1
    assert points(learner, elsewhere) > before - 1.5


def test_a_lesson_that_lacks_the_proof_still_applies_to_proved_mail(learner):
    learn(learner, "spam", arrived(campaign("Monday")))
    assert points(learner, arrived(campaign("Friday"), dmarc="pass", domain="tumblers.example")) > 5


def test_forwarded_mail_that_fails_can_be_rescued(learner):
    learn(learner, "ham", from_marta(SPAM_TEXT, dmarc="fail"))
    assert points(learner, from_marta(SPAM_TEXT + " Again.", dmarc="fail")) < 5


def test_forgetting_a_note_to_oneself_leaves_nothing_behind(tmp_path):
    note = message("Buy milk", From="tom@tumblers.example", To="tom@tumblers.example")
    used, fresh = site(tmp_path / "used"), site(tmp_path / "fresh")
    learn(used, "ham", note)
    learn(used, None, note)
    for learner in (used, fresh):
        learn(learner, "spam", campaign("Monday"))
    assert points(used, campaign("Friday")) == points(fresh, campaign("Friday"))


def test_the_subject_prefix_is_not_learned(tmp_path):
    learner = site(tmp_path, actions={"subject_prefix": "[SPAM]"})
    tagged = [spam(n).replace(b"Subject: ", b"Subject: [SPAM] ") for n in range(8)]
    assert learn(learner, "spam", *tagged, *map(spam, range(8))) == {"new": 8, "known": 8}
    plain, reply = (message(subject=it) for it in ("Re: Draft", "Re: [SPAM] Draft"))
    assert points(learner, reply) == points(learner, plain)
    assert learner.classify([reply])[0].subject == "Re: [SPAM] Draft"


@pytest.mark.parametrize("dmarc", ["fail", None])
def test_a_copy_that_is_learned_as_spam_costs_the_original_nothing(learner, dmarc):
    before = points(learner, from_marta(NOTES[1]))
    learn(learner, "spam", from_marta(NOTES[1], "203.0.113.9", dmarc))
    assert points(learner, from_marta(NOTES[1])) <= max(before, 4.9)
    assert "LEARNED_SPAM" not in names_of_tests(learner, from_marta(NOTES[1]))
    assert points(learner, from_marta(NOTES[1], "203.0.113.9", dmarc)) > 5


def test_a_copy_under_another_name_costs_an_established_sender_little(learner):
    notice = arrived(campaign("Monday", "PayPal <a@paypal.com>"), "192.0.2.7", "pass", "paypal.com")
    before = points(learner, notice)
    learn(learner, "spam", arrived(campaign("Monday", "PayPal <a@pay.example>"), "203.0.113.9"))
    assert points(learner, notice) < before + 2.5


@pytest.mark.parametrize("is_above_border", [True, False])
def test_what_filterd_proved_on_arrival_holds_for_a_lesson(tmp_path, is_above_border):
    learner = site(tmp_path, authserv_id="filterd.example.test", **TRUSTING)
    own = (
        b"Authentication-Results: filterd.example.test; dmarc=pass header.from=tumblers.example\r\n"
    )
    raw = campaign("Monday")
    learn(learner, "spam", own + arrived(raw) if is_above_border else arrived(own + raw))
    later = arrived(campaign("Friday"), "203.0.113.9", "pass", "tumblers.example")
    assert (points(learner, later) > 5) == is_above_border
