import json

import pytest

from tests.proxy.peers import Client, running_proxy
from tests.support.mail import gtube, ham, spam
from tests.support.processes import filterd, scan_rows

BOTH = (b"bob@example.test", b"cat@example.test")


@pytest.fixture
def proxy(tmp_path, sink):
    config = {"actions": {"quarantine_points": 5, "reject_points": 500}}
    with running_proxy(tmp_path, sink.port, proxy={"before_queue": True}, **config) as running:
        yield running


def quarantine(proxy, *arguments, status=0):
    return filterd("quarantine", *arguments, *proxy.options, status=status)


def listed(proxy, *filters):
    return list(
        map(json.loads, quarantine(proxy, "list", "--format=jsonl", *filters).stdout.splitlines())
    )


def test_each_action_by_score(proxy, sink):
    client = Client(proxy.port)
    assert [client.send(raw)[:3] for raw in (spam(), gtube(), ham())] == [b"250", b"550", b"250"]
    assert [received.original for received in sink.received] == [ham()]
    (held,) = listed(proxy)
    assert (held["sender"], held["recipients"]) == ("ann@example.org", ["bob@example.test"])
    assert quarantine(proxy, "show", held["id"], "--raw").stdout == spam()
    assert b"Dear beneficiary" in quarantine(proxy, "show", held["id"]).stdout
    assert not any(path.stat().st_mode & 0o77 for path in proxy.state.rglob("*"))
    assert b"no message" in quarantine(proxy, "show", "../filterd.log", status=1).stderr


def test_release_keeps_it_for_whoever_was_refused_and_teaches(proxy, sink):
    Client(proxy.port).send(spam(), BOTH)
    (held,) = listed(proxy)
    sink.fault = lambda line: "hang up" if line == b"." else None
    quarantine(proxy, "release", held["id"], status=1)
    assert listed(proxy) == [held]
    sink.fault = lambda line: b"450 later" if b"cat@" in line else None
    assert b"stays held for cat@" in quarantine(proxy, "release", held["id"], status=1).stderr
    assert listed(proxy)[0]["recipients"] == ["cat@example.test"]
    sink.fault = lambda line: None
    quarantine(proxy, "release", held["id"])
    assert listed(proxy) == []
    assert [(r.commands[1:], r.original) for r in sink.received] == [
        ([b"RCPT TO:<%b>" % recipient], spam()) for recipient in BOTH
    ]
    assert b"X-Spam-Status: No," in sink.received[0].raw
    assert scan_rows("-", *proxy.options, stdin=spam())[0]["verdict"] == "ham"


def test_filters_delete_and_expire(proxy):
    Client(proxy.port).send(spam(1), BOTH)
    Client(proxy.port).send(spam(2), [b"jobob@example.test"])
    assert len(listed(proxy, "--recipient=Bob@example.test")) == 1
    assert len(listed(proxy, "--sender=example.net", "--since=2020-01-01")) == 2
    assert listed(proxy, "--before=2020-01-01") == []
    quarantine(proxy, "delete", status=2)
    quarantine(proxy, "delete", "--recipient=bob@example.test")
    assert sorted(held["recipients"] for held in listed(proxy)) == [
        ["cat@example.test"],
        ["jobob@example.test"],
    ]
    assert quarantine(proxy, "expire").stdout == b"0 deleted\n"
    assert quarantine(proxy, "expire", "--days=0").stdout == b"2 deleted\n"


def test_a_damaged_file_hides_no_other(proxy):
    Client(proxy.port).send(spam())
    (proxy.state / "quarantine/20200101-000000-0123456789").write_bytes(b"junk")
    done = quarantine(proxy, "list", status=1)
    assert b"is damaged" in done.stderr
    assert done.stdout.endswith(b"1 held\n")
