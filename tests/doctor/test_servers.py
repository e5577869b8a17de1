import ssl
from contextlib import contextmanager

import pytest
import trustme
from aiosmtpd.controller import Controller

from filterd.config import Config
from filterd.doctor.findings import Level
from filterd.doctor.servers import check_listeners, check_next_hop
from filterd.schema import build
from tests.support.processes import free_port


def listeners(**settings):
    return list(check_listeners(build(Config, settings)))


def next_hop(**proxy):
    return list(check_next_hop(build(Config, {"proxy": proxy})))


class Transactions(list):
    async def handle_MAIL(self, server, session, envelope, address, options):
        self.append(address)
        return "250 OK"


@contextmanager
def smtp_server(**options):
    """Its address. It must not be sent any mail."""
    port, transactions = free_port(), Transactions()
    server = Controller(transactions, "127.0.0.1", port, server_hostname="hop.test", **options)
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop()
    assert transactions == []


@pytest.mark.parametrize("name", ["milter", "spamd", "proxy"])
@pytest.mark.parametrize(("enabled", "level"), [(True, Level.FAULT), (False, Level.WARNING)])
def test_a_listener_open_to_everyone(name, enabled, level):
    (found,) = listeners(**{name: {"listen": "0.0.0.0:2525", "enabled": enabled}})
    assert (found.level, found.subject) == (level, name)
    assert f"{name}.client_networks" in found.text


def test_two_servers_on_one_address():
    same = {"listen": "127.0.0.1:2525", "enabled": True}
    assert [found.level for found in listeners(milter=same, spamd=same)] == [Level.OK, Level.FAULT]


def test_a_socket_in_a_missing_folder(tmp_path):
    (found,) = listeners(milter={"listen": f"unix:{tmp_path}/gone/milter", "enabled": True})
    assert (found.level, "gone" in found.text) == (Level.WARNING, True)


def test_rejecting_is_a_fault_only_for_a_proxy_after_the_queue():
    actions, enabled = {"reject_points": 15}, {"enabled": True}
    assert [found.level for found in listeners(actions=actions, milter=enabled)] == [Level.OK]
    assert [found.level for found in listeners(actions=actions, proxy=enabled)] == [Level.FAULT]


def test_a_next_hop_that_answers():
    with smtp_server() as relay:
        (found,) = next_hop(relay=relay, enabled=True)
    assert (found.level, "8BITMIME" in found.text) == (Level.OK, True)


def test_a_next_hop_for_seven_bits():
    with smtp_server(decode_data=True) as relay:
        assert [found.level for found in next_hop(relay=relay)] == [Level.OK, Level.WARNING]


@pytest.mark.parametrize(("enabled", "level"), [(True, Level.FAULT), (False, Level.WARNING)])
def test_a_next_hop_that_is_down(enabled, level):
    (found,) = next_hop(relay=f"127.0.0.1:{free_port()}", enabled=enabled)
    assert (found.level, "proxy.relay" in found.advice) == (level, True)


def test_the_next_hops_certificate_is_verified(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with smtp_server(tls_context=context) as relay:
        proxy = {"relay": relay, "enabled": True, "relay_tls": "always"}
        (unknown,) = next_hop(**proxy)
        (trusted,) = next_hop(**proxy, relay_ca=str(tmp_path / "ca.pem"))
    assert (unknown.level, "proxy.relay_ca" in unknown.advice) == (Level.FAULT, True)
    assert trusted.level is Level.OK


def test_a_dead_next_hop_is_said_plainly():
    (found,) = next_hop(relay=f"127.0.0.1:{free_port()}")
    assert found.text.endswith(": Connection refused")


@pytest.mark.parametrize(
    ("url", "is_warned"),
    [
        ("http://mail.example.org", True),
        ("http://127.0.0.1:10029", False),
        ("https://a.org", False),
    ],
)
def test_passwords_are_in_the_clear_only_on_a_network(url, is_warned):
    found = listeners(web={"url": url}, own_domains=["example.org"])
    assert any("in the clear" in it.text for it in found) == is_warned
