import json

import pytest

from filterd.submission import Envelope, Submission
from tests.proxy.peers import Client, running_proxy
from tests.support.mail import gtube, ham, spam
from tests.support.processes import filterd, scan_rows
from tests.support.state import quarantine_in, quarantined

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
    assert (
        b"stays quarantined for cat@" in quarantine(proxy, "release", held["id"], status=1).stderr
    )
    assert listed(proxy)[0]["recipients"] == ["cat@example.test"]
    sink.fault = lambda line: None
    quarantine(proxy, "release", held["id"])
    assert listed(proxy) == []
    assert [(r.commands[1:], r.original) for r in sink.received] == [
        ([b"RCPT TO:<%b>" % recipient], spam()) for recipient in BOTH
    ]
    assert b"X-Spam-Status: No," in sink.received[0].raw
    for user, verdict in (("bob", "ham"), ("cat", "ham"), ("dan", "spam")):
        options = ("--user", f"{user}@example.test", *proxy.options)
        assert scan_rows("-", *options, stdin=spam())[0]["verdict"] == verdict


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
    assert done.stdout.endswith(b"1 quarantined\n")


@pytest.mark.parametrize(
    "arguments",
    [
        *(("expire", f"--days={days}") for days in ("nan", "inf", "-1", "")),
        *(("delete", f"--recipient={it}", "--since=2020-01-01") for it in ("", " ", "@")),
        ("delete", "--sender=", "--all"),
        ("delete", "--all", "--config="),
        ("release", "--recipient=", "--all"),
    ],
    ids=" ".join,
)
def test_a_value_that_means_nothing_selects_nothing(stored, arguments):
    filterd("quarantine", *arguments, "--state-dir", stored.parent.parent, status=2)
    assert stored.exists()


@pytest.fixture
def stored(tmp_path, classifier):
    envelope, (verdict,) = Envelope("<>", ("<bob@example.test>",)), classifier.classify([spam()])
    with quarantine_in(tmp_path) as store:
        return store.folder.path / store.add(Submission(spam()), envelope, verdict).id


@pytest.mark.parametrize("end", [-30, 30, 0], ids=["message", "heading", "empty"])
@pytest.mark.parametrize("removal", [["delete", "--all"], ["delete", "ID"], ["expire", "--days=0"]])
def test_a_file_that_was_cut_short_can_be_shown_and_deleted(stored, end, removal):
    stored.write_bytes(stored.read_bytes()[:end])
    options = ("--state-dir", stored.parent.parent)
    shown = filterd("quarantine", "show", stored.name, *options)
    assert b"is damaged" in shown.stderr
    assert (b"Dear beneficiary" in shown.stdout) == (end < 0)
    filterd("quarantine", "release", stored.name, *options, status=1)
    filterd("quarantine", *(word.replace("ID", stored.name) for word in removal), *options)
    assert not stored.exists()


def test_a_file_whose_bytes_have_changed_is_not_released_until_it_is_restored(stored, tmp_path):
    options, whole = ("--state-dir", stored.parent.parent), stored.read_bytes()
    filterd("backup", tmp_path / "whole.tar", *options)
    stored.write_bytes(whole[:-30] + bytes(30))
    for command in (("quarantine", "release", stored.name), ("backup", tmp_path / "b.tar")):
        done = filterd(*command, *options, status=1)
        assert b"its bytes have changed" in done.stderr
    filterd("restore", tmp_path / "b.tar", "--state-dir", tmp_path / "other", status=1)
    filterd("restore", tmp_path / "whole.tar", *options)
    assert stored.read_bytes() == whole


def test_a_named_message_that_is_not_released_is_a_failure(stored):
    options = ("--recipient=cat@example.test", "--state-dir", stored.parent.parent)
    assert b"not match" in filterd("quarantine", "release", stored.name, *options, status=1).stderr


def test_mail_is_listed_in_its_order_of_arrival(tmp_path, classifier):
    envelope, (verdict,) = Envelope("<>", ("<bob@example.test>",)), classifier.classify([spam()])
    with quarantine_in(tmp_path) as store:
        added = [store.add(Submission(spam()), envelope, verdict).id for _ in range(10)]
        assert store.names() == added


def test_a_newer_format_or_a_file_whose_owner_is_unknown_is_not_deleted(stored):
    options = ("--state-dir", stored.parent.parent)
    stored.write_bytes(stored.read_bytes().replace(b'"format": 2', b'"format": 3'))
    filterd("quarantine", "expire", "--days=0", *options, status=1)
    stored.write_bytes(b"junk")
    filterd("quarantine", "delete", "--recipient=bob@example.test", *options, status=1)
    assert stored.exists()


def test_the_wrong_state_directory_is_not_an_empty_quarantine(proxy, tmp_path):
    assert quarantine(proxy, "list").stderr == b""
    typo = filterd("quarantine", "list", "--state-dir", tmp_path / "typo", status=1)
    assert (typo.stdout, b"no state directory" in typo.stderr) == (b"", True)
    assert (
        b"never had a quarantine" in filterd("quarantine", "list", "--state-dir", tmp_path).stderr
    )


def test_only_a_null_envelope_sender_is_a_bounce(stored, classifier):
    (verdict,) = classifier.classify([b"Subject: x\n\n"])
    others = [Envelope(maildir="/mail/bob"), Envelope("<ann@example.org>", ("<b@example.test>",))]
    with quarantine_in(stored.parent.parent) as store:
        kept = sorted(store.add(Submission(spam()), it, verdict).id for it in others)
    filterd("quarantine", "delete", "--sender=<>", "--state-dir", stored.parent.parent)
    assert [entry.id for entry in quarantined(stored.parent.parent)] == kept


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"arrived": ', b'"arrived": 9999'), (b'"format": 2', b'"format": 0'), (b"Ref 0", b"")],
)
def test_any_damage_is_named_by_list_and_does_not_outlast_expiry(stored, old, new):
    options = ("--state-dir", stored.parent.parent)
    stored.with_name("29990101-000000-0123456789").write_bytes(stored.read_bytes())
    stored.write_bytes(stored.read_bytes().replace(old, new))
    done = filterd("quarantine", "list", *options, status=1)
    assert f"{stored} is damaged".encode() in done.stderr and b"29990101" in done.stdout
    assert filterd("quarantine", "expire", "--days=0", *options).stdout == b"1 deleted\n"


def test_a_user_s_mail_is_found_under_all_their_addresses(proxy):
    proxy.configure({"aliases": {"bob@example.test": ["robert@example.test"]}})
    for to in (b"bob+shop@example.test", b"Robert+x@example.test", b"bob@example.org"):
        Client(proxy.port).send(spam(), [to])
    assert len(listed(proxy, "--recipient=bob@example.test")) == 2
    assert len(listed(proxy, "--recipient=bob+shop@example.test")) == 1
    assert len(listed(proxy, "--recipient=example.test")) == 2


def test_pages_follow_each_other_and_a_lost_index_is_rebuilt(proxy):
    for number in range(5):
        Client(proxy.port).send(spam(number))
    everything = listed(proxy)
    proxy.stop()
    for path in proxy.state.glob("quarantine.sqlite*"):
        path.write_bytes(b"damaged " * 999)
    for order in ((), ("--newest-first",)):
        options = (*order, "--limit=3", "--recipient=bob@example.test")
        first = listed(proxy, *options)
        pages = first + listed(proxy, *options, "--after", first[-1]["id"])
        assert pages == everything[:: -1 if order else 1]
