import os
import shutil
from contextlib import closing

import pytest

from filterd.classifier import Classifier
from filterd.config import Actions, Config
from filterd.doctor.findings import Level
from filterd.doctor.state import check_state
from filterd.state.ledger import Ledger
from filterd.submission import Envelope, Submission
from tests.doctor.users import unprivileged
from tests.report.verdicts import entry
from tests.support.mail import spam
from tests.support.state import learn, quarantine_in


def findings(folder, **settings):
    return list(check_state(Config(state_dir=folder, **settings)))


def troubles(folder, **settings):
    found = findings(folder, **settings)
    assert all(each.advice for each in found if each.level is not Level.OK)
    return [(each.level, each.subject) for each in found if each.level is not Level.OK]


def learn_one(folder):
    learn(Classifier(Config(state_dir=folder)), "spam", spam())


def hold(folder):
    with quarantine_in(folder) as quarantine:
        return (
            folder / "quarantine" / quarantine.add(Submission(spam()), Envelope(), entry(9)[1]).id
        )


def test_a_missing_folder_is_fine_and_is_not_made(tmp_path):
    assert troubles(tmp_path / "a" / "b") == []
    assert list(tmp_path.iterdir()) == []


def test_a_file_in_the_folders_place(tmp_path):
    (tmp_path / "file").touch()
    assert troubles(tmp_path / "file" / "state") == [(Level.FAULT, "state")]


def test_a_read_only_folder_is_a_fault_only_if_something_writes_there(open_folder):
    open_folder.chmod(0o555)
    with unprivileged():
        assert troubles(open_folder) == [(Level.WARNING, "state")]
        holding = Actions(quarantine_points=10)
        assert troubles(open_folder, actions=holding) == [(Level.FAULT, "state")]


def test_a_folder_that_may_not_be_entered(open_folder):
    (open_folder / "closed").mkdir(0)
    with unprivileged():
        assert troubles(open_folder / "closed" / "state") == [(Level.FAULT, "state")]


def test_a_folder_that_anyone_can_change(tmp_path):
    tmp_path.chmod(0o777)
    assert f"chmod 700 {tmp_path}" in [found.advice for found in findings(tmp_path)]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_what_root_left_in_a_services_folder(tmp_path):
    hold(tmp_path)
    shutil.chown(tmp_path, "nobody")
    assert f"chown -R nobody {tmp_path}" in [found.advice for found in findings(tmp_path)]


def test_healthy_state_is_left_as_it_was(tmp_path):
    learn_one(tmp_path)
    hold(tmp_path)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    _, learned, quarantine = findings(tmp_path)
    assert learned.text.startswith("intact")
    assert quarantine.text == "1 message quarantined and intact"
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("offset", [0, 4096], ids=["heading", "examples"])
def test_damaged_learned_state(tmp_path, offset):
    learn_one(tmp_path)
    with (tmp_path / "learned.sqlite").open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 4096)
    assert troubles(tmp_path) == [(Level.FAULT, "learned")]


@pytest.mark.parametrize("kept", [slice(20), slice(-20)], ids=["heading", "message"])
def test_a_held_message_that_was_cut_short(tmp_path, kept):
    hold(tmp_path)
    path = hold(tmp_path)
    path.write_bytes(path.read_bytes()[kept])
    *_, intact, damaged = findings(tmp_path)
    assert intact.text == "1 message quarantined and intact"
    assert damaged.level is Level.FAULT
    assert path.name in damaged.text


def test_mail_held_past_its_time(tmp_path):
    path = hold(tmp_path)
    old = "20200101" + path.name[8:]
    path.with_name(old).write_bytes(path.read_bytes().replace(path.name.encode(), old.encode()))
    assert findings(tmp_path)[-1].text == "1 message quarantined for more than 30 days"


def test_a_maildirs_own_learned_state_of_format_1_is_checked(tmp_path):
    folder = tmp_path / "maildirs/home/ann/Maildir"
    folder.mkdir(parents=True)
    (folder / "learned.sqlite").write_bytes(b"not a database" * 100)
    assert troubles(tmp_path) == [(Level.FAULT, "learned")]


def test_the_watchers_ledger_is_checked_in_use_and_at_rest(tmp_path):
    with closing(Ledger(tmp_path)) as ledger:
        assert troubles(tmp_path) == []
    files = set(tmp_path.rglob("*"))
    assert troubles(tmp_path) == []
    assert set(tmp_path.rglob("*")) == files
    ledger.path.write_bytes(b"not a database" * 100)
    assert troubles(tmp_path) == [(Level.FAULT, "state")]


@pytest.mark.parametrize("name", ["lists", "console", "history", "digests"])
def test_a_damaged_database_of_the_console(tmp_path, name):
    (tmp_path / f"{name}.sqlite").write_bytes(b"no database" * 100)
    assert troubles(tmp_path) == [(Level.FAULT, name)]
