import smtplib
import socket
import ssl

import pytest
import trustme

from tests.proxy.peers import Client, Sink, running_proxy
from tests.support.mail import ham, spam
from tests.support.processes import filterd, free_port


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    limits = {"message_bytes": 2_000_000, "recipients": 3}
    config = {"limits": limits, "proxy": {"relay_timeout_seconds": 0.5}}
    with (
        Sink() as sink,
        running_proxy(tmp_path_factory.mktemp("proxy"), sink.port, **config) as proxy,
    ):
        yield proxy, sink


@pytest.fixture
def sink(shared):
    shared[1].received.clear()
    yield shared[1]
    shared[1].fault = lambda line: None


@pytest.fixture
def client(shared):
    return Client(shared[0].port)


def test_the_message_passes_byte_for_byte(client, sink):
    raw = ham() + b".\r\n..\r\n\xff\0" + b"x" * 500_000 + b"\r\n" * 100_000
    assert client.send(b"X-Spam-Flag: YES\r\n" + raw) == b"250 2.0.0 queued as 42"
    assert client.send(spam()).startswith(b"250")
    assert [received.original for received in sink.received] == [raw, spam()]
    assert [r.raw.count(b"X-Spam-Flag:") for r in sink.received] == [0, 1]
    assert sink.received[1].raw.startswith(b"X-Spam-Flag: YES\r\n")


def test_the_envelope_goes_on_verbatim_even_when_pipelined(client, sink):
    commands = [
        b"XFORWARD NAME=a.example ADDR=192.0.2.1",
        b"MAIL FROM:<> BODY=8BITMIME SMTPUTF8 RET=HDRS ENVID=a+2Bb AUTH=<> SIZE=9",
        b'RCPT TO:<"a b"@example.test> NOTIFY=NEVER ORCPT=rfc822;a@example.test',
        "RCPT to: <zoë@example.test>".encode(),
    ]
    client.socket.sendall(b"\r\n".join([*commands, b"DATA", ham() + b".", b"QUIT", b""]))
    client.socket.shutdown(socket.SHUT_WR)
    assert [client.reply()[:3] for _ in range(7)] == [b"250"] * 4 + [b"354", b"250", b"221"]
    assert sink.received[0].commands == commands
    assert b"AUTH" not in client.offers


def test_xforward_lasts_for_one_message_and_connections_are_reused(client, sink):
    client.say(b"XFORWARD ADDR=192.0.2.1 IDENT=unknown-to-the-sink")
    client.send(ham())
    connections = sink.connections
    client.send(ham())
    assert [r.commands[0][:23] for r in sink.received] == [
        b"XFORWARD ADDR=192.0.2.1",
        b"MAIL FROM:<ann@example.",
    ]
    assert sink.connections == connections


def test_each_recipient_gets_the_next_hop_s_own_answer(client, sink):
    sink.fault = lambda line: b"550-5.1.1 no\r\n550 5.1.1 such user" if b"ghost" in line else None
    assert client.begin([b"bob@example.test", b"ghost@x"]) == b"550-5.1.1 no\r\n550 5.1.1 such user"
    assert client.say(b"DATA").startswith(b"354")
    assert client.say(ham() + b".").startswith(b"250")
    assert sink.received[0].commands[1:] == [b"RCPT TO:<bob@example.test>"]


def test_a_parameter_that_the_next_hop_lacks_does_not_bounce_the_mail(client, sink):
    sink.fault = lambda line: b"555 what?" if b"AUTH=" in line else None
    assert client.say(b"MAIL FROM:<a@b> AUTH=<> RET=FULL") == b"250 fine"


@pytest.mark.parametrize("step", [b"MAIL", b"RCPT", b"DATA", b"."])
@pytest.mark.parametrize("fault", ["stall", "hang up", b"421 bye", b"nonsense", b"452 full"])
def test_trouble_at_the_next_hop_is_temporary(client, sink, step, fault):
    sink.fault = lambda line: fault if line.startswith(step) else None
    assert client.send(ham()).startswith(b"45")
    sink.fault = lambda line: None
    client.say(b"RSET")
    assert client.send(ham(1)).startswith(b"250")
    assert [received.original for received in sink.received] == [ham(1)]


