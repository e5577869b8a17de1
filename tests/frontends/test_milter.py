"""The milter's protocol and limits. test_postfix.py has the real client."""

import signal
import time

import pytest

from filterd.frontends.milter.session import IDLE_PERIODS_FOR_SENDER
from filterd.submission import Envelope
from tests.frontends.clients import (
    EVERY_OPTION,
    MailServer,
    Server,
    inserted,
    offer,
    packet,
    read_to_end,
)
from tests.support.mail import gtube, ham, message
from tests.support.processes import filterd, is_listening, wait_until
from tests.support.state import held_bytes, quarantined

IDLE = 0.5
LIMITS = {"message_bytes": 100_000, "buffered_bytes": 150_000, "idle_seconds": IDLE}
OPENED = offer() + packet(b"M", b"<>\0")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("strict"), "milter", limits=LIMITS) as server:
        yield server


def send(server, raw, options=EVERY_OPTION):
    with MailServer(server, options) as mail_server:
        return mail_server.send(raw)


def assert_serves(server):
    edits, last = send(server, gtube())
    assert (inserted(edits)[b"X-Spam-Flag"], last) == (b" YES", b"c")


def test_an_aborted_message_leaves_nothing_in_the_next(milter):
    with MailServer(milter) as mail_server:
        mail_server.begin()
        mail_server.content(b"X-Spam-Flag: NO\r\n" + gtube())
        mail_server.socket.sendall(packet(b"A"))
        assert mail_server.send(ham()) == send(milter, ham())


def test_a_queue_id_given_before_the_sender_is_logged(milter):
    with MailServer(milter) as mail_server:
        mail_server.socket.sendall(packet(b"D", b"M{mail_host}\0a\0i\0Q123\0"))
        mail_server.send(ham())
    assert 'queue_id="Q123"' in milter.log


def test_old_verdicts_are_deleted_from_the_last_and_within_a_limit(milter):
    edits, _ = send(milter, b"x-spam-FLAG: NO\r\n" * 500 + b"X-Spam-Other: 1\r\n" + ham())
    deletions = [edit[1:] for edit in edits if edit[0] == b"m"]
    assert deletions == [(number, b"x-spam-flag", b"") for number in range(100, 0, -1)]


@pytest.mark.parametrize("options", [EVERY_OPTION, 0])
def test_a_held_message_is_the_one_that_was_sent(changing, options):
    changing.change(actions={"quarantine_points": 100})
    raw = b"X-Folded: a\r\n\tb\r\nX-Bytes: \xff\r\n" + gtube() + b"line\r\n" * 12_000
    assert send(changing, raw, options) == ([], b"d")
    (held,) = quarantined(changing.state)
    assert held_bytes(changing.state) == [raw]
    assert held.envelope == Envelope("<ann@example.org> BODY=8BITMIME", ("<bob@example.test>",))
    (changing.state / "quarantine" / held.id).unlink()


def test_a_message_that_cannot_be_held_is_deferred(changing):
    changing.change(actions={"quarantine_points": 100})
    folder = changing.state / "quarantine"
    changing.state.mkdir(exist_ok=True)
    if folder.exists():
        folder.rmdir()
    folder.touch()
    assert send(changing, gtube()) == ([], b"y451")
    folder.unlink()


def test_the_subject_of_spam_is_prefixed_once(changing):
    changing.change(actions={"subject_prefix": "[SPAM]"})
    for subject, options, expected in [
        (b"subject: a\r\n b\r\n", EVERY_OPTION, [(b"m", 1, b"subject", b" [SPAM] a\n b")]),
        (b"Subject: a\r\nSubject: b\r\n", 0, [(b"m", 1, b"Subject", b"[SPAM] a")]),
        (b"", EVERY_OPTION, [(b"i", 0, b"Subject", b" [SPAM]")]),
        (b"Subject: [SPAM] a\r\n", EVERY_OPTION, []),
    ]:
        raw = subject + gtube().replace(b"Subject:", b"Comments:")
        assert send(changing, raw, options)[0][:-4] == expected
    assert len(send(changing, ham())[0]) == 3


@pytest.mark.parametrize(
    "data",
    [
        b"GET / HTTP/1.0\r\n\r\n",
        b"\0\0\0\0",
        packet(b"M", b"<>\0"),
        packet(b"O", b"short"),
        offer(version=1),
        offer(actions=0),
        offer() + packet(b"?"),
        offer() + packet(b"B", b"before the sender"),
        offer() + packet(b"M", b"x" * 5000 + b"\0"),
        OPENED + b"\x7f\xff\xff\xffB",
        OPENED + packet(b"L", b"no value\0"),
        OPENED + packet(b"B", b"body") + packet(b"L", b"Late\0header\0"),
    ],
    ids=lambda data: data[-12:],
)
def test_garbage_is_dropped_at_once(milter, data):
    drops = milter.log.count("milter dropped")
    connection = milter.connect()
    connection.sendall(data)
    read_to_end(connection)
    assert milter.log.count("milter dropped") == drops + 1
    assert_serves(milter)


