import email
import re
from email.policy import default

import pytest

from tests.console.support import BOB, CAT, Filter, Visitor
from tests.proxy.peers import Client, Sink
from tests.support.mail import SPAM_TEXT, message, spam
from tests.support.processes import filterd, wait_until


@pytest.fixture
def sink():
    with Sink() as running:
        yield running


def taken(sink):
    """By recipient."""
    received, sink.received = sink.received, []
    assert all(it.commands[0] == b"MAIL FROM:<>" and not it.commands[2:] for it in received)
    return {
        it.commands[1][9:-1].decode(): email.message_from_bytes(it.raw, policy=default)
        for it in received
    }


def test_each_user_is_told_once_of_their_own(tmp_path, sink, database):
    with Filter(tmp_path, sink.port, database=database) as site:
        client, digest = Client(site.port), ("quarantine", "digest", *site.options)
        outsiders = [b"eve@example.net", b"eve%example.net@example.test"]
        client.send(spam(), [b"Bob+x@example.test", CAT.encode(), *outsiders])
        subject = "=?utf-8?q?WIN=0D=0ABcc:_e@example.net?= http://lure.example/a www.lure.example"
        client.send(message(SPAM_TEXT).replace(b"Second draft", subject.encode()), [BOB.encode()])
        assert b"2 to send" in filterd(*digest, "--dry-run").stdout and not sink.received

        sink.fault = lambda line: b"450 later" if b"cat@" in line else None
        assert b"nothing was sent to cat@" in filterd(*digest, status=1).stderr
        ((user, mail),) = taken(sink).items()
        assert (user, mail["Subject"], mail["Bcc"]) == (BOB, "2 messages held as spam", None)
        text = mail.get_content()
        (link,) = re.findall(r"\S+://\S+", text)
        assert "URGENT" in text and "lure.example" not in text and "cat@" not in text
        (visitor := Visitor(site)).post(link.removeprefix(site.url))
        assert "2 held" in visitor.get("/quarantine").text

        sink.fault = lambda line: None
        filterd(*digest)
        assert taken(sink).keys() == {CAT}
        client.send(spam(2), [BOB.encode()])
        filterd(*digest)
        assert [it["Subject"] for it in taken(sink).values()] == ["1 message held as spam"]

        for address in ("nobody@example.test", "eve@example.net", f"{CAT}\r\nBcc: x", CAT):
            assert Visitor(site).post("/link", address=address).status == 303
        wait_until(lambda: sink.received)
        assert taken(sink).keys() == {CAT}


def test_what_a_digest_lacks_is_named(tmp_path):
    for settings, cause in (({"web": {}}, b"set web.url"), ({"own_domains": []}, b"own_domains")):
        site = Filter(tmp_path, 25, **settings)
        site.state.mkdir(exist_ok=True)
        assert cause in filterd("quarantine", "digest", *site.options, status=1).stderr