@pytest.mark.parametrize("ending", [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r", b"\r\n.\r"])
def test_bare_line_ends_smuggle_nothing(client, sink, ending):
    client.begin()
    head = b"Subject: a\rX-Spam-Flag: forged\r\n\r\nfirst"
    assert client.say(head + ending + b"MAIL FROM:<boss@example.test>\r\n.").startswith(b"250")
    (received,) = sink.received
    assert received.raw.endswith(b"\r\nMAIL FROM:<boss@example.test>\r\n")
    assert b"forged" not in received.raw
    assert client.say(b"MAIL FROM:<a@b>\rRCPT TO:<c@d>").startswith(b"501")


def test_limits_give_the_right_replies(client, sink):
    assert client.say(b"MAIL FROM:<a@b> SIZE=2000001").startswith(b"552")
    assert client.send(b"x" * 3_000_000 + b"\r\n").startswith(b"552")
    assert client.begin([b"%d@example.test" % n for n in range(4)]).startswith(b"452")
    assert client.say(b"NOOP " + b"x" * 300_000).startswith(b"500")
    assert client.say(b"RSET").startswith(b"250")
    assert client.say(b"DATA").startswith(b"503")
    assert sink.received == []


def test_half_a_message_is_never_delivered(shared, client, sink):
    client.begin()
    client.socket.sendall(ham())
    client.close()
    Client(shared[0].port).send(ham(1))
    assert [received.original for received in sink.received] == [ham(1)]


def test_the_log_has_one_line_and_no_content(shared, client):
    before = len(shared[0].log)
    client.send(spam())
    (line,) = shared[0].log[before:].splitlines()
    assert "verdict=spam outcome=delivered" in line
    assert "URGENT" not in line


def test_a_next_hop_that_is_down(tmp_path):
    with running_proxy(tmp_path, free_port()) as proxy:
        assert Client(proxy.port).send(ham()).startswith(b"451")


def test_only_the_given_networks_are_served(tmp_path, sink):
    with running_proxy(tmp_path, sink.port, proxy={"client_networks": ["127.0.0.2"]}) as proxy:
        assert Client(proxy.port, greet=False).banner.startswith(b"554")
        with smtplib.SMTP("127.0.0.1", proxy.port, "client", source_address=("127.0.0.2", 0)) as ok:
            assert ok.noop()[0] == 250
        proxy.configure({"proxy": {"xforward_networks": []}})
        proxy.reload()
        assert Client(proxy.port).say(b"XFORWARD ADDR=192.0.2.1").startswith(b"550")


@pytest.mark.parametrize(
    ("config", "error"),
    [
        ("proxy: {listen: '0.0.0.0:10025'}", b"proxy.client_networks"),
        ("proxy: {relay: 'localhost:10025'}", b"the proxy itself"),
        ("actions: {reject_points: 9}", b"proxy.before_queue"),
        ("proxy: {tls_certificate: missing.pem}", b"proxy.tls_certificate"),
    ],
)
def test_an_unsafe_setup_does_not_start(tmp_path, config, error):
    (tmp_path / "config.yaml").write_text(config)
    assert error in filterd("proxy", "--config", tmp_path / "config.yaml", status=1).stderr


def test_starttls_on_both_sides_with_the_next_hop_verified(tmp_path):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "ours.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server_side = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(server_side)
    settings = {"tls_certificate": str(tmp_path / "ours.pem"), "relay_tls": "always"}
    raw = ham() + b"filler\r\n" * 300_000
    with Sink(server_side) as sink, running_proxy(tmp_path, sink.port, proxy=settings) as proxy:
        assert Client(proxy.port).send(ham()).startswith(b"451")
        assert "TLS failed" in proxy.log
        proxy.configure({"proxy": settings | {"relay_ca": str(tmp_path / "ca.pem")}})
        proxy.reload()
        client = Client(proxy.port)
        assert client.say(b"STARTTLS\r\nQUIT").startswith(b"220")  # the QUIT must be ignored
        trusting = ssl.create_default_context(cafile=tmp_path / "ca.pem")
        client.socket = trusting.wrap_socket(client.socket, server_hostname="127.0.0.1")
        client.lines = client.socket.makefile("rb")
        assert client.say(b"EHLO client").startswith(b"250")
        assert client.send(raw).startswith(b"250")
        assert [received.original for received in sink.received] == [raw]


def test_pipelined_replies_keep_their_order_and_none_is_left_waiting(client, sink):
    client.socket.sendall(b"MAIL FROM:<a@b>\r\nWHAT\r\nRCPT TO:<c@d>\r\n\r\nRCPT TO:<e@f>\r\nDA")
    assert [client.reply()[:3] for _ in range(5)] == [b"250", b"500", b"250", b"500", b"250"]
    assert client.say(b"TA").startswith(b"354")


def test_an_empty_message_is_passed_on(client, sink):
    assert client.send(b"").startswith(b"250")
    assert sink.received[0].original == b""
