"""The watcher beside a real Dovecot, its IMAP clients, and mbsync."""

import imaplib
import re
import shutil
import smtplib
import subprocess
import threading
from contextlib import contextmanager

import pytest

from tests.support.lab import Dovecot, program, snippet
from tests.support.mail import ham
from tests.support.processes import Daemon, filterd, wait_until
from tests.support.state import quarantined
from tests.watch.support import campaign, files, junk, taught

CONTROL = "mail_location = maildir:~/Maildir:CONTROL=~/control"
QUOTA = """
mail_plugins = quota zlib
protocol imap {
  mail_plugins = $mail_plugins imap_quota
}
plugin {
  quota = maildir:User
  quota_rule = *:storage=10M
}
"""


@contextmanager
def running(folder, config=""):
    with Dovecot(folder, snippet("watcher.md", "special_use") + config) as server:
        yield server
        assert not re.findall(r".*(?:Error|Warning|Panic).*", server.log_file.read_text())


@pytest.fixture
def dovecot(open_folder):
    with running(open_folder) as server:
        yield server


def send(dovecot, *raws):
    with smtplib.LMTP("127.0.0.1", dovecot.lmtp_port) as client:
        for raw in raws:
            client.sendmail("sender@example.net", ["bob@example.test"], raw)


def log_in(dovecot):
    client = imaplib.IMAP4("127.0.0.1", dovecot.imap_port, timeout=20)
    client.login("bob@example.test", "test")
    return client


def succeed(reply):
    assert reply[0] == "OK", reply
    return reply[1]


def fetch_all(client, folder):
    """Each message's ID, UID, attributes and bytes. Dovecot fails the fetch if a size is wrong."""
    if succeed(client.select(folder)) == [b"0"]:
        return []
    reply = succeed(client.uid("FETCH", "1:*", "(FLAGS INTERNALDATE RFC822.SIZE BODY.PEEK[])"))
    found = []
    for about, raw in (item for item in reply if isinstance(item, tuple)):
        assert b"RFC822.SIZE %d " % len(raw) in about
        name = re.search(rb"Message-ID: <(.*)@", raw)[1].decode()
        found.append((name, re.search(rb"UID (\d+)", about)[1], about.decode(), raw))
    return sorted(found)


def names_in(client, folder):
    return [name for name, *_ in fetch_all(client, folder)]


def move(client, name, source, target):
    (uid,) = (uid for other, uid, *_ in fetch_all(client, source) if other == name)
    succeed(client.uid("MOVE", uid, target))


@contextmanager
def idling(dovecot):
    """A client that has the inbox open, and so takes new mail to cur/ at once."""
    client, lines = log_in(dovecot), []
    client.select("INBOX")
    client.send(b"x IDLE\r\n")
    assert client.readline().startswith(b"+")

    def listen():
        while (line := client.readline()) and not line.startswith(b"x "):
            lines.append(line)
        lines.append(line)

    listener = threading.Thread(target=listen)
    listener.start()
    yield
    client.send(b"DONE\r\n")
    listener.join()
    assert lines[-1].startswith(b"x OK"), lines
    assert not [line for line in lines if re.match(rb"\* (BYE|NO|BAD)", line)]
    client.logout()


