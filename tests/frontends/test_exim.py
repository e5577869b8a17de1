"""Exim's spam condition, with the ACL from the docs. It delivers only to a folder."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from email import message_from_bytes

import pytest

from tests.frontends.clients import read_to_end
from tests.support.lab import program, snippet
from tests.support.mail import gtube, ham, spam

UNPACKED = "/opt/exim/usr/sbin"  # by .ci/install-exim


@pytest.fixture
def exim(open_folder, monkeypatch):
    """Hands Exim messages in one SMTP session, and returns its replies and what it delivered."""
    monkeypatch.setenv("PATH", UNPACKED, prepend=os.pathsep)
    command = [program("exim4", needs_root=True), "-C", open_folder / "exim.conf"]
    shutil.chown(open_folder, "Debian-exim")

    def send(spamd_port, *raws):
        command[-1].write_text(f"""
primary_hostname = mx.example.test
spool_directory = {open_folder}/spool
log_file_path = {open_folder}/%s.log
keep_environment =
deliver_drop_privilege
{snippet("spamassassin.md", "spamd_address").replace("783", str(spamd_port))}
acl_smtp_rcpt = accept
acl_smtp_data = check_data
begin acl
check_data:
{snippet("spamassassin.md", "remove_header")}
{snippet("spamassassin.md", "deny")}
accept
begin routers
everyone:
  driver = accept
  transport = folder
begin transports
folder:
  driver = appendfile
  directory = {open_folder}/Maildir
  maildir_format
  user = Debian-exim
""")
        envelope = b"MAIL FROM:<ann@example.org>\r\nRCPT TO:<b@example.test>\r\nDATA\r\n"
        transactions = b"".join(envelope + raw + b".\r\n" for raw in raws)
        session = b"HELO example.org\r\n" + transactions + b"QUIT\r\n"
        done = subprocess.run([*command, "-bs", "-odi"], input=session, capture_output=True)
        return done.stdout, [path.read_bytes() for path in open_folder.glob("Maildir/new/*")]

    return send


@contextmanager
def spamd_answering_once(points, required):
    """A stand-in that gives exact points, and is down from then on."""
    reply = (
        f"SPAMD/1.1 0 EX_OK\r\nSpam: {points >= required} ; {points} / {required}\r\n\r\n"
        f"Content analysis details:   ({points} points, {required} required)\n"
    )

    def answer():
        with listener:
            connection, _ = listener.accept()
        with connection:
            read_to_end(connection.dup())
            connection.sendall(reply.encode())

    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(20)
    thread = threading.Thread(target=answer)
    thread.start()
    yield listener.getsockname()[1]
    thread.join()


@pytest.mark.parametrize(("raw", "word"), [(ham(), "No"), (spam(), "Yes")], ids=["ham", "spam"])
def test_exim_tags_with_filterds_score(exim, spamd, classifier, raw, word):
    (verdict,) = classifier.classify([raw])
    _, (delivered,) = exim(spamd.port, b"X-Spam-Flag: forged\r\nX-Spam-Level: x\r\n" + raw)
    headers = message_from_bytes(delivered)
    assert headers.get_all("X-Spam-Flag", []) == ["YES"] * (word == "Yes")
    assert headers["X-Spam-Status"] == f"{word}, score={verdict.shown_points} required=5.0"
    assert headers.get_all("X-Spam-Level") == [dict(verdict.headers())["X-Spam-Level"]]
    assert headers["X-Spam-Score"] == verdict.shown_points
    assert verdict.reasons[0].name in headers["X-Spam-Report"]
    assert headers.get_payload() == message_from_bytes(raw).get_payload().replace("\r\n", "\n")


@pytest.mark.parametrize(
    ("points", "required", "word"), [(5.9, 6.0, "No"), (6.0, 6.0, "Yes"), (3.6, 3.5, "Yes")]
)
def test_exim_asks_once_and_follows_the_required_points(exim, points, required, word):
    with spamd_answering_once(points, required) as port:
        _, (delivered,) = exim(port, ham())
    headers = message_from_bytes(delivered)
    assert headers.get_all("X-Spam-Flag", []) == ["YES"] * (word == "Yes")
    assert headers["X-Spam-Status"] == f"{word}, score={points} required={required}"


def test_a_score_does_not_outlive_its_message(exim):
    with spamd_answering_once(1000.0, 5.0) as port:
        replies, (delivered,) = exim(port, gtube(), ham())
    assert replies.count(b"550 Message refused as spam") == 1
    assert b"<ham-0@" in delivered
    assert b"X-Spam" not in delivered


def test_exim_rejects_gtube(exim, spamd):
    replies, delivered = exim(spamd.port, gtube())
    assert b"550 Message refused as spam" in replies
    assert not delivered


def test_exim_accepts_mail_while_filterd_is_down(exim):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        _, (delivered,) = exim(not_listening.getsockname()[1], b"X-Spam-Flag: NO\r\n" + gtube())
    assert b"X-Spam" not in delivered
