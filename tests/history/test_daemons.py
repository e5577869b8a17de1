import json
import sqlite3
from contextlib import closing

from tests.frontends.clients import MailServer, Server, exchange, spamd_request
from tests.proxy.peers import Client, Sink, running_proxy
from tests.support.mail import gtube, ham, message, spam
from tests.support.processes import Daemon, filterd, wait_until


def history(daemon, *options):
    lines = filterd("history", "--format=jsonl", *options, *daemon.options).stdout.splitlines()
    return list(map(json.loads, lines))


def test_every_outcome_of_the_proxy_is_there_when_it_stops(tmp_path, database):
    settings = {
        "database": database,
        "actions": {"quarantine_points": 5, "reject_points": 500},
        "proxy": {"before_queue": True},
        "limits": {"message_bytes": 5000},
    }
    with Sink() as sink, running_proxy(tmp_path, sink.port, **settings) as proxy:
        client = Client(proxy.port)
        client.say(b"XFORWARD ADDR=192.0.2.7 HELO=out.example.org")
        for raw in (ham(), spam(), gtube(), message("x " * 3000)):
            client.send(raw)
        sink.fault = lambda line: b"452 4.2.2 Over quota" if line == b"." else None
        client.send(message(subject="\x1b[2J\u202eclear"))
        assert proxy.stop() == 0
        sink.fault = lambda line: None
        filterd("quarantine", "release", "--all", "--no-learn", *proxy.options)
    released, deferred, _, _, held, first = rows = history(proxy)
    outcomes = "released deferred refused rejected quarantined delivered"
    assert [row["outcome"] for row in rows] == outcomes.split()
    expected = {
        "from": "Ann Lee <ann@example.org>",
        "subject": "Second draft",
        "message_id": "<ham-0@example.org>",
        "sender": "ann@example.org",
        "recipients": ["bob@example.test"],
        "client": "192.0.2.7",
        "verdict": "ham",
        "reply": "250 2.0.0 queued as 42",
    }
    assert first | expected == first and first["points"] < 5 and "TEXT_HAM" in first["tests"]
    assert deferred["reply"] == "452 4.2.2 Over quota"
    assert history(proxy, "--search", held["quarantine_id"]) == [released, held]
    assert history(proxy, "--recipient=cat@example.test") == []
    table = filterd("history", *proxy.options).stdout.decode()
    assert "URGENT ASSISTANCE" in table and not {"\x1b", "\u202e"} & set(table)
    assert filterd("history", "--totals", *proxy.options).stdout.endswith(b" 6  in all\n")
    for path in proxy.state.glob("history.*"):
        assert b"beneficiary" not in path.read_bytes() and not path.stat().st_mode & 0o77


def test_the_milter_spamd_and_the_watcher_keep_it_too(tmp_path):
    with Server(tmp_path, "milter") as milter, MailServer(milter) as postfix:
        postfix.send(ham(1))
        milter.stop()
    with Server(tmp_path, "spamd") as spamd:
        exchange(spamd, spamd_request("CHECK", ham(2), "User: cat@example.test"))
        spamd.stop()
    for name in ("new", "cur", "tmp"):
        (tmp_path / "dan@example.test" / name).mkdir(parents=True)
    (tmp_path / "dan@example.test/new/1.a.b").write_bytes(spam())
    options = Daemon(tmp_path).options
    filterd("watch", "--once", "--dry-run", tmp_path / "dan@example.test", *options)
    filterd("watch", "--once", tmp_path / "dan@example.test", *options)
    assert [(it["frontend"], it["outcome"], *it["recipients"]) for it in history(spamd)] == [
        ("watch", "moved", "dan@example.test"),
        ("spamd", "answered", "cat@example.test"),
        ("milter", "delivered", "bob@example.test"),
    ]


def test_no_mail_waits_for_a_locked_history_which_then_catches_up(tmp_path):
    with Sink() as sink, running_proxy(tmp_path, sink.port) as proxy:
        (client := Client(proxy.port)).send(ham())
        wait_until(lambda: proxy.state.exists() and history(proxy))
        with closing(sqlite3.connect(proxy.state / "history.sqlite")) as other:
            other.execute("BEGIN IMMEDIATE")
            assert {client.send(ham(number))[:3] for number in range(300)} == {b"250"}
            assert len(history(proxy)) == 1
        wait_until(lambda: len(history(proxy)) == 301)


def test_it_can_be_turned_off(tmp_path):
    with Server(tmp_path, "spamd", history={"enabled": False}) as spamd:
        exchange(spamd, spamd_request("CHECK", ham()))
        spamd.stop()
    spamd.state.mkdir(exist_ok=True)
    assert not list(spamd.state.glob("history*"))
    assert b"history.enabled is false" in filterd("history", *spamd.options, status=1).stderr
