import smtplib

import pytest

from tests.frontends.test_postfix import filing_dovecot
from tests.proxy.peers import Client, Sink, running_proxy
from tests.support.lab import Postfix, snippet
from tests.support.mail import ham, message, spam
from tests.support.processes import Daemon, filterd, free_port, wait_until
from tests.support.state import quarantined

RULES = [
    {"name": "OPEN", "when": {"recipient": "open@example.test"}, "verdict": "allow"},
    {"name": "HELD", "when": {"recipient": "held@example.test"}, "actions": {"reject_points": 5}},
]
QUOTA = """
protocol lmtp {
  mail_plugins = $mail_plugins quota
}
plugin {
  quota = maildir
  quota_rule = *:messages=3
  quota_grace = 0
}
"""


def addresses(names):
    return [f"{name}@example.test" for name in names.split()]


def test_postfix_to_dovecot_on_the_manuals_lines(open_folder):
    port, entry = free_port(), free_port()
    settings = {
        "rules": RULES,
        "own_domains": ["example.test"],
        "web": {"url": "https://a.example"},
    }
    lmtp = {"enabled": True, "listen": f"127.0.0.1:{port}"}
    lmtp["relay"] = f"unix:{open_folder}/dovecot-run/lmtp"
    main = "local_header_rewrite_clients =\n"
    main += snippet("postfix.md", "virtual_transport").replace("10028", str(port))
    master = f"127.0.0.1:{entry} inet n - n - - smtpd\n"
    with (
        filing_dovecot(open_folder, QUOTA) as dovecot,
        Daemon(open_folder, "serve", config=settings | {"lmtp": lmtp}) as daemon,
        Postfix(open_folder, dovecot, entry, master, main) as postfix,
        smtplib.SMTP("127.0.0.1", entry, "client.example") as client,
    ):
        for number in range(3):
            client.sendmail("ann@example.org", addresses("full"), ham(number), ["SMTPUTF8"])
        wait_until(lambda: len(dovecot.delivered("full")) == 3)
        client.sendmail("ann@example.org", addresses("open full usual held"), spam())
        assert b"tests=ALLOWED" in dovecot.received("open")
        assert dovecot.received("open").endswith(spam())
        (junk,) = wait_until(lambda: dovecot.delivered("usual", ".Junk"))
        assert junk.replace(b"\n", b"\r\n").endswith(spam())
        assert not (dovecot.delivered("usual") or dovecot.delivered("open", ".Junk"))
        wait_until(lambda: "status=bounced" in postfix.log_file.read_text())
        (bounce,) = (it for it in postfix.log_file.read_text().splitlines() if "=bounced" in it)
        assert "to=<full@example.test>" in bounce and "552 5.2.2" in bounce
        assert [it.envelope.recipients for it in quarantined(daemon.state)] == [addresses("held")]

        filterd("quarantine", "digest", *daemon.options)
        filterd("quarantine", "release", "--all", *daemon.options)
        assert len(dovecot.delivered("held")) == 2 and not quarantined(daemon.state)
        assert daemon.log.count("lmtp verdict=") == 7
        assert "answers, and offers" in filterd("doctor", *daemon.options).stdout.decode()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    settings = {"rules": RULES, "limits": {"message_bytes": 5000}}
    with (
        Sink(is_lmtp=True) as sink,
        running_proxy(tmp_path_factory.mktemp("lmtp"), sink.port, "lmtp", **settings) as daemon,
    ):
        yield daemon, sink


@pytest.mark.parametrize(
    ("raw", "names", "faults", "codes"),
    [
        (ham(), "a b a", [], "250 250 250"),
        (ham(), "a b c", [None, b"452 4.2.2 full"], "250 452 250"),
        (ham(), "a b c", [None, "hang up"], "250 451 451"),
        (spam(), "a open b held", [b"550 no", None, b"450 later"], "550 450 250 250"),
        (spam(), "a open b", ["hang up"], "451 250 451"),
        (message("x " * 3000), "a b", [], "552 552"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_reply_for_each_recipient_in_their_order(running, raw, names, faults, codes):
    (daemon, sink), faults = running, list(faults)
    sink.fault = lambda line: faults.pop(0) if line == b"." and faults else None
    client = Client(daemon.port, b"LHLO")
    replies = [client.send(raw, [it.encode() for it in addresses(names)])]
    replies += [client.reply() for _ in names.split()[1:]]
    assert [it[:3].decode() for it in replies] == codes.split()
    assert client.send(ham()).startswith(b"250")


def test_each_speaks_only_its_own_protocol(running, sink, tmp_path):
    assert Client(running[0].port).offers.startswith(b"500")
    with running_proxy(tmp_path, sink.port, "lmtp") as daemon:
        assert Client(daemon.port, b"LHLO").send(ham()).startswith(b"451")
    assert "answers LHLO with 500" in daemon.log
