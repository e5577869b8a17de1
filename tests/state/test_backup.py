import json
import shutil
import tarfile

import pytest

from tests.learning.support import BOB, CAT, campaign
from tests.support.mail import ham, spam
from tests.support.processes import filterd, scan_rows
from tests.support.state import status
from tests.test_stored import STORED


def options_for(folder, database=None):
    folder.mkdir(exist_ok=True)
    (folder / "c.yaml").write_text(json.dumps({"database": database, "state_dir": str(folder)}))
    return "--config", folder / "c.yaml"


def everything(options):
    learned = {user: (row["ham"], row["spam"]) for user, row in status(*options).items()}
    (row,) = scan_rows("-", "--user", BOB, *options, stdin=campaign("Friday"))
    listed = filterd("quarantine", "list", "--format=jsonl", "--since=2000-01-01", *options).stdout
    raw = filterd("quarantine", "show", json.loads(listed)["id"], "--raw", *options).stdout
    return learned, row["points"], listed, raw


@pytest.fixture(scope="module")
def backed_up(tmp_path_factory):
    """The file, and what it must hold."""
    folder = tmp_path_factory.mktemp("backup")
    options = options_for(shutil.copytree(STORED / "watcher/state", folder / "state"))
    filterd("learn", "--spam", "-", "--user", BOB, *options, stdin=campaign("Monday"))
    filterd("learn", "--ham", "-", *options, stdin=ham())
    done = filterd("backup", folder / "backup.tar", *options)
    assert done.stdout == b"backed up: 3 learned, 1 quarantined\n"
    assert (folder / "backup.tar").stat().st_mode & 0o077 == 0
    return folder / "backup.tar", everything(options)


def test_a_site_moves_to_either_database_and_back(backed_up, tmp_path, database):
    (backup, expected), there = backed_up, options_for(tmp_path / "there", database)
    assert filterd("restore", backup, *there).stdout == b"restored: 3 learned, 1 quarantined\n"
    assert filterd("restore", backup, *there).stdout == b"restored: 0 learned, 0 quarantined\n"
    assert everything(there) == expected
    assert (tmp_path / "there/watch/ledger.sqlite").exists()
    filterd("backup", tmp_path / "again.tar", *there)
    filterd("restore", tmp_path / "again.tar", *(back := options_for(tmp_path / "back")))
    assert everything(back) == expected


def test_a_restore_adds_unless_it_is_to_replace(backed_up, tmp_path):
    options = options_for(tmp_path)
    for user in (BOB, CAT):
        filterd("learn", "--ham", "-", "--user", user, *options, stdin=spam())
    filterd("restore", backed_up[0], *options)
    assert [(it["ham"], it["spam"]) for it in map(status(*options).get, (BOB, CAT))] == [
        (1, 1),
        (1, 0),
    ]
    filterd("restore", "--replace", backed_up[0], *options)
    assert everything(options) == backed_up[1]


@pytest.mark.parametrize(
    "damage", ["empty", "text", "inside a member", "between members", "altered"]
)
def test_a_damaged_backup_changes_nothing(backed_up, tmp_path, damage):
    whole = backed_up[0].read_bytes()
    with tarfile.open(backed_up[0]) as archive:
        last = archive.getmembers()[-1].offset
    cut = {
        "empty": b"",
        "text": b"no tar" * 999,
        "inside a member": whole[:9000],
        "between members": whole[:last],
        "altered": whole.replace(b"Urgent", b"urgent"),
    }
    (tmp_path / "cut.tar").write_bytes(cut[damage])
    done = filterd("restore", tmp_path / "cut.tar", "--state-dir", tmp_path / "state", status=1)
    assert b"backup of filterd" in done.stderr and not (tmp_path / "state").exists()


def test_format_1_moves_into_a_shared_database_by_itself(tmp_path, postgresql):
    url, results = postgresql.new_database(), []
    for name in "ab":  # two hosts with copies of the same state
        shutil.copytree(STORED / "watcher/state", tmp_path / name)
        shutil.copy(STORED / "learned.sqlite", tmp_path / name)
        results.append(everything(options_for(tmp_path / name, url)))
        assert not list((tmp_path / name / "quarantine").iterdir())
    assert results[0] == results[1]
    assert results[0][0] == {None: (0, 1), "/srv/mail/bob/Maildir": (1, 0)}


def test_damaged_lessons_cost_nothing_else_and_can_be_replaced(backed_up, tmp_path):
    options = options_for(tmp_path)
    (tmp_path / "learned.sqlite").write_bytes(b"damaged " * 999)
    done = filterd("restore", backed_up[0], *options, status=1)
    assert b"--replace" in done.stderr and b"1 quarantined" in done.stdout
    assert b"1 quarantined" in filterd("backup", tmp_path / "b.tar", *options, status=1).stdout
    whole = shutil.copy(backed_up[0], tmp_path / "nightly.tar")
    filterd("backup", "--overwrite", whole, *options, status=1)
    done = filterd("restore", "--replace", f"{whole}.incomplete", *options, status=1)
    assert b"lacks the lessons" in done.stderr
    filterd("restore", "--replace", whole, *options)
    assert everything(options) == backed_up[1]
