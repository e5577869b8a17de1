"""Postfix, the milter and Dovecot's Sieve together, set up as the docs say."""

import re
import shutil
import smtplib

import pytest
import yaml

from tests.frontends.clients import Server
from tests.support.lab import Dovecot, Postfix, snippet
from tests.support.mail import gtube, ham, message, spam
from tests.support.processes import Daemon, filterd, free_port, wait_until
from tests.support.state import quarantined

VERDICT = re.compile(rb"^X-Spam-(?:Flag|Score|Level|Status):.*(?:\n\t.*)*\n", re.M | re.I)
# Postfix would add a Date and a Message-ID to mail from loopback, as it does to no stranger's.
MAIN = "local_header_rewrite_clients =\n" + snippet("milter.md", "milter_default_action")


class Site:
    def __init__(self, milter, postfix, dovecot, release_port):
        self.milter, self.postfix, self.dovecot = milter, postfix, dovecot
        self.relay = f"127.0.0.1:{release_port}"

    def send(self, user, *raws):
        with smtplib.SMTP("127.0.0.1", self.postfix.port, "client.example.org") as client:
            for raw in raws:
                client.sendmail("ann@example.org", f"{user}@example.test", raw)

    def received(self, user, folder=""):
        (raw,) = wait_until(lambda: self.dovecot.delivered(user, folder))
        return raw.replace(b"\n", b"\r\n")


def filing_dovecot(folder, more=""):
    (folder / "file-spam.sieve").write_text(snippet("sieve.md", "fileinto"))
    config = snippet("sieve.md", "sieve_before =").replace("/etc/dovecot/sieve", str(folder))
    return Dovecot(folder, config + more)


@pytest.fixture(scope="module")
def site(shared_folder):
    port, release_port = free_port(), free_port()
    with filing_dovecot(shared_folder) as dovecot, Server(shared_folder, "milter") as milter:
        main = MAIN.replace("10027", str(milter.port))
        master = f"127.0.0.1:{port} inet n - n - - smtpd\n"
        master += snippet("milter.md", "no_milters").replace("10026", str(release_port))
        with Postfix(shared_folder, dovecot, port, master, main) as postfix:
            yield Site(milter, postfix, dovecot, release_port)


@pytest.fixture
def changing(site):
    yield site
    site.milter.change()


def test_sieve_files_on_the_milters_headers(site, classifier):
    site.send("filed", ham(), spam())
    for raw, folder in ((ham(), ""), (spam(), ".Junk")):
        received = site.received("filed", folder)
        headers = classifier.classify([raw])[0].headers()
        expected = "".join(f"{name}: {value}\n" for name, value in headers).replace("\n", "\r\n")
        assert b"".join(VERDICT.findall(received)) == expected.encode()
        assert received.endswith(raw)


def test_forged_verdicts_go_and_every_other_byte_stays(site):
    body = b".dot\r\n\xe9\xff\r\n" + b"x" * 900 + b"\r\nX-Spam-Flag: in the body\r\n" * 9000
    kept = b"X-Odd:no space\r\nX-Wide:   a\r\n\t b\r\nX-Empty:\r\n" + gtube() + body
    forged = b"X-Spam-Flag: NO\r\nx-spam-status: No,\r\n\tforged\r\nX-SPAM-FLAG : NO\r\n"
    site.send("forged", forged + kept)
    received = site.received("forged", ".Junk")
    assert received.endswith(kept)
    added = received.removesuffix(kept)
    assert len(VERDICT.findall(added)) == 4
    assert b": no" not in added.lower()


def test_the_subject_is_prefixed(changing):
    changing.milter.change(actions={"subject_prefix": "[SPAM]"})
    changing.send("prefixed", gtube())
    expected = gtube().replace(b"Subject: ", b"Subject: [SPAM] ")
    assert changing.received("prefixed", ".Junk").endswith(expected)


def test_rejecting_quarantining_and_releasing(changing):
    site, actions = changing, yaml.safe_load(snippet("scoring.md", "reject_points"))["actions"]
    site.milter.change(actions=actions | {"quarantine_points": 5})
    with pytest.raises(smtplib.SMTPDataError, match=r"550, b'5\.7\.1"):
        site.send("held", gtube())
    site.send("held", spam(7))
    (held,) = quarantined(site.milter.state)
    assert held.envelope.recipients == ["held@example.test"]
    (queue_id,) = re.findall(r'quarantined .* queue_id="(\w+)"', site.milter.log)
    wait_until(lambda: f"{queue_id}: milter-discard" in site.postfix.log_file.read_text())

    scored = site.milter.log.count("verdict=")
    filterd("quarantine", "release", held.id, "--relay", site.relay, *site.milter.options)
    assert site.received("held").endswith(spam(7))
    assert site.milter.log.count("verdict=") == scored
    assert not site.dovecot.delivered("held", ".Junk")
    shutil.rmtree(site.milter.state)  # the release was also a lesson


def test_an_oversized_message_arrives_whole_and_unscanned(changing):
    changing.milter.change(limits={"message_bytes": 10_000})
    raw = message(attach=[("big", bytes(200_000))])
    changing.send("large", raw)
    received = changing.received("large")
    assert received.endswith(raw)
    assert b"tests=UNSCANNED" in received


def test_a_unix_socket_and_a_retry_while_the_milter_is_down(open_folder):
    port, path = free_port(), open_folder / "queue/filterd/milter.sock"
    master = f"127.0.0.1:{port} inet n - n - - smtpd\n"
    main = MAIN + snippet("milter.md", "= unix:")
    with (
        filing_dovecot(open_folder) as dovecot,
        Postfix(open_folder, dovecot, port, master, main) as postfix,
    ):
        site = Site(None, postfix, dovecot, None)
        with pytest.raises(smtplib.SMTPSenderRefused, match="451"):
            site.send("bob", gtube())
        path.parent.mkdir()
        with Daemon(open_folder, "milter", "--listen", f"unix:{path}"):
            shutil.chown(path, group="postfix")
            site.send("bob", gtube())
        assert site.received("bob", ".Junk").endswith(gtube())
