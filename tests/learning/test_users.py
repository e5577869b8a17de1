"""Whose lessons apply, and when the site takes them up."""

import json
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.config import Config
from filterd.schema import SchemaError, build
from filterd.users import SITE, Users, as_stored
from tests.learning.support import BOB, CAT, DAN, EVE, arrived, campaign, site
from tests.support.processes import filterd
from tests.support.state import learn, points, status
from tests.watch.support import deliver, make_folder

ALIASES = {"Bob@example.test": ["robert@example.test", "/srv/mail/1001"]}


@pytest.mark.parametrize(
    ("name", "user"),
    [
        ("BOB+Shop@Example.Test", BOB),
        ("robert+a+b@example.test", BOB),
        ('"bob"@example.test.', BOB),
        ("+1555@example.test", "+1555@example.test"),
        ("ann@bücher.example", "ann@xn--bcher-kva.example"),
        ("/srv/mail/1001", BOB),
        ("/var/vmail/example.test/cat/Maildir", CAT),
        ("/var/vmail/example.test/robert", BOB),
        ("/srv/mail/cat@example.test/Maildir", CAT),
        ("/home/ann/Maildir", "/home/ann/Maildir"),
        ("/home/ann.lee/Mail/work", "/home/ann.lee/Mail/work"),
    ],
)
def test_whose_it_is(name, user):
    assert Users(build(Config, {"aliases": ALIASES})).of(name) == user


@given(st.text(st.characters(), max_size=40))
def test_any_recipient_is_a_name_that_can_be_stored_and_is_no_maildir(text):
    name = Users(Config()).of_address(text)
    assert name.isprintable() and not name.startswith("/") and as_stored(text).isprintable()


def test_a_message_names_a_maildir_s_user_only_if_the_path_agrees():
    users = Users(Config())
    assert users.owner_among("/home/bob/Maildir", [CAT, "bob+x@example.test"]) == BOB
    assert users.owner_among("/home/eve/Maildir", [BOB]) is None


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_person_cannot_name_their_own_folder_after_another(tmp_path, monkeypatch):
    (root := tmp_path / "example.test/bob").mkdir(parents=True)
    shutil.chown(root, "nobody")
    account = type("Account", (), {"pw_name": "eve", "pw_uid": 1000, "pw_shell": "/bin/sh"})
    monkeypatch.setattr("pwd.getpwuid", lambda _: account)
    users = Users(build(Config, {"watch": {"maildirs": [str(root)]}}))
    assert users.of(str(root)) == str(root)
    assert users.owner_among(str(root), [BOB, EVE]) == EVE


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"aliases": {BOB: [CAT], DAN: [CAT]}}, "belongs to two users"),
        ({"aliases": {"bob": [CAT]}}, "not an address"),
        ({"recipient_delimiter": "a"}, "recipient_delimiter"),
        ({"learning": {"traps": ["example.test"]}}, "not an address"),
        ({"database": "mysql://a:hidden@b/c"}, "give postgresql://"),
        ({"database": "postgresql://a:hid/den@b/c"}, "%2F"),
        ({"database": "postgresql://b/c&password=hidden"}, "after a ?"),
        ({"database": {"url": "postgresql://a:hidden@b/c"}}, "must be text"),
        *(({"block": [it]}, "not an IP address") for it in ("192.0.2.7", "192.0.2.0/24", "::1")),
    ],
)
def test_a_setting_that_cannot_work(settings, cause):
    with pytest.raises(SchemaError, match=cause) as caught:
        build(Config, settings)
    assert "hid" not in str(caught.value)


