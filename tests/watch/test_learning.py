"""What filing teaches, and what it must not."""

import os
import time

import pytest

from filterd.frontends.filing import steps
from filterd.state.ledger import Records
from tests.support.mail import ham, spam
from tests.support.processes import filterd
from tests.support.state import learn
from tests.watch.support import (
    campaign,
    contents,
    deliver,
    files,
    junk,
    make_folder,
    refile,
    relayed,
)


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("filterd.frontends.watch.batch._SETTLING_SECONDS", 0)
    monkeypatch.setattr(steps, "_REPEAT_SECONDS", 0.05)


def by_link(file, folder):
    os.link(file, folder / "cur" / f"{time.time_ns()}.other:2,")
    file.unlink()


def by_copy(file, folder):
    deliver(folder, b"Status: O\n" + file.read_bytes().replace(b"\r\n", b"\n"), "")
    file.unlink()


def by_sync_without_expunge(file, folder):
    deliver(folder, b"X-TUID: abc\n" + file.read_bytes(), fields=",U=9")
    file.rename(file.parent.parent / "cur" / f"{file.name.partition(':')[0]}:2,T")


ways = pytest.mark.parametrize("move", [refile, by_link, by_copy, by_sync_without_expunge])


def catch(site, raw):
    deliver(site.inbox, raw)
    assert site.run() == ["moved"]
    return files(site.junk)[-1]


@ways
def test_the_next_of_a_campaign_follows_the_first(site, move):
    first = deliver(site.inbox, campaign(1))
    assert site.run() == ["kept"]
    move(first, site.folder(".Junk"))
    deliver(site.inbox, campaign(2))
    assert site.run() == ["moved"]
    assert site.taught == [1]


@ways
@pytest.mark.parametrize("target", [".", ".Archive"])
def test_a_rescue_teaches_ham_and_is_final(site, move, target):
    move(catch(site, junk()), folder := site.folder(target))
    assert site.run() == []
    assert site.taught == [-1]
    move(files(folder)[0], site.folder(".Later"))
    site.run()
    move(files(site.inbox / ".Later")[0], site.inbox)
    assert site.run(existing=True) == []


def test_mail_like_a_rescued_message_is_kept(site):
    refile(catch(site, spam(1)), site.inbox)
    deliver(site.inbox, spam(2))
    assert site.run() == ["kept"]


@ways
def test_junk_from_before_the_first_start_can_be_rescued(site, move):
    file = deliver(site.folder(".Junk"), junk(), "S", age=86_400)
    site.run()
    assert site.taught == []
    move(file, site.inbox)
    assert (site.run(), site.taught) == ([], [-1])


@ways
def test_old_mail_can_be_reported(site, move):
    file = deliver(site.folder(".Archive"), ham(), "S", age=86_400)
    site.run()
    move(file, site.folder(".Junk"))
    (moved,) = files(site.junk)
    moved.rename(site.junk / "cur" / f"{moved.name.partition(':')[0]}:2,S")
    site.run()
    assert site.taught == [1]


def test_a_change_of_mind_corrects_the_lesson(site):
    file = deliver(site.inbox, ham())
    site.run()
    for folder, sign in [(site.folder(".Junk"), 1), (site.inbox, -1), (site.junk, 1)]:
        file = refile(file, folder)
        assert (site.run(), site.taught) == ([], [sign])


@ways
def test_trash_teaches_nothing_until_the_message_comes_back(site, move):
    move(catch(site, junk()), trash := site.folder(".Trash"))
    assert (site.run(), site.taught) == ([], [])
    move(files(trash)[0], site.inbox)
    assert (site.run(), site.taught) == ([], [-1])


def test_what_another_filter_puts_in_junk_teaches_nothing(site):
    site.folder(".Junk")
    site.run()
    deliver(site.junk, ham(1))
    deliver(site.junk, b"X-Spam-Flag: YES\n" + ham(2), "S")
    assert (site.run(), site.taught) == ([], [])