def test_a_client_idles_moves_and_rescues(dovecot, tmp_path):
    send(dovecot, ham(0))
    with Daemon(tmp_path, "watch", f"{dovecot.homes}/*/Maildir") as daemon, log_in(dovecot) as user:
        with idling(dovecot):
            send(dovecot, *(make(n) for n in range(1, 21) for make in (ham, junk)), campaign(1))
            wait_until(lambda: daemon.log.count("verdict=") == 42)
            assert b'"." Junk' in b"".join(succeed(user.lsub()))

            move(user, "junk-1", "Junk", "INBOX")
            wait_until(lambda: taught(daemon.state) == [-1])
            succeed(user.create("Trash"))
            move(user, "junk-2", "Junk", "Trash")
            move(user, "minutes-1", "INBOX", "Junk")
            wait_until(lambda: taught(daemon.state) == [-1, 1])
            send(dovecot, campaign(2))
            wait_until(lambda: daemon.log.count("outcome=moved") == 21)

            # An older client copies and then flags as deleted.
            (uid,) = (uid for name, uid, *_ in fetch_all(user, "Junk") if name == "junk-3")
            succeed(user.create("Archive"))
            succeed(user.uid("COPY", uid, "Archive"))
            succeed(user.uid("STORE", uid, "+FLAGS", r"(\Deleted)"))
            wait_until(lambda: taught(daemon.state) == [-1, -1, 1])
            succeed(user.expunge())

            daemon.stop()
            date = '"05-Mar-2024 10:00:00 +0000"'
            succeed(user.append("Junk", "(Other)", None, junk(21)))
            succeed(user.append("INBOX", r"(\Flagged Work)", date, junk(22)))
            daemon.start()
            wait_until(lambda: daemon.log.count("outcome=moved") == 22)

        assert names_in(user, "INBOX") == sorted(["junk-1", *(f"ham-{n}" for n in range(21))])
        caught = ["minutes-1", "minutes-2", *(f"junk-{n}" for n in range(4, 23))]
        assert names_in(user, "Junk") == sorted(caught)
        assert (names_in(user, "Trash"), names_in(user, "Archive")) == (["junk-2"], ["junk-3"])
        (about,) = (about for name, _, about, _ in fetch_all(user, "Junk") if name == "junk-22")
        assert "\\Flagged" in about and "Work" in about and "Other" not in about and date in about
        assert taught(daemon.state) == [-1, -1, 1]


def test_dovecot_accepts_tagged_mail(dovecot, tmp_path):
    send(dovecot, ham())
    with Daemon(tmp_path, "watch", dovecot.maildir("bob"), "--action", "tag") as daemon:
        with idling(dovecot):
            send(dovecot, *map(junk, range(20)))
            wait_until(lambda: daemon.log.count("outcome=tagged") == 20)
        with log_in(dovecot) as user:
            found = fetch_all(user, "INBOX")
    assert [name for name, *_ in found] == sorted(["ham-0", *(f"junk-{n}" for n in range(20))])
    assert [raw.count(b"X-Spam-Flag: YES") for *_, raw in found] == [0] + [1] * 20


def flags_in(client, folder):
    found = fetch_all(client, folder)
    flags = {name: re.search(r"FLAGS \((.*?)\)", about)[1] for name, _, about, _ in found}
    return {name: set(own.split()) - {"\\Recent"} for name, own in flags.items()}


@pytest.mark.parametrize("has_leftovers", [False, True])
def test_no_keyword_changes_when_dovecot_keeps_their_names_elsewhere(
    open_folder, site, has_leftovers
):
    with running(open_folder, CONTROL) as dovecot, log_in(dovecot) as user:
        inbox = dovecot.maildir("bob")
        succeed(user.append("INBOX", "(Work)", None, ham()))
        if has_leftovers:  # from before the server was given CONTROL=
            for name in ("dovecot-keywords", "dovecot-uidlist"):
                shutil.copy(inbox.parent / "control/.INBOX" / name, inbox)
        succeed(user.append("Junk", "(Other)", None, junk(1)))
        succeed(user.append("INBOX", r"(\Flagged Work)", None, junk(2)))
        succeed(user.append("INBOX", r"(\Flagged)", None, junk(3)))
        assert site.run(inbox) == ["kept", "moved"]
        assert flags_in(user, "Junk") == {"junk-1": {"Other"}, "junk-3": {"\\Flagged"}}
        assert "a move would change them" in site.problems.pop()

        assert site.run(inbox, action="tag") == ["tagged"]
        assert flags_in(user, "INBOX") == {"ham-0": {"Work"}, "junk-2": {"\\Flagged", "Work"}}


