"""procmail, maildrop, fdm and getmail, with the recipes from the docs."""

import imaplib
import os
import pwd
import subprocess
from itertools import product

import pytest

from tests.support.lab import Dovecot, program, snippet
from tests.support.mail import gtube, ham, mbox
from tests.support.processes import FILTERD
from tests.support.state import quarantined


class Home:
    def __init__(self, folder):
        self.folder, self.config = folder, folder / "config.yaml"
        self.config.write_text(f"state_dir: {folder}\n")
        self.waiting = folder / "account/new/1"  # for fdm to fetch
        for maildir, name in product(
            ("account", "Maildir", "Maildir/.Junk"), ("cur", "new", "tmp")
        ):
            (folder / maildir / name).mkdir(parents=True)
            (folder / maildir / name).chmod(0o777)  # fetchers give up root

    def recipe(self, marker):
        text = snippet("pipe.md", marker).replace("$HOME", str(self.folder))
        text = text.replace("filterd pipe", f"{FILTERD} pipe --config {self.config}")
        return text.replace("%h", str(self.folder))

    def run(self, command, rules, raw=b""):
        """The agent's exit status. The path of its rules goes where `command` has RULES."""
        path = self.folder / "rules"
        path.write_text(rules)
        path.chmod(0o600)
        arguments = [path if word == "RULES" else word for word in command[1:]]
        environment = os.environ | {"HOME": str(self.folder)}
        done = subprocess.run([program(command[0]), *arguments], input=raw, env=environment)
        return done.returncode

    def delivered(self, folder=""):
        return [path.read_bytes() for path in (self.folder / "Maildir" / folder).glob("new/*")]


def unix(raw):
    return raw.replace(b"\r\n", b"\n")


@pytest.fixture
def home(open_folder):
    return Home(open_folder)


def procmail(home, raw, marker="X-Spam-Flag: YES\n$HOME"):
    command = ["procmail", "-m", f"DEFAULT={home.folder}/Maildir/", "RULES"]
    return home.run(command, home.recipe(marker), mbox(raw))


def maildrop(home, raw):
    return home.run(["maildrop", "RULES"], home.recipe("xfilter"), unix(raw))


def fdm(home, raw):
    user = pwd.getpwuid(os.geteuid()).pw_name
    settings = f'set lock-file "{home.folder}/lock"\nset default-user "{user}"\n'
    account = f'account "in" maildir "{home.folder}/account"\n'
    home.waiting.write_bytes(unix(raw))
    return home.run(["fdm", "-f", "RULES", "fetch"], settings + account + home.recipe("rewrite"))


@pytest.mark.parametrize("agent", [procmail, maildrop, fdm])
def test_spam_is_filed_as_junk(home, agent):
    for raw, folder, flag in ((ham(), "", b"No"), (gtube(), ".Junk", b"Yes")):
        assert agent(home, raw) == 0
        (delivered,) = home.delivered(folder)
        assert b"X-Spam-Status: " + flag in delivered
        assert unix(raw) in delivered


def test_after_a_failure_maildrop_defers_and_fdm_leaves_the_mail(home, capfd):
    home.config.write_text("nonsense: 1")
    assert maildrop(home, ham()) == 75
    fdm(home, ham())
    assert "command returned 75" in capfd.readouterr().err
    assert home.waiting.read_bytes() == unix(ham())
    assert not home.delivered()


def test_after_a_failure_procmail_delivers_the_mail_as_it_came(home):
    home.config.write_text("nonsense: 1")
    assert procmail(home, ham(), "--quarantine-for") == 0
    assert [raw.rstrip() for raw in home.delivered()] == [unix(ham()).rstrip()]


def test_procmail_does_not_deliver_what_is_held(home):
    home.config.write_text(f"{{state_dir: {home.folder}, actions: {{quarantine_points: 100}}}}")
    assert [procmail(home, raw, "--quarantine-for") for raw in (gtube(), ham())] == [0, 0]
    (delivered,) = home.delivered()
    assert unix(ham()) in delivered
    assert len(quarantined(home.folder)) == 1


def test_getmail_tags_what_it_fetches_and_after_a_failure_leaves_it(home):
    command = ["getmail", f"--getmaildir={home.folder}", "--rcfile", "RULES"]
    recipe = home.recipe("Filter_external").replace("/opt/filterd/bin/filterd", FILTERD)
    with Dovecot(home.folder) as dovecot:
        with imaplib.IMAP4("127.0.0.1", dovecot.imap_port) as imap:
            imap.login("bob", "test")
            imap.append("INBOX", None, None, gtube())
        rules = f"""
[options]
delete = true
[retriever]
type = SimpleIMAPRetriever
server = 127.0.0.1
port = {dovecot.imap_port}
username = bob
password = test
[destination]
type = Maildir
path = {home.folder}/Maildir/
user = nobody
{recipe}allow_root_commands = true
"""
        home.run(command, rules.replace('"pipe",', '"pipe", "--bogus"'))
        assert (len(dovecot.delivered("bob")), home.delivered()) == (1, [])
        assert home.run(command, rules) == 0
    (delivered,) = home.delivered()
    assert b"X-Spam-Flag: YES" in delivered
