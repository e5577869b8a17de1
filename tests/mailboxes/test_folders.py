"""What a folder is for, by its name and by where it lies."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.mailboxes.folders import role_of
from filterd.mailboxes.maildir_layout import role_on_disk
from tests.support.mail import ham
from tests.support.processes import filterd
from tests.watch.support import deliver, make_folder

ROLES = {
    "junk": ".Junk|.INBOX.Junk|INBOX/Spam|INBOX/.Spam|[Gmail]/Spam|[Google Mail].Spam|.Bulk Mail"
    "|[Gmail].sbd/Spam|.Junk.2023|Junk/2023/05|.INBOX.Spam.2023-05|.Ind&AOk-sirables",
    "sent": ".Sent Items|.Sent.2020|.Sent.Clients|[Gmail]/Sent Mail|.INBOX.Sent",
    "trash": ".Trash.Junk|.Trash.Orders|.INBOX.Trash.Sent|[Gmail]/Bin",
    "drafts": ".Entw&APw-rfe|.Drafts.Old",
    "ordinary": ".|INBOX|.INBOX.Orders|.SpamAssassin|.Not spam|.Archive.2023|.Junkers",
    "unclear": ".Spam.Ham|.Junk.False positives|.Junk.2023.Keep|.Junk.Old|.Junk.Trash|.Junk.INBOX"
    "|.Bulk|.Orders.Bulk|.Clients.Spam|Filtered/Junk|.Clients.INBOX.Junk|.Sent.Spam|.Invoices.Sent"
    "|.Garden.Bin|Lists/spam.example.org|.Junk 2023|.Spam-2023-05|.LearnSpam|.Old junk|.Quarantine"
    "|.Spam (old)|.Spam reports|.Spam-Verdacht|.Unerw&APw-nscht",
}


@pytest.mark.parametrize(
    ("folder", "role"), [(name, role) for role, names in ROLES.items() for name in names.split("|")]
)
def test_folder_roles(folder, role):
    assert role_of(Path(folder)) == role


@pytest.mark.parametrize(
    ("folder", "junk_name", "role"),
    [
        (".Filtered.Junk", "Filtered/Junk", "junk"),
        ("Filtered/Junk", "Filtered/Junk", "junk"),
        (".Filtered.Bad.2023", "Filtered/Bad", "junk"),
        (".Filtered.Bad.Keep", "Filtered/Bad", "unclear"),
        (".Filtered", "Filtered/Junk", "ordinary"),
        (".Filtered.Badges", "Filtered/Bad", "ordinary"),
        (".Junk", "Filtered/Junk", "junk"),
        (".Bulk", "Bulk", "junk"),
        (".M&APw-ll", "Müll", "junk"),
        (".M&APw-ll", "M&APw-ll", "junk"),
    ],
)
def test_the_configured_junk_folder_is_junk_wherever_it_lies(folder, junk_name, role):
    assert role_of(Path(folder), junk_name) == role


@given(st.lists(st.sampled_from(["INBOX", "Junk", "Bulk", "Sent", "Drafts", "Work", "2023"])))
def test_no_folder_with_a_junk_name_in_its_path_is_good_mail(levels):
    is_suspect = role_of(Path("/".join(levels))) in ("junk", "unclear")
    assert is_suspect or not {"Junk", "Bulk"} & set(levels)


TREE = {
    "junk/ann/Maildir": "ordinary",
    "junk/ann/Maildir/.Junk": "junk",
    "junk/ann/Maildir/.Spam.Ham": "unclear",
    "junk/bin/Maildir": "ordinary",
    "junk/bin/Maildir/Junk": "junk",
    "junk/bin/Maildir/Junk/Keep": "unclear",
    "junk/bin/Maildir/Clients/Spam": "unclear",
    "junk/bin/Maildir/Trash/Orders": "trash",
    "vmail/sent.example/bob": "ordinary",
    "vmail/sent.example/bob/.Sent": "sent",
    "vmail/sent.example/bob/.INBOX.Spam": "junk",
    "plain/cy": "ordinary",
    "plain/cy/Spam": "junk",
    "plain/cy/Clients": "ordinary",
    "plain/cy/Clients/Spam": "unclear",
    "synced/work/INBOX": "ordinary",
    "synced/work/[Gmail]/Spam": "junk",
    "synced/work/Clients": "ordinary",
    "synced/work/Clients/.Spam": "unclear",
    "copied/.Junk": "junk",
}


@pytest.mark.parametrize(("folder", "role"), TREE.items())
def test_a_role_is_the_same_whichever_directory_is_named(tmp_path, folder, role):
    for name in TREE:
        make_folder(tmp_path / name)
    part = Path(folder, "cur")
    named = [tmp_path / path for path in (part, *part.parents)]
    assert {role_on_disk(tmp_path / folder, path, None) for path in named} == {role}


@pytest.mark.parametrize("maildir", ["spam", "spam/Maildir"])
def test_the_inbox_of_a_user_called_spam_is_unclear(tmp_path, maildir):
    inbox = make_folder(tmp_path / maildir)
    folders = (inbox, make_folder(inbox / ".Junk"))
    assert [role_on_disk(folder, tmp_path, None) for folder in folders] == ["unclear", "junk"]


def test_learn_takes_each_maildir_under_a_directory_by_its_own_folders(tmp_path):
    homes, config = tmp_path / "homes", tmp_path / "config.yaml"
    config.write_text("watch: {junk_folder: Filtered/Bad}")
    hams = ["bin/Maildir", "ann/Maildir"]
    spams = ["bin/Maildir/.Junk", "ann/Maildir/.Filtered.Bad"]
    unclear = ["ann/Maildir/.Spam.Ham", "ann/Maildir/.Orders.Bulk"]
    files = {
        name: deliver(make_folder(homes / name), ham(number), "S")
        for number, name in enumerate(hams + spams + unclear)
    }
    assert filterd("learn", homes, "--config", config).stdout.startswith(b"4 learned")
    labelled = ["--ham", *map(files.get, hams + unclear), "--spam", *map(files.get, spams)]
    assert filterd("learn", *labelled).stdout == b"2 learned, 0 corrected, 4 known\n"
    assert filterd("learn", "--forget", homes).stdout.startswith(b"6 forgotten")