@pytest.mark.parametrize("raw", [junk(), relayed(junk())], ids=["local", "relayed"])
def test_a_second_delivery_of_the_same_spam_is_no_rescue(site, raw):
    catch(site, raw)
    catch(site, raw)
    for file in files(site.junk):
        file.unlink()
    site.run()
    catch(site, raw)
    assert site.taught == []


@pytest.mark.parametrize("name", [".Backup", "[Gmail]/All Mail"])
def test_a_backup_of_spam_is_no_rescue(site, monkeypatch, name):
    monkeypatch.setattr(steps, "_COPY_SECONDS", 0.05)
    file = catch(site, relayed(junk()))
    deliver(site.folder(name), relayed(junk()), fields=",U=1")
    site.run()
    file.unlink()
    assert (site.run(), site.taught) == ([], [])


def test_a_synced_rescue_waits_in_the_inbox_until_junk_is_synced_too(site):
    file = catch(site, relayed(junk()))
    deliver(site.inbox, relayed(junk()), fields=",U=2")
    assert (site.run(), site.taught) == ([], [])
    file.unlink()
    assert (site.run(), site.taught) == ([], [-1])


def test_renaming_a_folder_teaches_nothing(site):
    catch(site, junk())
    deliver(site.folder(".Lists"), ham(), "S")
    site.run()
    site.junk.rename(site.inbox / ".Old")
    (site.inbox / ".Lists").rename(site.inbox / ".Spam")
    assert (site.run(), site.taught) == ([], [])


def test_nor_does_renaming_junk_if_it_is_then_made_again(site):
    catch(site, junk())
    site.junk.rename(site.inbox / ".Old")
    site.folder(".Junk")
    assert (site.run(), site.taught) == ([], [])


def test_a_rescue_is_final_without_learning(site):
    refile(catch(site, junk()), site.inbox)
    assert (site.run(learn=False), site.run(), site.taught) == ([], [], [])


def test_a_rescue_is_final_after_a_crash_that_followed_the_move(site, monkeypatch):
    deliver(site.inbox, junk())
    with monkeypatch.context() as patch:
        patch.setattr(Records, "add", lambda *_: 1 / 0)
        site.run()
    time.sleep(0.02)  # a tick of the file system's clock
    refile(files(site.junk)[0], site.inbox)
    assert (site.run(), contents(site.inbox)) == ([], [junk()])


def test_one_user_cannot_spoil_anothers_filter(site, tmp_path):
    other = make_folder(tmp_path / "other")
    first = deliver(site.inbox, campaign(1))
    site.run(site.inbox, other)
    refile(first, site.folder(".Junk"))
    for inbox in (site.inbox, other):
        deliver(inbox, campaign(2))
    site.run(site.inbox, other)
    assert (contents(site.inbox), contents(other)) == ([], [campaign(2)])


def test_shared_lessons_apply_until_a_user_overrules_them(site):
    learn(site.classifier, "spam", campaign(1))
    refile(catch(site, campaign(2)), site.inbox)
    deliver(site.inbox, campaign(3))
    assert site.run() == ["kept"]


def test_a_maildir_can_start_from_its_folders(site):
    deliver(site.folder(".Junk"), campaign(1), "S")
    own_state = f"{site.state}/maildirs{site.inbox}"
    filterd("learn", "--maildir", site.inbox, "--state-dir", own_state)
    deliver(site.inbox, campaign(2))
    assert site.run() == ["moved"]


def test_a_lesson_waits_for_a_damaged_learner_and_the_rescue_stands(site):
    refile(catch(site, junk()), site.inbox)
    (site.state / "learned.sqlite").write_text("damaged " * 100)
    assert site.run() == []
    assert "not a database" in site.problems.pop()
    (site.state / "learned.sqlite").unlink()
    assert (site.run(), site.taught) == ([], [-1])
