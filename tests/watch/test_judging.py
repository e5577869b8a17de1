"""Which mail is judged, and what happens to spam."""

import os
import re

import pytest

from filterd.classifier import Classifier
from filterd.errors import FilterdError
from filterd.mailboxes.maildir import Maildir
from filterd.state.ledger import Ledger
from tests.mailboxes.packing import COMPRESSORS
from tests.support.mail import ham, spam
from tests.support.state import quarantine_in, quarantined
from tests.watch.support import (
    NOBODY,
    contents,
    deliver,
    files,
    junk,
    make_folder,
    refile,
    snapshot,
)

DAY = 86_400


def give_away(file):
    file.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(file, NOBODY, NOBODY)
    return traits(file)


def traits(file):
    status = file.stat()
    flags = file.name.partition(":2,")[2]
    return status.st_uid, status.st_gid, status.st_mode, round(status.st_mtime, 3), flags


def held_messages(site):
    return quarantined(site.state)


def test_spam_moves_unchanged_to_a_new_subscribed_folder(site):
    deliver(site.inbox, ham())
    before = give_away(file := deliver(site.inbox, spam(), "F", age=DAY))
    assert site.run() == ["kept", "moved"]
    assert (contents(site.inbox), contents(site.junk)) == ([ham()], [spam()])
    assert traits(site.junk / "cur" / file.name) == before
    assert (site.inbox / "subscriptions").read_text() == "Junk\n"
    assert site.run() == []
    assert site.taught == []


def test_mail_read_or_filed_before_the_first_start_is_left_unless_asked(site):
    deliver(site.inbox, junk(1), "S", age=DAY)
    filed = deliver(site.folder(".Archive"), junk(2), "", age=DAY)
    deliver(site.inbox, junk(3), "", age=DAY)
    assert site.run() == ["moved"]
    refile(filed, site.inbox)
    deliver(site.inbox, junk(4), "S", age=DAY)  # migrated from another server
    deliver(site.inbox, junk(5), "S", fields=",U=5")  # read on another device
    deliver(site.inbox, junk(6), "T")
    assert site.run() == []
    assert site.run(existing=True) == ["moved"] * 4
    assert contents(site.inbox) == [junk(6)]


def test_mail_that_came_and_was_read_during_downtime_is_judged(site):
    site.run()
    deliver(site.inbox, junk(), "S")
    assert site.run() == ["moved"]


def test_a_change_of_flags_is_not_new_mail(site):
    file = deliver(site.inbox, ham())
    site.run()
    file.rename(site.inbox / "cur" / f"{file.name}:2,RS")
    assert site.run() == []


@pytest.mark.parametrize(
    ("inbox", "given", "others", "expected"),
    [
        (".", ".", [".Spam"], ".Spam"),
        (".", ".", ["Lists/Python"], "Junk"),
        (".", ".", ["Spam", "Sent"], "Spam"),
        ("INBOX", ".", ["[Gmail]/Spam"], "[Gmail]/Spam"),
        ("INBOX", "INBOX", [], "Junk"),
        ("Inbox", "*", ["Junk", "Sent"], "Junk"),
        ("INBOX", "INBOX", ["INBOX/.Sent"], "INBOX/.Junk"),
    ],
)
def test_layouts(site, tmp_path, inbox, given, others, expected):
    top = tmp_path / "account"
    for name in (inbox, *others):
        make_folder(top / name)
    deliver(top / inbox, junk())
    assert site.run(top / given) == ["moved"]
    assert contents(top / expected) == [junk()]
    assert site.run(top / given) == []


def test_a_user_called_inbox_does_not_own_the_neighbours(site, tmp_path):
    for user in ("inbox", "spam"):
        deliver(make_folder(tmp_path / "users" / user), junk())
        (tmp_path / "users" / user / "dovecot-uidlist").touch()
    assert site.run(tmp_path / "users/*") == ["moved"] * 2
    assert contents(tmp_path / "users/inbox/.Junk") == [junk()]


def test_a_named_folder_is_created_and_added_to_the_subscriptions(site):
    (site.inbox / "subscriptions").write_text("V\t2\n\nSent\n")
    deliver(site.inbox, junk())
    site.run(junk_folder="Filtered/Müll")
    assert contents(site.inbox / ".Filtered.M&APw-ll") == [junk()]
    assert (site.inbox / "subscriptions").read_text() == "V\t2\n\nSent\nFiltered\tM&APw-ll\n"


def test_keywords_keep_their_meaning(site):
    (site.inbox / "dovecot-keywords").write_text("0 Work\n1 Later\n")
    (site.folder(".Junk") / "dovecot-keywords").write_text("0 Other\n1 work\n")
    deliver(site.inbox, junk(), "Fab")
    site.run()
    assert files(site.junk)[0].name.endswith(":2,Fbc")
    assert (site.junk / "dovecot-keywords").read_text() == "0 Other\n1 work\n2 Later\n"


def test_a_namesake_in_junk_is_not_overwritten(site):
    for number in range(2):
        (site.inbox / "new/same").write_bytes(junk(number))
        assert site.run() == ["moved"]
    assert contents(site.junk) == [junk(0), junk(1)]


@pytest.mark.parametrize("method", COMPRESSORS)
def test_compressed_mail_is_read_or_left_unscanned(site, method):
    packed = COMPRESSORS[method](junk())
    deliver(site.inbox, packed)
    deliver(site.inbox, packed[:20] + junk())
    deliver(site.inbox, b"CRYPTED\x03\x07" + junk())
    assert site.run() == ["kept", "kept", "moved"]
    assert contents(site.junk) == [packed]


