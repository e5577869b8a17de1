"""The Maildir++ quota file, when it is missing, damaged or planted."""

import os

import pytest

from filterd.mailboxes.maildir import Entry, Maildir
from filterd.mailboxes.maildir_layout import Location
from filterd.mailboxes.maildir_names import FileName
from tests.watch.support import NOBODY, contents, make_folder

ENTRY = Entry("", "new", FileName("1.host"))


@pytest.fixture
def root(tmp_path):
    return make_folder(tmp_path.resolve() / "Maildir")


@pytest.fixture
def maildir(root):
    with Maildir(Location(str(root))) as opened:
        yield opened


def deliver(maildir):
    maildir.deliver(ENTRY, b"12345", maildir.ownership, 0)


def test_each_change_counts_once(root, maildir):
    (root / "maildirsize").write_text("1000S\n70 2\n")
    deliver(maildir)
    deliver(maildir)
    assert [maildir.remove(ENTRY), maildir.remove(ENTRY)] == [True, False]
    assert (root / "maildirsize").read_text() == "1000S\n70 2\n5 1\n-5 -1\n"


def test_no_line_takes_the_place_of_the_limits(root, maildir):
    deliver(maildir)
    assert not (root / "maildirsize").exists()
    (root / "maildirsize").touch()
    maildir.remove(ENTRY)
    assert (root / "maildirsize").read_text() == ""


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_is_not_written_through_and_the_mail_still_arrives(root, maildir, caplog, link):
    if link is os.link:
        if os.geteuid():
            pytest.skip("needs root")
        os.chown(root, NOBODY, NOBODY)
    (other := root.parent / "other").write_text("precious\n")
    link(other, root / "maildirsize")
    deliver(maildir)
    assert (other.read_text(), contents(root)) == ("precious\n", [b"12345"])
    assert "quota was not updated" in caplog.text
