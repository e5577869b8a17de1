"""What one front end learns or releases holds in the others."""

import json
import socket

import pytest

from tests.frontends.clients import exchange, spamd_request
from tests.learning.support import BOB, CAT, arrived, campaign
from tests.proxy.peers import Client, Sink, running_proxy
from tests.support.mail import spam
from tests.support.processes import Daemon, filterd, free_port, wait_until
from tests.support.state import status
from tests.watch.support import contents, deliver, make_folder, refile

ACTIONS = {"quarantine_points": 5}


@pytest.fixture
def sink():
    with Sink() as sink:
        yield sink


@pytest.fixture
def proxy(tmp_path, sink, database):
    with running_proxy(tmp_path, sink.port, actions=ACTIONS, database=database) as running:
        yield running


def is_held(proxy, raw, *users):
    return b"quarantined" in Client(proxy.port).send(raw, [user.encode() for user in users])


def test_a_rescue_reaches_the_proxy_for_that_user_alone(tmp_path, proxy):
    inbox, other = (make_folder(tmp_path / f"home/{name}/Maildir") for name in ("bob", "cat"))
    deliver(inbox, f"Delivered-To: {BOB}\r\n".encode() + arrived(spam()))
    filterd("watch", "--once", inbox, other, *proxy.options)
    refile(next(inbox.glob(".Junk/new/*")), inbox)
    filterd("watch", "--once", inbox, other, *proxy.options)
    wait_until(lambda: not is_held(proxy, arrived(spam(1)), BOB), 3)
    assert is_held(proxy, arrived(spam(1)), CAT)
    assert status(*proxy.options)[BOB]["maildirs"] == [str(inbox)]


def test_a_release_need_not_teach_and_is_not_junked_after_it(tmp_path, proxy, sink):
    assert is_held(proxy, spam(), "bob+shop@example.test")
    filterd("quarantine", "release", "--no-learn", "--recipient", BOB, *proxy.options)
    assert list(status(*proxy.options)) == [None]
    inbox, released = make_folder(tmp_path / "Maildir"), arrived(sink.received[0].raw)
    deliver(inbox, kept := released.replace(b"\r\n", b"\n"))
    deliver(inbox, forged := released.replace(b"Ref 0", b"Ref 1"))
    filterd("watch", "--once", inbox, *proxy.options)
    assert (contents(inbox), contents(inbox / ".Junk")) == ([kept], [forged])
    assert b"X-Spam-Status: No" in filterd("pipe", *proxy.options, stdin=kept).stdout
    assert is_held(proxy, sink.received[0].raw, CAT), "sent again from outside"


@pytest.mark.parametrize("is_one_copy", [True, False])
def test_one_release_to_many_teaches_each_but_not_the_site(proxy, is_one_copy):
    users = [f"user{n}@example.test" for n in range(3)]
    for recipients in [users] if is_one_copy else zip(users):
        assert is_held(proxy, spam(), *recipients)
    filterd("quarantine", "release", "--all", *proxy.options)
    learned = {user: row["ham"] for user, row in status(*proxy.options).items()}
    assert learned == {None: 0} | dict.fromkeys(users, 1)


@pytest.mark.parametrize("user", [(), ("--user", BOB)])
def test_a_release_teaches_the_pipe_that_held_it(tmp_path, user):
    pipe = ("pipe", "--quarantine-for", make_folder(tmp_path / "Maildir"), *user)
    (config := tmp_path / "c.yaml").write_text(json.dumps({"actions": ACTIONS}))
    filterd(*pipe, "--config", config, stdin=spam(), status=99)
    filterd("quarantine", "release", *(("--recipient", BOB) if user else ("--all",)))
    filterd(*pipe, "--config", config, stdin=spam(1))


def test_spamd_learns_for_a_user_with_an_address_and_else_for_the_site(tmp_path):
    with Daemon(
        tmp_path, "spamd", "--allow-tell", "--listen", f"127.0.0.1:{(port := free_port())}"
    ) as spamd:
        spamd.connect = lambda: socket.create_connection(("127.0.0.1", port), 30)

        def ask(method, day, user, *headers):
            return exchange(spamd, spamd_request(method, campaign(day), f"User: {user}", *headers))

        ask("TELL", "Monday", BOB, "Set: local", "Message-class: spam")
        assert [b"True" in ask("CHECK", "Friday", it) for it in (BOB, CAT, "bob")] == [
            True,
            False,
            False,
        ]
        ask("TELL", "Monday", "nobody", "Set: local", "Message-class: spam")
        assert b"True" in ask("CHECK", "Friday", CAT)


def test_mail_that_is_held_for_a_maildir_is_found_under_its_user(tmp_path):
    inbox = make_folder(tmp_path / "bob/Maildir")
    deliver(inbox, f"Delivered-To: {BOB}\r\n".encode() + arrived(spam()))
    filterd("watch", "--once", "--action=quarantine", inbox, make_folder(tmp_path / "other"))
    assert b"released" in filterd("quarantine", "release", "--recipient", BOB).stdout
    assert list(status()) == [None, BOB]
