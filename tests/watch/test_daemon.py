"""`filterd watch` as a process: events, rescans, signals and SIGKILL."""

import os
import queue
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

import pytest

from filterd.frontends.watch.events import PortableEvents
from filterd.state.ledger import State
from tests.support.lab import program
from tests.support.mail import ham
from tests.support.processes import FILTERD, Daemon, filterd, free_port, wait_until
from tests.support.state import held_bytes, quarantined
from tests.watch.support import (
    campaign,
    contents,
    deliver,
    files,
    junk,
    make_folder,
    refile,
    taught,
)

IS_FULL_SIZE = bool(os.environ.get("FILTERD_FULL_SIZE"))


def wait_for_count(folder, count):
    wait_until(lambda: len(files(folder)) == count)


def test_events_alone_drive_judging_and_learning(tmp_path):
    inbox, port = make_folder(tmp_path / "Maildir"), free_port()
    junk_folder = inbox / ".Junk"
    config = {"watch": {"rescan_seconds": 3600}, "metrics": {"listen": f"127.0.0.1:{port}"}}
    with Daemon(tmp_path, "watch", inbox, config=config) as daemon:
        (inbox / "tmp/linked").write_bytes(junk(1))
        os.link(inbox / "tmp/linked", inbox / "new/linked")
        wait_for_count(junk_folder, 1)

        with (inbox / "new/written-in-place").open("wb", buffering=0) as file:
            file.write(junk(2)[:60])
            time.sleep(0.1)
            file.write(junk(2)[60:])
        wait_for_count(junk_folder, 2)

        shutil.rmtree(junk_folder)
        junk_folder.mkdir()
        time.sleep(0.1)  # so that the watcher sees it half made
        make_folder(junk_folder)
        first = deliver(inbox, campaign(1))
        wait_until(lambda: first.name in daemon.log)
        refile(first, junk_folder)
        deliver(inbox, campaign(2))
        wait_for_count(junk_folder, 2)

        refile(files(junk_folder)[0], make_folder(inbox / ".Archive"))
        wait_until(lambda: "learned=ham" in daemon.log)

        page = urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
        assert 'filterd_messages_total{outcome="moved",server="watch",verdict="spam"} 3' in page
        assert 'filterd_watch_lessons_total{label="spam"} 1' in page
        assert "Minutes" not in daemon.log
        assert daemon.stop() == 0


def test_serve_finds_new_maildirs_reloads_and_releases(tmp_path):
    watch = {"maildirs": [f"{tmp_path}/users/*/Maildir"], "rescan_seconds": 0.2}
    with Daemon(tmp_path, "serve", config={"watch": watch}) as daemon:
        inbox = make_folder(tmp_path / "users/ann/Maildir")
        deliver(inbox, junk(1))
        wait_for_count(inbox / ".Junk", 1)

        daemon.configure({"watch": watch | {"junk_folder": "../out"}})
        daemon.reload()
        assert "not reloaded" in daemon.log
        daemon.configure({"watch": watch | {"action": "quarantine"}})
        daemon.reload()

        shutil.rmtree(tmp_path / "users")
        wait_until(lambda: "watching 0" in daemon.log)
        deliver(make_folder(inbox), junk(2))
        wait_until(lambda: "quarantined" in daemon.log)
        (held,) = quarantined(daemon.state)
        filterd("quarantine", "release", held.id, *daemon.options)
        marker = deliver(inbox, ham())
        wait_until(lambda: marker.name in daemon.log)
        assert contents(inbox) == sorted([ham(), junk(2)])
        assert taught(daemon.state) == [-1]


def test_once_does_all_it_can_and_reports_the_rest(tmp_path):
    inbox = make_folder(tmp_path / "Maildir")
    deliver(inbox, junk())
    os.mkfifo(inbox / "new/two\nlines")
    log = filterd("watch", "--once", inbox, status=1).stderr.decode()
    assert f"filterd: {inbox}/new/two lines: not a regular file\n" in log
    assert contents(inbox / ".Junk") == [junk()]


@pytest.mark.parametrize(("arguments", "cause"), [([], "name one"), (["typo"], "typo: no maildir")])
def test_bad_arguments_get_one_line(arguments, cause):
    (line,) = filterd("watch", *arguments, status=1).stderr.decode().splitlines()
    assert cause in line


def test_events_on_other_systems(tmp_path):
    inbox, hints, events = make_folder(tmp_path), queue.SimpleQueue(), PortableEvents()
    with closing(events):
        events.watch(str(inbox), ["", "new", "cur"], hints.put)
        file = deliver(inbox, ham())
        assert wait_until(lambda: hints.get(timeout=5) == f"new/{file.name}")
        events.watch(str(inbox), [], hints.put)


@pytest.mark.parametrize("action", ["move", "tag", "quarantine"])
def test_a_burst_with_kills_loses_and_doubles_nothing(tmp_path, action):
    count, kills = (20_000, 12) if IS_FULL_SIZE else (600, 2)
    good, bad = ham(999_999), junk(999_999)
    raws = [(bad if n % 2 else good).replace(b"999999", b"%d" % n) for n in range(count)]
    inbox, rng = make_folder(tmp_path / "Maildir"), random.Random(5)
    with Daemon(tmp_path, "watch", inbox, "--action", action) as daemon:
        burst = threading.Thread(target=lambda: [deliver(inbox, raw) for raw in raws])
        burst.start()
        for _ in range(kills):
            goal = daemon.log.count("verdict=") + rng.randint(1, count // (2 * kills))
            wait_until(lambda goal=goal: daemon.log.count("verdict=") >= min(goal, count - kills))
            daemon.stop(signal.SIGKILL)
            daemon.start()
        burst.join()
        filterd("watch", inbox, "--action", action, "--once", *daemon.options)  # both at work
        assert daemon.stop() == 0

    held = held_bytes(daemon.state)
    kept = [raw for raw in contents(inbox) if not raw.startswith(b"X-Spam")]
    tagged = [raw[raw.index(b"From:") :] for raw in contents(inbox) if raw.startswith(b"X-Spam")]
    caught = {"move": contents(inbox / ".Junk"), "tag": tagged, "quarantine": held}
    assert kept == sorted(raws[::2])
    assert sorted(caught.pop(action)) == sorted(raws[1::2])
    assert not any(caught.values())
    assert taught(daemon.state) == []
    with closing(sqlite3.connect(daemon.state / "watch/ledger.sqlite")) as ledger:
        query = "SELECT count(*) FROM files WHERE state = ? AND departed IS NULL"
        assert ledger.execute(query, [State.KEPT]).fetchone() == (len(files(inbox)),)


@pytest.mark.parametrize("name", ["filterd-watch.service", "user/filterd-watch.service"])
def test_systemd_accepts_the_unit(tmp_path, name):
    text = (Path(__file__).parents[2] / "systemd" / name).read_text()
    unit = tmp_path / "filterd-watch.service"
    unit.write_text(re.sub(r"(?<=ExecStart=)\S+", FILTERD, text))
    done = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