def test_tagging_delivers_a_new_file_with_true_sizes(site):
    raw = junk().replace(b"\r\n", b"\n")
    good = deliver(site.inbox, ham())
    before = give_away(deliver(site.inbox, raw, "Fa", age=DAY))
    assert site.run(action="tag") == ["kept", "tagged"]
    (file,) = set(files(site.inbox)) - {good}
    tagged = file.read_bytes()
    assert tagged.startswith(b"X-Spam-Flag: YES\n") and tagged.endswith(raw)
    sizes = re.search(r",S=(\d+),W=(\d+):", file.name).groups()
    assert sizes == (str(len(tagged)), str(len(tagged.replace(b"\n", b"\r\n"))))
    assert traits(file) == before
    assert site.run(action="tag") == []


def test_quarantine_and_release(site):
    before = give_away(deliver(site.inbox, junk(), "Fa", age=DAY))
    assert site.run(action="quarantine") == ["quarantined"]
    assert files(site.inbox) == []
    (held,) = held_messages(site)
    site.release(held.id)
    with quarantine_in(site.state) as quarantine:
        quarantine.write(held, junk())  # as after a crash just before it was deleted
    assert site.release(held.id)[:2] == ([str(site.inbox)], [])
    assert site.run(action="quarantine", existing=True) == []
    assert contents(site.inbox) == [junk()]
    assert traits(files(site.inbox)[0]) == before
    assert site.taught == [-1]


def test_release_to_a_maildir_that_is_gone_fails(site):
    deliver(site.inbox, junk())
    site.run(action="quarantine")
    site.inbox.rename(site.inbox.with_name("elsewhere"))
    (failure,) = site.release(held_messages(site)[0].id).failures
    assert "no longer a maildir" in failure
    assert held_messages(site)


def test_mail_for_the_postmaster_is_moved_and_never_quarantined(site):
    trace = (
        b"Received: from a (a [192.0.2.1]) by mx with ESMTP id 1 for <postmaster@example.test>;\n"
    )
    deliver(site.inbox, trace + junk())
    assert site.run(action="quarantine") == ["moved"]


@pytest.mark.parametrize(
    ("action", "step"),
    [("move", "move"), ("tag", "deliver"), ("tag", "remove"), ("quarantine", "remove")],
)
def test_an_interrupted_action_is_finished_without_a_duplicate(site, monkeypatch, action, step):
    deliver(site.inbox, junk())
    with monkeypatch.context() as patch:
        patch.setattr(Maildir, step, lambda *_: 1 / 0)
        assert site.run(action=action) == []
    assert len(site.run(action=action)) == 1
    places = [len(files(site.junk)), len(files(site.inbox)), len(held_messages(site))]
    assert places == [action == name for name in ("move", "tag", "quarantine")]
    assert site.taught == []


@pytest.mark.parametrize("action", ["move", "tag", "quarantine"])
def test_a_client_may_rename_the_file_at_the_last_moment(site, monkeypatch, action):
    file = deliver(site.inbox, junk())
    step = "move" if action == "move" else "remove"
    original = getattr(Maildir, step)

    def after_the_client(*arguments):
        if file.exists():
            file.rename(site.inbox / "cur" / f"{file.name}:2,F")
        return original(*arguments)

    monkeypatch.setattr(Maildir, step, after_the_client)
    assert len(site.run(action=action)) == 1
    left = files(site.inbox) + files(site.junk)
    assert len(left) + len(held_messages(site)) == 1
    assert all(file.name.endswith(":2,F") for file in left)


@pytest.mark.parametrize("action", ["move", "tag", "quarantine"])
def test_a_dry_run_changes_nothing(site, tmp_path, action):
    file = deliver(site.inbox, ham())
    deliver(site.inbox, junk(1))
    before = snapshot(tmp_path)
    assert site.run(dry_run=True, action=action) == ["kept", f"would-{action}"]
    assert snapshot(tmp_path) == before
    site.run()
    refile(file, site.junk)
    ledger = (site.state / "watch/ledger.sqlite").read_bytes()
    assert site.run(dry_run=True, action=action) == []
    assert (site.taught, (site.state / "watch/ledger.sqlite").read_bytes()) == ([], ledger)


def test_a_message_that_cannot_be_scored_stays_and_holds_up_no_other(site, monkeypatch):
    verdict_on = Classifier.assessment

    def failing(classifier, submission, *rest):
        if submission.raw == junk(1):
            os._exit(9)
        return verdict_on(classifier, submission, *rest)

    deliver(site.inbox, junk(1))
    deliver(site.inbox, junk(2))
    with monkeypatch.context() as patch:
        patch.setattr(Classifier, "assessment", failing)
        assert [site.run() for _ in range(4)] == [["moved"], [], [], []]
    assert "not scored yet: it crashed" in site.problems.pop()
    assert site.run() == ["moved"]


def test_the_record_does_not_outgrow_the_mail(site, monkeypatch):
    monkeypatch.setattr("filterd.state.ledger.MOST_DEPARTED", 10)
    for turn in range(4):
        for number in range(20):
            deliver(site.inbox, junk(turn * 20 + number))
        site.run()
        for file in files(site.junk):
            file.unlink()
    site.run()
    ledger = Ledger(site.state)
    assert ledger.run("SELECT count(*) <= 10 FROM files") == [(1,)]
    site.inbox.rename(site.inbox.with_name("elsewhere"))
    ledger.forget_missing_maildirs()
    assert len(ledger.run("SELECT * FROM maildirs")) == 1
    ledger.run("UPDATE maildirs SET missed = 1")
    ledger.forget_missing_maildirs()
    assert ledger.run("SELECT * FROM files") == ledger.run("SELECT * FROM maildirs") == []


def test_a_newer_record_is_refused(site):
    Ledger(site.state).run("PRAGMA user_version = 2")
    with pytest.raises(FilterdError, match="has format 2"):
        site.run()
