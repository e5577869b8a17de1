"""What is learned without being asked."""

import asyncio
from dataclasses import replace

import pytest

from filterd.pipeline import Pipeline
from filterd.submission import Origin, Submission
from tests.learning.support import BOB, CAT, TRUSTING, arrived, campaign, names_of_tests, site
from tests.support.mail import HAM_TEXT, SPAM_TEXT, ham, message, spam
from tests.support.processes import filterd
from tests.support.state import learn, points, status
from tests.watch.support import deliver, make_folder

FRIEND, TRAP, DAY = "ann@example.org", "old@example.test", 86_400
SETTINGS = TRUSTING | {"dns": {"enabled": False}, "learning": {"traps": [TRAP]}}


def through(classifier, *submissions):
    async def decide():
        decisions = [await pipeline.decide(it) for it in submissions]
        await pipeline.learning.finish()
        return decisions

    pipeline = Pipeline(classifier)
    try:
        return [decision.verdict for decision in asyncio.run(decide())]
    finally:
        pipeline.close()


def outgoing(raw=None, recipients=(FRIEND,), sender=BOB, **headers):
    raw = raw or message(From=BOB, To=FRIEND, Message_ID="<question-1@example.test>", **headers)
    origin = Origin("192.0.2.1", login="bob", sender=sender, recipients=recipients)
    return Submission(raw, origin, has_own_received=False, is_in_transit=True)


def incoming(raw, *recipients, sender="x@example.net"):
    origin = Origin("203.0.113.9", sender=sender, recipients=recipients)
    return Submission(raw, origin, has_own_received=False, is_in_transit=True)


def from_friend(dmarc="pass", number=0):
    return arrived(ham(number), dmarc=dmarc, domain="example.org")


def reply(sender, dmarc=None):
    raw = message(From=sender, In_Reply_To="<question-1@example.test>")
    return arrived(raw, dmarc=dmarc, domain=sender.partition("@")[2])


def test_those_who_are_written_to_get_credit_unless_they_may_be_forged(tmp_path, database):
    learner = site(tmp_path, database=database, **SETTINGS)
    through(learner, outgoing())
    assert "CORRESPONDENT" in through(learner, incoming(from_friend(), CAT))[0].tests
    assert "REPLY_TO_OWN_MAIL" in names_of_tests(learner, reply("sales@example.org"))
    assert "IN_OWN_THREAD" in names_of_tests(learner, reply("x@example.net"))
    untaught = site(tmp_path / "other", **SETTINGS)
    for forged in (from_friend(None), from_friend("fail"), reply(FRIEND, "fail")):
        assert points(learner, forged) == points(untaught, forged)


def test_a_report_outweighs_having_written(tmp_path):
    through(learner := site(tmp_path, **SETTINGS), outgoing())
    learn(learner, "spam", from_friend(), user=BOB)
    assert "CORRESPONDENT" not in names_of_tests(learner, from_friend(number=1), BOB)
    assert "CORRESPONDENT" in names_of_tests(learner, from_friend(number=1), CAT)


def test_not_all_outgoing_mail_names_a_correspondent(tmp_path):
    circular = outgoing(recipients=tuple(f"{n}@example.org" for n in range(30)))
    told_to_spamd = replace(outgoing(), reported=Origin("192.0.2.1", login="bob"))
    others = outgoing(spam()), outgoing(sender=""), outgoing(Auto_Submitted="auto-replied")
    through(site(tmp_path, **SETTINGS), circular, told_to_spamd, *others)
    assert list(tmp_path.iterdir()) == []


def test_no_verdict_is_a_lesson(tmp_path):
    through(site(tmp_path, **SETTINGS), incoming(spam(), BOB), incoming(from_friend(), BOB))
    assert list(tmp_path.iterdir()) == []


def test_mail_to_a_trap_is_spam_and_the_site_learns_it(tmp_path):
    learner = site(tmp_path, **SETTINGS)
    (trapped,) = through(learner, incoming(campaign("Monday"), "Old+x@example.test"))
    assert trapped.is_spam and "SPAM_TRAP" in trapped.tests
    assert through(learner, incoming(campaign("Friday"), BOB))[0].is_spam
    assert status("--state-dir", tmp_path)[None]["trapped"] == 1


def test_a_trap_convicts_no_copy_for_others_and_learns_no_bounce(tmp_path):
    learner = site(tmp_path, **SETTINGS)
    told_to_spamd = Submission(ham(), user=TRAP, is_in_transit=True)
    shared, _ = through(learner, incoming(ham(), TRAP, BOB, sender=""), told_to_spamd)
    assert not shared.is_spam and list(tmp_path.iterdir()) == []


def test_the_most_lenient_recipient_decides(tmp_path):
    learner = site(tmp_path, **SETTINGS)
    learn(learner, "spam", incoming(campaign("Monday")), user=BOB)
    learn(learner, "ham", incoming(spam()), user=CAT)
    groups = [(BOB,), (BOB, "bob+x@example.test"), (BOB, CAT)]
    verdicts = through(
        learner, *(incoming(raw, *to) for raw in (campaign("Friday"), spam(1)) for to in groups)
    )
    assert [verdict.is_spam for verdict in verdicts] == [True, True, False, True, True, False]


@pytest.fixture
def watched(tmp_path):
    inbox = make_folder(tmp_path / "example.test/bob")
    (config := tmp_path / "c.yaml").write_text(
        f"trusted_authserv_ids: [mx.example.test]\nstate_dir: {tmp_path}/state"
    )
    return inbox, lambda: filterd("watch", "--once", inbox, "--config", config)


@pytest.mark.parametrize(
    ("dmarc", "flags", "days", "is_trusted"),
    [
        ("pass", "S", (35, 60), True),
        (None, "S", (35, 60), False),
        ("pass", "", (35, 60), False),
        ("pass", "S", (5, 60), False),
        ("pass", "S", (35, 36), False),
    ],
)
def test_a_verified_sender_whose_mail_is_read_and_kept(
    tmp_path, watched, dmarc, flags, days, is_trusted
):
    inbox, watch = watched
    for number, age in enumerate(days):
        deliver(inbox, from_friend(dmarc, number), flags, age * DAY)
    watch()
    learner = site(tmp_path / "state", **TRUSTING)
    assert ("KEPT_SENDER" in names_of_tests(learner, from_friend(), BOB)) == is_trusted
    assert "KEPT_SENDER" not in names_of_tests(learner, from_friend(), CAT)


def test_the_watcher_sees_whom_a_user_writes_to(tmp_path, watched):
    inbox, watch = watched
    sent = make_folder(inbox / ".Sent")
    watch()
    deliver(sent, message(HAM_TEXT, From=BOB, To=FRIEND), "S")
    watch()
    assert "CORRESPONDENT" in names_of_tests(site(tmp_path / "state", **TRUSTING), from_friend())


def test_a_correspondent_s_wording_alone_does_not_convict(tmp_path):
    def from_her(**headers):
        raw = message(SPAM_TEXT, "Urgent assistance needed", **headers)
        return arrived(raw, dmarc="pass", domain="example.org")

    learner = site(tmp_path, **SETTINGS)
    assert points(learner, from_her()) > 11  # more than the credit for a correspondent
    through(learner, outgoing())
    assert points(learner, from_her()) < 5
    assert points(learner, from_her(Reply_To="someone.else@gmail.com")) > 5  # a stolen account
