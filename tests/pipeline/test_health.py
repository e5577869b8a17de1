"""/health fails whenever filtering has stopped, and only then. No bad reload or state stops it."""

import gc
import os
import shutil
import signal
import sqlite3
import subprocess
import weakref
from contextlib import closing, suppress
from pathlib import Path

import pytest

from filterd.classifier import Classifier
from tests.pipeline.test_budget import FAULTY, troublesome
from tests.proxy.peers import Client, Sink, running_proxy
from tests.support.lab import program
from tests.support.mail import gtube, ham, message, spam
from tests.support.processes import FILTERD, Daemon, filterd, free_port, page, wait_until
from tests.test_config import MISTAKES
from tests.watch.support import deliver, files, junk, make_folder


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def metrics(port):
    return {"metrics": {"listen": f"127.0.0.1:{port}"}}


def becomes(port, status):
    """The page's text, once it has that status."""
    return wait_until(lambda: (found := page(port, "/health"))[0] == status and found[1])


def test_scoring_that_fails_is_noticed_without_any_mail(tmp_path, port, metrics, monkeypatch):
    monkeypatch.setenv("BROKEN_WHILE", str(switch := tmp_path / "broken"))
    with Daemon(tmp_path, "spamd", "--listen", "127.0.0.1:0", config=metrics, command=FAULTY):
        assert page(port, "/health") == (200, "ok\n")
        switch.touch()
        assert page(port, "/health") == (503, "scoring fails: RuntimeError\n")
        switch.unlink()
        assert page(port, "/health")[0] == 200


def test_real_mail_that_fails_counts_though_a_probe_would_pass(tmp_path, port, metrics):
    listen = free_port()
    with Sink() as sink:
        addresses = ("--listen", f"127.0.0.1:{listen}", "--relay", f"127.0.0.1:{sink.port}")
        with Daemon(tmp_path, "proxy", *addresses, config=metrics, command=FAULTY):
            statuses = []
            for raw in (*[troublesome("raise")] * 3, ham()):
                assert Client(listen).send(raw).startswith(b"250")
                statuses.append(page(port, "/health")[0])
    assert statuses == [200, 200, 503, 200]


def test_a_next_hop_that_is_down(tmp_path, port, metrics):
    with Sink() as sink, running_proxy(tmp_path, sink.port, **metrics) as proxy:
        sink.fault = lambda line: "hang up"
        assert Client(proxy.port).send(ham()).startswith(b"451")
        assert "next hop" in becomes(port, 503)
        sink.fault = lambda line: None
        becomes(port, 200)


def test_a_watcher_whose_state_directory_has_gone(tmp_path, port, metrics):
    with Daemon(tmp_path, "watch", make_folder(tmp_path / "Maildir"), config=metrics) as daemon:
        becomes(port, 200)
        shutil.rmtree(daemon.state)
        assert "ledger.sqlite has gone" in becomes(port, 503)


def test_a_watcher_whose_mail_has_gone(tmp_path, port, metrics):
    inbox, config = make_folder(tmp_path / "Maildir"), metrics | {"watch": {"rescan_seconds": 0.2}}
    with Daemon(tmp_path, "watch", inbox, config=config):
        os.mkfifo(inbox / "new/one-bad-file")
        deliver(inbox, junk())
        wait_until(lambda: files(inbox / ".Junk"))
        assert page(port, "/health")[0] == 200
        inbox.rename(tmp_path / "away")
        becomes(port, 503)
        (tmp_path / "away").rename(inbox)
        becomes(port, 200)