def usage(dovecot, recount=False):
    """Bytes and messages, as Dovecot has them."""
    command = [program("doveadm"), "-c", dovecot.log_file.with_name("dovecot.conf"), "quota"]
    if recount:
        subprocess.run([*command, "recalc", "-u", "bob@example.test"], check=True)
    shown = subprocess.check_output([*command, "get", "-u", "bob@example.test"], text=True)
    kilobytes, count = map(int, re.findall(r"(?:STORAGE|MESSAGE) +(\d+)", shown))
    file = dovecot.maildir("bob") / "maildirsize"
    lines = file.read_text().splitlines()[1:] if file.exists() else []
    return sum(int(line.split()[0]) for line in lines), kilobytes, count


@pytest.mark.parametrize(
    ("config", "inbox"),
    [
        (QUOTA, ""),
        (QUOTA + "plugin {\n zlib_save = gz\n}", ""),
        (QUOTA + "mail_location = maildir:~/Maildir:INBOX=~/Maildir/.INBOX", ".INBOX"),
        (QUOTA + CONTROL + "\nplugin {\n quota = count:User\n quota_vsizes = yes\n}", ""),
    ],
    ids=["plain", "compressed", "inbox-as-folder", "count-backend"],
)
def test_the_quota_stays_what_a_recount_gives(open_folder, site, config, inbox):
    def checked_count():
        kept = usage(dovecot)
        assert kept == usage(dovecot, recount=True)
        return kept[-1]

    with running(open_folder, config) as dovecot:
        maildir = dovecot.maildir("bob") / inbox
        send(dovecot, ham())
        with idling(dovecot):
            for number, (action, outcome) in enumerate(
                [("tag", "tagged"), ("quarantine", "quarantined")]
            ):
                send(dovecot, junk(number))
                wait_until(lambda: not any(maildir.glob("new/*")))
                assert outcome in site.run(maildir, action=action)
                assert checked_count() == 2
            (held,) = quarantined(site.state)
            filterd("quarantine", "release", held.id, "--state-dir", site.state)
            assert checked_count() == 3


def test_mbsync_carries_moves_both_ways(dovecot, tmp_path):
    account = tmp_path / "Mail"
    account.mkdir()
    (tmp_path / "mbsyncrc").write_text(
        f"IMAPStore remote\nHost 127.0.0.1\nPort {dovecot.imap_port}\nUser bob@example.test\n"
        "Pass test\nSSLType None\nAuthMechs LOGIN\n\n"
        + snippet("watcher.md", "MaildirStore").replace("~/Mail/home", str(account))
    )

    def sync():
        command = [program("mbsync"), "-c", tmp_path / "mbsyncrc", "-a"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0 and "rror" not in done.stderr, done.stderr

    send(dovecot, ham(0))
    with log_in(dovecot) as phone:
        for number in (8, 9):  # so that the UIDs of the two folders collide
            succeed(phone.append("Junk", None, None, junk(number)))
        sync()
        with Daemon(tmp_path, "watch", account) as daemon:
            send(dovecot, junk(1), junk(2), campaign(1))
            sync()
            wait_until(lambda: daemon.log.count("verdict=") == 4)
            sync()
            assert names_in(phone, "Junk") == ["junk-1", "junk-2", "junk-8", "junk-9"]
            assert taught(daemon.state) == []

            move(phone, "junk-1", "Junk", "INBOX")
            move(phone, "minutes-1", "INBOX", "Junk")
            sync()
            wait_until(lambda: taught(daemon.state) == [-1, 1])
            send(dovecot, campaign(2))
            sync()
            wait_until(lambda: daemon.log.count("outcome=moved") == 3)
            sync()

        caught = ["junk-2", "junk-8", "junk-9", "minutes-1", "minutes-2"]
        assert (names_in(phone, "INBOX"), names_in(phone, "Junk")) == (["ham-0", "junk-1"], caught)
        assert (len(files(account / "INBOX")), len(files(account / "Junk"))) == (2, 5)
        assert taught(daemon.state) == [-1, 1]
