"""Folders whose names leave open what is in them, such as "Spam/Ham"."""

from contextlib import contextmanager

import pytest

from tests.support.mail import ham
from tests.watch.support import contents, deliver, files, junk, refile, relayed
from tests.watch.test_learning import catch, no_waiting, ways  # noqa: F401 (a fixture)

unclear = pytest.mark.parametrize("name", [".Spam.Ham", ".Junk.False positives", ".Orders.Bulk"])


@contextmanager
def older_version():
    """It took every one of these folders for junk, and its ledger says so."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("filterd.frontends.watch.survey.role_of", lambda *_: "junk")
        yield


@unclear
def test_spam_is_not_moved_there_and_filing_there_is_no_lesson(site, name):
    folder, good = site.folder(name), deliver(site.inbox, ham(), "")
    deliver(site.inbox, junk())
    assert site.run() == ["kept", "moved"]
    assert (contents(site.junk), contents(folder)) == ([junk()], [])
    for file in (good, *files(site.junk)):
        refile(file, folder)
    assert (site.run(), site.taught) == ([], [])


@ways
def test_spam_that_comes_back_through_one_stays_in_the_inbox(site, move):
    move(catch(site, relayed(junk())), first := site.folder(".Junk.Unsure"))
    site.run()
    move(files(first)[0], folder := site.folder(".Junk.False positives"))
    site.run()
    move(files(folder)[0], site.inbox)
    assert (site.run(), site.taught, len(files(site.inbox))) == ([], [], 1)


def test_archiving_junk_by_year_is_no_rescue(site):
    file = refile(catch(site, junk()), site.folder(".Junk.2023"))
    assert (site.run(), site.taught) == ([], [])
    refile(file, site.inbox)
    assert (site.run(), site.taught) == ([], [-1])


def test_the_configured_junk_folder_is_not_unclear(site):
    folder = site.folder(".Filtered.Junk")
    deliver(site.inbox, junk())
    assert site.run(junk_folder="Filtered/Junk") == ["moved"]
    refile(files(folder)[0], site.inbox)
    assert (site.run(junk_folder="Filtered/Junk"), site.taught) == ([], [-1])


@ways
@pytest.mark.parametrize("route", [["."], [".Orders"], [".Trash", "."], [".Spam.Ham", "."]])
def test_what_an_older_ledger_took_for_junk_gives_no_lesson(site, move, route):
    deliver(folder := site.folder(".Orders.Bulk"), relayed(ham()), "S", age=86_400)
    with older_version():
        site.run()
    assert (site.run(), site.taught) == ([], [])
    for name in route:
        move(files(folder)[0], folder := site.folder(name))
        site.run()
        assert (site.taught, len(files(folder))) == ([], 1)


def test_nor_does_it_once_the_folder_is_renamed(site):
    deliver(folder := site.folder(".Orders.Bulk"), ham(), "S", age=86_400)
    with older_version():
        site.run()
    folder = folder.rename(site.inbox / ".Orders.Large")
    site.run()
    refile(files(folder)[0], site.inbox)
    assert (site.run(), site.taught) == ([], [])


def test_a_second_delivery_of_spam_that_lies_there_is_still_caught(site):
    deliver(site.folder(".Orders.Bulk"), junk(), "", age=86_400)
    with older_version():
        site.run()
    deliver(site.inbox, junk())
    assert (site.run(), site.taught) == (["moved"], [])