def test_a_user_s_lesson_is_theirs_in_every_command(tmp_path, database):
    (config := tmp_path / "c.yaml").write_text(
        json.dumps({"database": database, "aliases": ALIASES})
    )
    options, later = ("--config", config), campaign("Friday")
    filterd(
        "learn", "--spam", "-", "--user", "Robert@example.test", *options, stdin=campaign("Monday")
    )
    for command in (("scan", "-", "--format=jsonl"), ("explain", "-"), ("pipe",)):
        for user in ("bob+shop@example.test", CAT):
            output = filterd(*command, "--user", user, *options, stdin=later).stdout
            assert (b"LEARNED_SPAM" in output) == (user != CAT)
    assert {user: row["spam"] for user, row in status(*options).items()} == {None: 0, BOB: 1}
    assert BOB.encode() in filterd("learn", "--status", *options).stdout
    assert filterd("learn", "--forget-all", "--user", BOB, *options).stdout == b"1 forgotten\n"
    assert list(status(*options)) == [None]


def test_lessons_follow_a_name_that_becomes_an_alias(tmp_path, database):
    before = site(tmp_path, database=database)
    learn(before, "spam", campaign("Monday"), user="robert@example.test")
    expected = points(before, campaign("Friday"), "robert@example.test")
    after = site(tmp_path, database=database, aliases=ALIASES)
    after.classify([campaign("Friday")])
    assert points(before, campaign("Friday"), "robert@example.test") == expected, (
        "a scan is no change"
    )
    learn(after, None, campaign("never learned"))
    assert points(after, campaign("Friday"), BOB) == expected > 5


def test_a_user_s_word_stands_when_the_site_learns_otherwise_later(tmp_path):
    learner = site(tmp_path)
    learn(learner, "ham", campaign("Monday"), user=BOB)
    learn(learner, "spam", campaign("Monday"), campaign("Sunday"))
    assert points(learner, campaign("Friday"), BOB) < 5 < points(learner, campaign("Friday"), CAT)


def test_a_maildir_s_lessons_go_to_the_user_whom_its_mail_names(tmp_path):
    raw = f"Delivered-To: {BOB}\r\n".encode() + arrived(campaign("Monday"))
    inbox, other = (make_folder(tmp_path / name / "Maildir") for name in ("bob", "cat"))
    filterd("learn", "--spam", "-", "--user", inbox, stdin=campaign("Sunday"))
    assert list(status()) == [None, str(inbox)]
    deliver(inbox, raw)
    filterd("watch", "--once", inbox, other)
    filterd("learn", "--spam", "-", "--user", other, stdin=raw.replace(b"To: bob", b"To: cat"))
    assert list(status()) == [None, BOB, CAT]


def test_the_site_learns_only_while_enough_users_agree(tmp_path, database):
    learner = site(tmp_path, database=database)

    def is_junked_for_all():
        return points(learner, campaign("Friday"), EVE) > 5

    learn(learner, "spam", *map(campaign, "abcd"), user=BOB)
    learn(learner, "spam", campaign("Tuesday"), user=CAT)
    assert not is_junked_for_all()
    learn(learner, "spam", campaign("Sunday"), user=DAN)
    assert is_junked_for_all()
    learn(learner, "ham", campaign("e"), user="fay@example.test")
    assert not is_junked_for_all()
    learn(learner, None, campaign("e"), user="fay@example.test")
    assert is_junked_for_all()
    learner.learned.learner.forget_all(DAN)
    learner.learned.recall.expect_change()
    assert not is_junked_for_all()


def test_users_agree_on_a_text_whoever_sends_it_but_never_overrule_the_operator(tmp_path):
    learner = site(tmp_path)
    copies = [campaign("Monday", f"Tom <tom@{n}.example>") for n in range(4)]
    learn(learner, "ham", copies[0], user=SITE)
    for user, copy in zip((BOB, CAT, DAN), copies, strict=False):
        learn(learner, "spam", copy, user=user)
    row = status("--state-dir", tmp_path)[None]
    assert (row["ham"], row["spam"], row["agreed"]) == (1, 2, 2)
    learn(learner, "ham", campaign("of another kind", "Tom <tom@1.example>"), user=EVE)
    assert status("--state-dir", tmp_path)[None]["agreed"] == 2