def test_stalled_clients_are_dropped_while_others_are_served(strict):
    stalled, drops = [], strict.log.count("too slow")
    for data in (b"", offer()[:9], OPENED + b"\0\0", OPENED + packet(b"B", b"begun")):
        stalled.append(strict.connect())
        stalled[-1].sendall(data)
    started = time.monotonic()
    assert_serves(strict)
    for connection in stalled:
        read_to_end(connection)
    assert time.monotonic() - started < IDLE * IDLE_PERIODS_FOR_SENDER
    assert strict.log.count("too slow") == drops + len(stalled)


def test_a_slow_sender_gets_longer_but_not_for_ever(changing):
    changing.change(limits=LIMITS | {"idle_seconds": 0.15})
    with MailServer(changing) as forgotten, MailServer(changing) as mail_server:
        mail_server.begin()
        time.sleep(0.4)
        mail_server.content(ham())
        assert mail_server.finish()[1] == b"c"
        assert read_to_end(forgotten.socket) == b""


def test_an_oversized_message_is_not_read_and_not_lost(changing):
    raw = b"X-Spam-Flag: NO\r\n" + message(attach=[("big", bytes(300_000))])
    edits, last = send(changing, raw)
    assert (edits[0], last) == ((b"m", 1, b"x-spam-flag", b""), b"c")
    assert b"UNSCANNED" in inserted(edits)[b"X-Spam-Status"]
    changing.change(actions={"on_failure": "defer"})
    assert send(changing, raw) == ([], b"y451")
    assert_serves(changing)


def test_full_buffers_defer_until_they_are_given_back(changing):
    changing.change(limits=LIMITS | {"idle_seconds": 60})
    raw = message(attach=[("big", bytes(65_000))])
    with MailServer(changing, options=0) as hog:
        hog.begin()
        hog.content(raw)
        assert send(changing, raw) == ([], b"y451")
        assert_serves(changing)
    wait_until(lambda: send(changing, raw)[1] == b"c")


def test_recipients_past_the_limit_are_asked_to_come_again(changing):
    changing.change(limits={"recipients": 1})
    with MailServer(changing) as mail_server:
        mail_server.begin()
        assert mail_server.ask(b"R", b"<eve@example.test>\0")[1].startswith(b"452 4.5.3")
        mail_server.content(ham())
        assert mail_server.finish()[1] == b"c"


def test_a_client_outside_the_networks_is_refused(changing):
    changing.change(milter={"client_networks": ["192.0.2.0/24"]})
    assert read_to_end(changing.connect()) == b""
    assert "not in milter.client_networks" in changing.log


def test_stopping_finishes_the_message_in_flight(tmp_path):
    with Server(tmp_path, "milter") as server, MailServer(server) as busy:
        idle = MailServer(server)
        busy.begin()
        server.process.send_signal(signal.SIGTERM)
        assert read_to_end(idle.socket) == b""
        assert not is_listening(server.port)
        busy.content(gtube())
        assert inserted(busy.finish()[0])[b"X-Spam-Flag"] == b" YES"
        assert server.process.wait(10) == 0


def test_listening_beyond_loopback_needs_client_networks():
    done = filterd("milter", "--listen", "192.0.2.1:10027", status=1)
    assert b"milter.client_networks" in done.stderr


def test_recipients_count_against_the_memory_limit(changing):
    changing.change(limits=LIMITS | {"idle_seconds": 60})

    def accepted(mail_server):
        mail_server.begin()
        recipient = b"<%b@example.test>\0" % (b"x" * 3000)
        return [mail_server.ask(b"R", recipient)[0] for _ in range(100)].count(b"c")

    with MailServer(changing) as hog, MailServer(changing) as other:
        most = accepted(hog)
        assert 30 < most < 50
        assert_serves(changing)
        assert accepted(other) < 10
    wait_until(lambda: accepted(MailServer(changing)) >= most - 1)


def test_what_is_known_of_one_session_does_not_leak_into_the_next(milter):
    with MailServer(milter) as mail_server:
        told = packet(b"C", b"a\x006\0\x19IPv6:2001:db8::7\0") + packet(b"H", b"a.example\0")
        mail_server.socket.sendall(told + packet(b"D", b"M{auth_authen}\0ann\0i\0Q7\0"))
        mail_server.send(ham())
        mail_server.send(ham())
        mail_server.socket.sendall(packet(b"K"))
        mail_server.send(ham())
    first, second, third = milter.log.splitlines()[-3:]
    assert 'client="2001:db8::7" helo="a.example" login="ann" queue_id="Q7" sender' in first
    assert 'client="2001:db8::7" helo="a.example" sender' in second
    assert "client=" not in third
