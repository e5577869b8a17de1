"""What an earlier release stored must open whole in this one. See tests/stored/README.md.

Only the command line and the documented Python names are used, so these outlive the internals.
"""

import json
import os
import re
import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
import yaml

from filterd import Classifier, load_config
from tests.doctor.users import unprivileged
from tests.proxy.peers import Sink
from tests.support.mail import ham, message, spam
from tests.support.processes import filterd
from tests.support.state import status

STORED = Path(__file__).parent / "stored" / "1"
EXPECTED = json.loads((STORED / "expected.json").read_bytes())


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy, as opening a file may upgrade it."""
    monkeypatch.chdir(copy := shutil.copytree(STORED, tmp_path / "stored"))
    return copy


def outcome(config_file, raw):
    (verdict,) = Classifier(load_config(config_file)).classify([raw])
    return {
        "verdict": verdict.label,
        "points": pytest.approx(verdict.points, abs=0.01),
        "tests": sorted(reason.name for reason in verdict.reasons),
    }


def assert_scores_as_it_did(config_file, expected):
    raws = {name: (STORED / f"mail/{name}.eml").read_bytes() for name in expected}
    assert {name: outcome(config_file, raw) for name, raw in raws.items()} == expected


def write_config(folder, **settings):
    (folder / "test.yaml").write_text(json.dumps(settings, default=str))
    return folder / "test.yaml"


def config_file(path, has_version):
    if not has_version:
        text, count = re.subn(r"(?m)^version: 1\n", "", path.read_text())
        assert count == 1
        path.write_text(text)
    return path


def assert_holds(loaded, written, name="config"):
    if isinstance(written, dict):
        for key, value in written.items():
            assert_holds(getattr(loaded, key), value, f"{name}.{key}")
    elif isinstance(written, list):
        for pair in zip(loaded, written, strict=True):
            assert_holds(*pair, name)
    elif isinstance(written, str):  # as a path, an address or a network
        assert written in str(loaded), name
    else:
        assert loaded == written, name


@pytest.mark.parametrize("has_version", [True, False])
@pytest.mark.parametrize("name", ["config.yaml", "changed.yaml"])
def test_every_setting_keeps_its_value(stored, name, has_version):
    written = yaml.safe_load((stored / name).read_bytes())
    for key in ("version", "threshold", "allow", "block"):  # the scores show what these mean
        del written[key]
    assert_holds(load_config(config_file(stored / name, has_version)), written)


@pytest.mark.parametrize("has_version", [True, False])
def test_a_changed_config_scores_as_it_did(stored, has_version):
    changed = config_file(stored / "changed.yaml", has_version)
    assert_scores_as_it_did(changed, EXPECTED["changed.yaml"])


def test_a_bundle_scores_as_it_did(stored):
    assert_scores_as_it_did(write_config(stored, model="model"), EXPECTED["model"])


def test_a_bundle_can_learn(stored):
    config = write_config(stored, model="model")
    filterd("learn", "--spam", "mail/doubtful.eml", "--config", config)
    assert outcome(config, (stored / "mail/doubtful.eml").read_bytes())["verdict"] == "spam"


def test_learned_state_applies_and_knows_its_messages(stored):
    config = write_config(stored, state_dir=stored)
    assert "LEARNED_SPAM" in outcome(config, ham())["tests"]
    assert b"1 known" in filterd("learn", "--spam", "-", "--config", config, stdin=ham()).stdout
    filterd("learn", "--forget", "--spam", "-", "--config", config, stdin=ham())
    assert "LEARNED_SPAM" not in outcome(config, ham())["tests"]


def quarantined(state):
    listed = filterd("quarantine", "list", "--format", "jsonl", "--state-dir", state).stdout
    return [json.loads(line) for line in listed.splitlines()]


def test_mail_quarantined_from_smtp_is_released_with_its_envelope(stored):
    (row,) = quarantined(stored)
    assert (row["sender"], row["recipients"]) == ("ann@example.org", ["bob@example.test"])
    assert (row["subject"], round(row["points"], 2)) == ("URGENT ASSISTANCE NEEDED", 12.46)
    assert filterd("quarantine", "show", row["id"], "--raw", "--state-dir", stored).stdout == spam()
    with Sink() as sink:
        relay = f"127.0.0.1:{sink.port}"
        filterd("quarantine", "release", row["id"], "--relay", relay, "--state-dir", stored)
    (received,) = sink.received
    assert received.original == spam()
    assert received.commands[-2].startswith(b"MAIL FROM:<ann@example.org> BODY=8BITMIME")
    assert received.commands[-1] == b"RCPT TO:<bob@example.test> NOTIFY=NEVER"
    assert quarantined(stored) == []


class Watched:
    """The stored maildir and the watcher's state, moved to where the test can write."""

    _OLD_ROOT = "/srv/mail/bob/Maildir"

    def __init__(self, stored):
        self._stored = stored
        self.root, self.state = (stored / "watcher/Maildir").resolve(), stored / "watcher/state"
        for folder in (self.root, self.root / ".Junk"):  # git keeps no empty folder
            for part in ("cur", "new", "tmp"):
                (folder / part).mkdir(exist_ok=True)
        (rescued,) = (self.root / "cur").iterdir()
        rescued.rename(f"{rescued}:2,")  # uv refuses a source distribution with a colon in a name
        # The maildir's path is in the ledger, in the quarantined file and in a folder's name.
        with closing(sqlite3.connect(self.state / "watch/ledger.sqlite")) as ledger, ledger:
            ledger.execute("UPDATE maildirs SET root = ?", (os.fsencode(self.root),))
        (held,) = (self.state / "quarantine").iterdir()
        old, new = (json.dumps(str(root)).encode() for root in (self._OLD_ROOT, self.root))
        held.write_bytes(held.read_bytes().replace(old, new))
        self.own_state = Path(f"{self.state}/maildirs{self.root}")
        os.renames(f"{self.state}/maildirs{self._OLD_ROOT}", self.own_state)

    def run(self, *arguments, **settings):
        config = write_config(self._stored, model="model", state_dir=self.state, **settings)
        return filterd(*arguments, "--config", config).stderr.decode()

    def watch_blocking_everyone(self):
        """Whatever is judged goes to Junk, no matter what has been learned."""
        everyone = ["example.org", "example.net", "example.com"]
        return self.run("watch", "--once", self.root, block=everyone)

    def files(self, folder=""):
        """By the name in each one's Message-ID."""
        paths = [path for part in ("cur", "new") for path in (self.root / folder / part).iterdir()]
        return {re.search(r"Message-ID: <(.*)@", path.read_text())[1]: path for path in paths}


