import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from filterd.state.access import SESSION_SECONDS, Access
from tests.console.support import BOB, CAT, PASSWORD, Filter, Visitor
from tests.proxy.peers import Client, Sink
from tests.support.mail import spam
from tests.support.processes import Daemon, filterd, free_port, wait_until
from tests.support.state import quarantined


@pytest.fixture
def sink():
    with Sink() as running:
        yield running


def test_the_first_password_takes_the_printed_link_once_and_guesses_are_limited(tmp_path):
    port = free_port()
    with Daemon(tmp_path, "web", "--listen", f"127.0.0.1:{port}") as site:
        site.web_port, site.url = port, f"http://127.0.0.1:{port}"
        (path,) = re.findall(rf"{site.url}(/setup/\S+)", site.log)
        visitor, form = Visitor(site), {"new": PASSWORD, "again": PASSWORD}
        assert visitor.post("/login", password="").status == 401
        assert visitor.post(path + "x", **form).status == 403
        assert visitor.post(path, new="short", again="short").status == 400
        cookie = visitor.post(path, **form).headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=lax" in cookie
        assert "runs in another process" in visitor.get("/").text
        assert Visitor(site).post(path, **form).status == 403
        for back in ("//other.example", "/\\other.example", "http://other.example"):
            assert visitor.post("/login", password=PASSWORD, back=back).headers["location"] == "/"

        stolen = dict(visitor.cookies)
        visitor.post("/logout")
        visitor.cookies = stolen
        assert visitor.get("/").status == 401
        guesses = [visitor.post("/login", password=it).status for it in (*"abcde", PASSWORD)]
        assert guesses == [401] * 5 + [429]
        assert site.log.count("web login-failed") == 6 and site.stop() == 0
    assert PASSWORD not in site.log
    stored = (site.state / "console.sqlite").read_bytes()
    assert b"scrypt$" in stored and PASSWORD.encode() not in stored


def test_links_and_sessions_expire_and_cannot_be_forged(tmp_path, database, monkeypatch):
    site = Filter(tmp_path, 25, database=database)
    with closing(Access(site.config)) as access:
        link, session, now = access.link_token(BOB, 1), access.start_session(BOB), time.time()
        assert access.user_of_link(link) == access.owner_of_session(session) == BOB
        mixed = f"{access.link_token(CAT, 1).rpartition('.')[0]}.{link.rpartition('.')[2]}"
        assert not any(map(access.user_of_link, (mixed, link[:-3], "", "é\ud800")))
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: now + SESSION_SECONDS + 1)
            assert access.user_of_link(link) and not access.owner_of_session(session)
            patch.setattr(time, "time", lambda: now + 86_402)
            assert not access.user_of_link(link)
        filterd("backup", tmp_path / "before.tar", *site.options)
        filterd("web", "--revoke", *site.options)
        filterd("restore", tmp_path / "before.tar", *site.options)
        assert not (access.user_of_link(link) or access.owner_of_session(session))


def test_a_user_acts_on_their_share_of_a_message_and_sees_no_other(tmp_path, sink, database):
    with Filter(tmp_path, sink.port, database=database) as site:
        client, everyone = (
            Client(site.port),
            [b"Bob+x@example.test", CAT.encode(), b"dan@example.test"],
        )
        client.send(spam(), everyone)
        (held,) = quarantined(site.state, database=site.config.database)
        bob, cat = site.user(BOB), site.user(CAT)
        wait_until(lambda: "URGENT" in bob.get("/history").text)
        for path in ("/quarantine", f"/quarantine/{held.id}", "/history", "/history/1"):
            assert "Bob+x@" in bob.get(path).text and CAT not in bob.get(path).text
        assert "URGENT" not in bob.get("/history", words="cat").text

        assert "Delete 1 message?" in cat.post("/quarantine/delete", id=held.id).text
        cat.post("/quarantine/delete", id=held.id, confirmed="yes")
        bob.post("/quarantine/release", id=held.id)
        assert "Released 1 message." in bob.get("/quarantine").text
        assert [it.commands[1:] for it in sink.received] == [[b"RCPT TO:<Bob+x@example.test>"]]
        assert bob.get(f"/quarantine/{held.id}").status == 404
        (held,) = quarantined(site.state, database=site.config.database)
        assert held.envelope.recipients == ["dan@example.test"]
        assert f'web release by="{BOB}"' in site.log and f'web delete by="{CAT}"' in site.log

        cat.post("/lists/add", sender="example.net", listing="allow", unverified="yes")
        wait_until(lambda: client.send(spam(1), everyone[1:]) and sink.received[1:])
        assert sink.received[1].commands[1:] == [b"RCPT TO:<cat@example.test>"]


def test_a_backup_carries_the_lists_the_password_and_the_links(tmp_path, sink):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    with Filter(tmp_path / "old", sink.port) as old:
        filterd("web", "--set-password", *old.options, stdin=f"{PASSWORD}\n".encode())
        link = filterd("web", "--link", BOB, *old.options).stdout.decode().strip()
        old.user(BOB).post("/lists/add", sender="pills.example", listing="block")
        filterd("backup", tmp_path / "backup.tar", *old.options)
    with Filter(tmp_path / "new", sink.port) as new:
        filterd("restore", tmp_path / "backup.tar", *new.options)
        assert "pills.example" in new.postmaster().get("/lists").text
        assert Visitor(new).post(link.removeprefix(old.url)).status == 303


def test_an_address_that_only_looks_like_an_extension_is_not_ones_own(tmp_path, sink):
    with Filter(tmp_path, sink.port, aliases={CAT: ["bob+cat@example.test"]}) as site:
        Client(site.port).send(spam(), [BOB.encode(), b"bob+cat@example.test"])
        (held,) = quarantined(site.state)
        site.user(BOB).post("/quarantine/delete", id=held.id, confirmed="yes")
        assert "1 held" in site.user(CAT).get("/quarantine").text


def test_users_who_release_at_once_each_get_theirs(tmp_path, sink):
    users = [f"user{number}@example.test" for number in range(6)]
    with Filter(tmp_path, sink.port) as site, ThreadPoolExecutor(6) as pool:
        Client(site.port).send(spam(), list(map(str.encode, users)))
        (held,), visitors = quarantined(site.state), list(map(site.user, users))
        list(pool.map(lambda it: it.post("/quarantine/release", id=held.id), visitors * 2))
    assert sorted(it.commands[1][9:-1].decode() for it in sink.received) == users


def test_an_outage_costs_neither_the_lists_nor_the_login(tmp_path, sink, postgresql):
    with Filter(tmp_path, sink.port, database=postgresql.new_database()) as site:
        site.set_password()
        site.user(BOB).post("/lists/add", sender="example.net", listing="allow", unverified="yes")
        wait_until(lambda: Client(site.port).send(spam()) and sink.received)
        with postgresql.down():
            site.reload()
            assert "not reloaded" in site.log and Client(site.port).send(spam())
            assert b"ALLOWED" in sink.received[1].raw
            for _ in range(6):
                assert "database" in Visitor(site).post("/login", password=PASSWORD).text
        wait_until(lambda: Visitor(site).post("/login", password=PASSWORD).status == 303)
