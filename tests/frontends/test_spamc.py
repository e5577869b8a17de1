"""SpamAssassin's own client, alone and from Dovecot's learning scripts."""

import imaplib
import re
import shlex
import subprocess
from itertools import pairwise

import pytest
import yaml

from filterd.mail.splice import with_verdict_headers
from tests.frontends.clients import Server
from tests.frontends.test_sieve import FILING
from tests.support.lab import Dovecot, program, snippet
from tests.support.mail import gtube, ham, message, spam
from tests.support.processes import Daemon

ODD_MESSAGES = {
    "crlf": b"X-Spam-Flag: NO\r\n" + spam(),
    "mbox": b"From ann@example.org Mon Jan  1 10:00:00 2024\n" + ham().replace(b"\r\n", b"\n"),
    "mixed line ends": b"Subject: one\n\r\ntwo\n\nthree\n",
    "touching blank lines": b"Subject: one\r\n\r\n\ntwo\n",
    "no headers": b"\none\n\ntwo",
    "large": message(attach=[("big", bytes(range(256)) * 8000)]),
}


def spamc(server, *options, raw=b"", status=0):
    command = [program("spamc"), "-d", "127.0.0.1", "-p", str(server.port), "-s", "9000000"]
    done = subprocess.run([*command, *options], input=raw, capture_output=True)
    assert done.returncode == status, done
    return done.stdout


@pytest.fixture(scope="module")
def learner(tmp_path_factory):
    config = yaml.safe_load(snippet("sieve.md", "allow_tell"))
    with Server(tmp_path_factory.mktemp("learner"), "spamd", **config) as server:
        yield server


def test_ping(spamd):
    assert spamc(spamd, "-x", "-K") == b"SPAMD/1.5 0\n"


@pytest.mark.parametrize("raw", [ham(), spam()], ids=["ham", "spam"])
def test_check_symbols_and_reports(spamd, classifier, raw):
    (verdict,) = classifier.classify([raw])
    score, names = f"{verdict.shown_points}/5.0\n".encode(), [r.name for r in verdict.reasons]
    assert spamc(spamd, "-x", "-c", raw=raw, status=verdict.is_spam) == score
    assert spamc(spamd, "-x", "-y", raw=raw).decode().split(",") == names
    report = spamc(spamd, *shlex.split(snippet("spamassassin.md", " -R "))[1:-2], raw=raw)
    assert report.startswith(score)
    assert re.findall(r"^ *-?\d+\.\d (\w+) +\w", report.decode(), re.MULTILINE) == names
    assert spamc(spamd, "-x", "-r", raw=raw) == (report if verdict.is_spam else b"")
    assert spamc(spamd, "-x", "-E", raw=raw, status=verdict.is_spam).endswith(raw)


@pytest.mark.parametrize("options", [[], ["--headers"]], ids=str)
@pytest.mark.parametrize("kind", ODD_MESSAGES)
def test_the_message_comes_back_tagged_and_otherwise_the_same(spamd, classifier, options, kind):
    raw = ODD_MESSAGES[kind]
    expected = with_verdict_headers(raw, classifier.classify([raw])[0].headers())
    assert spamc(spamd, "-x", *options, raw=raw) == expected


def test_spamc_is_kept_from_blanking_a_body_after_a_nul(spamd):
    raw = ham() + b"before\0after\r\n"
    assert spamc(spamd, "--headers", raw=raw) == raw
    assert spamc(spamd, "-x", raw=raw).endswith(b"\r\n" + raw)


def test_after_a_refusal_spamc_keeps_the_message(tmp_path):
    path, raw = tmp_path / "spamd.sock", ODD_MESSAGES["large"]
    command = [program("spamc"), "-U", path, "-s", "9000000"]
    limits = {"limits": {"message_bytes": 10_000}}
    with Daemon(tmp_path, "spamd", "--listen", f"unix:{path}", config=limits):
        assert subprocess.check_output(command, input=raw) == raw
        assert subprocess.run([*command, "-x"], input=raw, capture_output=True).returncode
        assert subprocess.check_output(command, input=gtube()).startswith(b"X-Spam-Flag: YES")


def test_tell_is_refused_unless_allowed(spamd):
    command = [program("spamc"), "-d", "127.0.0.1", "-p", str(spamd.port), "-L", "spam"]
    assert subprocess.run(command, input=ham(), capture_output=True).returncode
    assert "TELL needs spamd.allow_tell" in spamd.log
    assert not (spamd.state / "learned.sqlite").exists()


def test_tell_learns_and_forgets(learner):
    raw = ham(1)
    assert b"successfully" in spamc(learner, "-L", "spam", raw=raw)
    assert b"already" in spamc(learner, "-L", "spam", raw=raw)
    assert b"LEARNED_SPAM" in spamc(learner, "-y", raw=raw)
    assert b"successfully" in spamc(learner, "-L", "ham", raw=raw)
    assert b"LEARNED_SPAM" not in spamc(learner, "-y", raw=raw)
    assert b"successfully" in spamc(learner, "-L", "forget", raw=raw)
    assert b"already" in spamc(learner, "-L", "forget", raw=raw)


@pytest.mark.parametrize(
    ("version", "recipe"), [("2.3", "imapsieve_mailbox1_name"), ("2.4", "imapsieve_from Junk")]
)
def test_what_users_move_in_dovecot_is_learned(learner, open_folder, version, recipe):
    program("spamc")
    for name, marker in (("learn-spam.sieve", '["spam"]'), ("learn-ham.sieve", '["ham"]')):
        (open_folder / name).write_text(snippet("sieve.md", marker))
    script = open_folder / "teach-filterd"
    script.write_text(snippet("sieve.md", "/usr/bin/spamc").replace("783", str(learner.port)))
    script.chmod(0o755)
    (open_folder / "file-spam.sieve").write_text(snippet("sieve.md", "fileinto"))
    config = snippet("sieve.md", FILING[version]) + snippet("sieve.md", recipe)
    config = config.replace("/etc/dovecot/sieve", str(open_folder))
    logged = len(learner.log)
    with Dovecot(open_folder, config, version) as dovecot:
        with imaplib.IMAP4("127.0.0.1", dovecot.imap_port) as imap:
            imap.login("bob", "test")
            for folder in ("Junk", "Trash"):
                imap.create(folder)
            imap.append("INBOX", None, None, message(f"Moved in Dovecot {version}"))
            moves = ["INBOX", "Junk", "INBOX", "Junk", "Trash"]
            for source, target in pairwise(moves):
                imap.select(source)
                assert imap.uid("MOVE", "*", target)[0] == "OK"
        assert len(dovecot.delivered("bob", ".Trash")) == 1
        assert dovecot.delivered("bob", ".Junk") == []
    lessons = re.findall(r"told=(\w+) outcome=(\w+)", learner.log[logged:])
    assert lessons == [("spam", "new"), ("ham", "corrected"), ("spam", "corrected")]
    assert learner.log[logged:].count('user="bob@example.org"') == 3