@pytest.fixture
def watched(stored):
    return Watched(stored)


def test_kept_and_rescued_mail_is_not_judged_again(watched):
    shutil.copy(STORED / "mail/note.eml", watched.root / "new/1736157700.note.mx")
    log = watched.watch_blocking_everyone()
    assert watched.files().keys() == {"kept", "rescued"}
    assert watched.files(".Junk").keys() == {"junked", "note"}
    assert (log.count("verdict="), log.count("learned=")) == (1, 0)


def move(path, folder, how):
    """As mail programs do: under its own name, or as a new file with the same content."""
    if how == "rename":
        path.rename(folder / "cur" / f"{path.name.partition(':')[0]}:2,")
    else:
        (folder / "cur/1736157700.copy.laptop:2,F").write_bytes(path.read_bytes())
        path.unlink()


@pytest.mark.parametrize("how", ["rename", "copy"])
def test_a_move_out_of_junk_is_still_a_rescue(watched, how):
    move(watched.files(".Junk")["junked"], watched.root, how)
    assert "learned=ham messages=1" in watched.watch_blocking_everyone()
    assert watched.files().keys() == {"kept", "rescued", "junked"}


@pytest.mark.parametrize("name", ["kept", "rescued"])
def test_a_move_into_junk_is_still_a_report(watched, name):
    move(watched.files()[name], watched.root / ".Junk", "rename")
    assert "learned=spam messages=1" in watched.watch_blocking_everyone()


