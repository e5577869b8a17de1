"""One message for several recipients, whose rules differ."""

import smtplib
from contextlib import ExitStack

import pytest
import yaml

from tests.frontends.clients import Server
from tests.frontends.test_postfix import MAIN
from tests.history.test_daemons import history
from tests.proxy.peers import Client, Sink, running_proxy
from tests.support.lab import Dovecot, Postfix, snippet
from tests.support.mail import spam
from tests.support.processes import free_port, wait_until
from tests.support.state import quarantined

RULES = yaml.safe_load("""
- {name: OPEN, when: {recipient: open@example.test}, verdict: allow}
- {name: HELD, when: {recipient: held@example.test}, actions: {quarantine_points: 5}}
- {name: STRICT, when: {recipient: strict@example.test}, actions: {reject_points: 5}}
""")


def addresses(*names):
    return [f"{name}@example.test" for name in names]


@pytest.mark.parametrize("frontend", ["proxy", "milter"])
def test_each_gets_their_own_through_postfix(open_folder, frontend):
    port, back, main = free_port(), free_port(), ""
    with ExitStack() as stack:
        dovecot = stack.enter_context(Dovecot(open_folder))
        if frontend == "proxy":
            proxy = running_proxy(open_folder, back, rules=RULES, proxy={"before_queue": True})
            daemon = stack.enter_context(proxy)
            master = snippet("postfix.md", "smtpd_proxy_filter=127").replace(" y ", " n ")
            master = master.replace("smtp inet", f"127.0.0.1:{port} inet")
            master = master.replace("10025", str(daemon.port)).replace("10026", str(back))
        else:
            daemon = stack.enter_context(Server(open_folder, "milter", rules=RULES))
            master = f"127.0.0.1:{port} inet n - n - - smtpd\n"
            main = MAIN.replace("10027", str(daemon.port))
        postfix = stack.enter_context(Postfix(open_folder, dovecot, port, master, main))
        with smtplib.SMTP("127.0.0.1", port, "client.example") as client:
            with pytest.raises(smtplib.SMTPDataError, match="550"):
                client.sendmail("ann@example.org", addresses("strict"), spam(1))
            everyone = addresses("open", "Held", "usual", "strict")
            client.sendmail("ann@example.org", everyone, spam(), rcpt_options=["NOTIFY=NEVER"])
        is_copied = frontend == "proxy"
        for user, is_flagged in (("open", False), ("usual", is_copied), ("strict", is_copied)):
            assert (b"X-Spam-Flag: YES" in dovecot.received(user)) == is_flagged
            assert dovecot.received(user).endswith(spam().partition(b"\r\n\r\n")[2])
        wait_until(lambda: postfix.log_file.read_text().count(": removed") == 1 + 2 * is_copied)
        assert not dovecot.delivered("held")
        daemon.stop()
        (row,) = history(daemon, "--recipient=usual@example.test")
        assert (row["verdict"], row["rules"], bool(row["detail"])) == ("spam", [], not is_copied)
        assert [it.envelope.recipients for it in quarantined(daemon.state)] == [addresses("Held")]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("proxy"), {"proxy": {"before_queue": True}}
    with Sink() as sink, running_proxy(folder, sink.port, rules=RULES, **settings) as proxy:
        yield proxy, sink


def copies(running, replies, names=("open", "usual")):
    """The sender's reply, and for each copy whether it is flagged and whom it is for."""
    proxy, sink = running
    sink.received.clear()
    sink.fault = lambda line: replies.pop(0) if line == b"." and replies else None
    reply = Client(proxy.port).send(spam(), [it.encode() for it in addresses(*names)])
    return reply[:3], [
        (b"X-Spam-Flag" in it.raw, [to[9:].partition(b"@")[0].decode() for to in it.commands[1:]])
        for it in sink.received
    ]


def test_recipients_who_agree_share_one_copy(running):
    assert copies(running, [], ("cat", "dan")) == (b"250", [(True, ["cat", "dan"])])


def test_a_retry_leaves_one_copy_in_the_quarantine(running):
    for fault in (b"451 later", b"550 no", None):
        copies(running, [fault], ("held", "open"))
    assert len(quarantined(running[0].state)) == 1


@pytest.mark.parametrize("fault", [b"451 later", "hang up"])
def test_the_sender_keeps_it_unless_every_copy_is_taken(running, fault):
    assert copies(running, [fault]) == (b"451", [])
    assert copies(running, [None, fault]) == (b"451", [(True, ["usual"])])


def test_a_next_hop_that_refuses_spam_costs_nobody_their_good_mail(running):
    assert copies(running, [b"550 no spam"]) == (b"250", [(False, ["open", "usual"])])