def test_a_watcher_whose_state_directory_is_full_recovers(tmp_path, port, metrics):
    inbox, config = make_folder(tmp_path / "Maildir"), metrics | {"watch": {"rescan_seconds": 0.2}}
    (disk := tmp_path / "state").mkdir()
    mount = [program("mount", needs_root=True), "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]
    subprocess.run(mount, check=True)
    try:
        with Daemon(tmp_path, "watch", inbox, config=config):
            with suppress(OSError):
                (disk / "filler").write_bytes(bytes(2 << 20))
            for number in range(20):
                deliver(inbox, junk(number))
            assert "full" in becomes(port, 503)
            (disk / "filler").unlink()
            wait_until(lambda: len(files(inbox / ".Junk")) == 20)
            becomes(port, 200)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_no_failed_reload_stops_a_daemon(tmp_path):
    with Sink() as sink, running_proxy(tmp_path, sink.port) as proxy:
        for text, _ in MISTAKES:
            proxy.config_file.write_text(text)
            proxy.reload()
        proxy.configure({"database": f"postgresql://127.0.0.1:{free_port()}/typo"})
        proxy.reload()
        assert proxy.log.count("not reloaded") == len(MISTAKES) + 1
        Client(proxy.port).send(spam())
        assert sink.received[0].raw.startswith(b"X-Spam-Flag: YES")


def overwrite(path):
    path.write_bytes(b"not a database" * 300)


def changing(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement)

    return damage


def flipping(offset, bit):
    def damage(path):
        with closing(sqlite3.connect(path)) as database, database:
            weights = bytearray(database.execute("SELECT change FROM weights").fetchone()[0])
            weights[offset] ^= bit
            database.execute("UPDATE weights SET change = ?", (bytes(weights),))

    return damage


DAMAGE = {
    "no database": overwrite,
    "a feature": flipping(3, 0x40),
    "an exponent": flipping(-1, 0x40),
    "no weights": changing("DELETE FROM weights"),
    "text for weights": changing("UPDATE weights SET change = 'abc'"),
    "no table": changing("DROP TABLE weights"),
    "a newer format": changing("PRAGMA user_version = 3"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_filtering_goes_on_loudly_without_learned_state(tmp_path, port, metrics, damage):
    options = ("--state-dir", tmp_path / "state")
    filterd("learn", "--ham", "-", *options, stdin=ham())
    DAMAGE[damage](tmp_path / "state/learned.sqlite")
    piped = filterd("pipe", *options, stdin=gtube())
    assert piped.stdout.startswith(b"X-Spam-Flag: YES")
    assert piped.stderr.count(b"filtering goes on without what was learned") == 1

    actions = {"quarantine_points": 5}
    with Sink() as sink, running_proxy(tmp_path, sink.port, actions=actions, **metrics) as proxy:
        proxy.reload()
        assert b"quarantined" in Client(proxy.port).send(spam())
        assert page(port, "/health")[0] == 200
        assert "filterd_learned_state_unreadable 1.0" in page(port, "/metrics")[1]
        filterd("quarantine", "release", "--all", *proxy.options)
        assert [received.original for received in sink.received] == [spam()]


def test_mail_that_is_all_deferred_or_kept_out(tmp_path, port, metrics):
    with (
        Sink() as sink,
        running_proxy(tmp_path, sink.port, limits={"connections": 2}, **metrics) as proxy,
    ):
        client = Client(proxy.port)
        sink.fault = lambda line: "hang up" if line == b"." else None
        assert [client.send(ham())[:3] for _ in range(3)] == [b"451"] * 3
        assert "deferred or unscanned: next hop" in becomes(port, 503)
        sink.fault = lambda line: None
        client.send(ham())
        becomes(port, 200)
        with closing(Client(proxy.port)):
            assert "limits.connections" in becomes(port, 503)


def test_a_reload_that_is_asked_for_during_the_start_waits(tmp_path):
    command = [FILTERD, "spamd", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as daemon:
        status = Path(f"/proc/{daemon.pid}/status")
        wait_until(lambda: "SigBlk:\t0000000000000001" in status.read_text())
        daemon.send_signal(signal.SIGHUP)
        assert b"filterd: reloaded\n" in iter(daemon.stderr.readline, b"")
        daemon.terminate()


def test_a_model_that_was_replaced_is_freed():
    old = Classifier()
    old.classify([spam(), message(html="<a href='https://example.com/'>Here</a>")])
    tables = weakref.ref(old._known)
    old = Classifier()
    gc.collect()
    assert tables() is None