def test_a_maildir_s_own_lessons_still_apply(watched):
    expected = EXPECTED["watcher learned"]
    shutil.copy(STORED / "watcher/like-rescued.eml", watched.root / "new/1736157700.like.mx")
    log = watched.run("watch", "--once", watched.root)
    assert "like-rescued" in watched.files()
    points, tests = re.search(r"points=(\S+) tests=(\S+)", log).groups()
    assert float(points) == pytest.approx(expected["points"], abs=0.1)
    assert sorted(tests.split(",")) == expected["tests"]


def test_a_maildir_s_own_lesson_can_be_forgotten(watched):
    options = ("--model", "model", "--state-dir", watched.own_state)
    done = filterd("learn", "--forget", "--ham", watched.files()["rescued"], *options)
    assert b"1 forgotten" in done.stdout


def test_mail_quarantined_from_a_maildir_is_released_with_its_mode(watched):
    expected = EXPECTED["watcher quarantine"] | {"recipients": [str(watched.root)]}
    arrived = datetime.fromisoformat(expected.pop("arrived"))
    (row,) = quarantined(watched.state)
    assert {key: row[key] for key in expected} == expected
    assert datetime.fromisoformat(row["arrived"]) == arrived

    watched.run("quarantine", "release", row["id"])
    released = watched.files()["quarantined"]
    (held,) = (STORED / "watcher/state/quarantine").iterdir()
    assert released.read_bytes() == held.read_bytes().partition(b"\n")[2]
    assert stat.S_IMODE(released.stat().st_mode) == 0o640
    assert released.stat().st_mtime == arrived.timestamp()
    assert quarantined(watched.state) == []
    watched.watch_blocking_everyone()
    assert released.exists()


def test_learned_state_applies_where_it_cannot_be_written(open_folder):
    shutil.copy(STORED / "learned.sqlite", open_folder)
    reader = Classifier(load_config(write_config(open_folder, state_dir=open_folder)))
    open_folder.chmod(0o555)
    with unprivileged():
        assert "LEARNED_SPAM" in reader.classify([ham()])[0].tests
    assert (open_folder / "learned.sqlite").read_bytes() == (STORED / "learned.sqlite").read_bytes()


def test_commands_that_start_together_take_it_over_once(watched):
    shutil.copy(STORED / "learned.sqlite", watched.state)
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(lambda _: filterd("pipe", "--state-dir", watched.state, stdin=ham()), range(4))
        )
    rows = status("--state-dir", watched.state).values()
    assert [(row["ham"], row["spam"]) for row in rows] == [(0, 1), (1, 0)]
    assert (watched.state / "learned.sqlite.format-1").read_bytes() == (
        STORED / "learned.sqlite"
    ).read_bytes()


def test_a_trial_converts_nothing(watched):
    shutil.copy(STORED / "learned.sqlite", watched.state)
    before = {path: path.read_bytes() for path in watched.state.rglob("learned*")}
    shutil.copy(STORED / "watcher/like-rescued.eml", watched.root / "new/1736157700.like.mx")
    assert "LEARNED_HAM" in watched.run("watch", "--once", "--dry-run", watched.root)
    watched.run("scan", watched.root)
    watched.run("learn", "--status")
    assert {path: path.read_bytes() for path in watched.state.rglob("learned*")} == before


def test_mail_in_a_folder_called_maildirs_stays_where_it_is(tmp_path):
    (mail := tmp_path / "maildirs/bob/new/1").parent.mkdir(parents=True)
    mail.write_bytes(ham())
    filterd("learn", "--ham", mail, "--state-dir", tmp_path)
    assert mail.exists()


def test_a_sender_that_was_learned_still_counts_from_any_network(stored):
    config = write_config(stored, state_dir=stored)
    received = b"Received: from a.example.net (a.example.net [192.0.2.7]) by mx.example.test\r\n"
    other = message("Lunch at one?", "Today")
    assert "LEARNED_SPAM" in outcome(config, received + other)["tests"]
