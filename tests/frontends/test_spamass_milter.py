"""Postfix, spamass-milter, filterd's spamd and Dovecot, set up as docs/spamassassin.md says."""

import shlex
import shutil
import smtplib
import subprocess
from contextlib import contextmanager
from email import message_from_bytes

import pytest

from tests.support.lab import Dovecot, Postfix, program, snippet
from tests.support.mail import gtube, ham, spam
from tests.support.processes import free_port, wait_until

FORGED = b"X-Spam-Flag: YES\r\nx-spam-flag: YES\r\nX-Spam-Score: 99\r\nX-Spam-Status: Yes\r\n"


def with_odd_body(raw):
    odd = b"\r\n\r\n.dot\r\n\xe9\xff  \r\n" + b"x" * 900 + b"\r\n"
    return raw.replace(b"\r\n\r\n", b"\r\n\r\n" + odd, 1)


def body(raw):
    return raw.replace(b"\r\n", b"\n").partition(b"\n\n")[2]


class Site:
    """`strips` is whether it has the page's header_checks."""

    def __init__(self, folder, strips):
        self._program = program("spamass-milter", needs_root=True)
        self._socket, self.port = folder / "queue/spamass/spamass.sock", free_port()
        checks = folder / "header_checks"
        checks.write_text(snippet("spamassassin.md", "IGNORE") * strips)
        main = snippet("spamassassin.md", "smtpd_milters").replace("/etc/postfix", str(folder))
        self.dovecot = Dovecot(folder)
        master = f"127.0.0.1:{self.port} inet n - n - - smtpd\n"
        self.postfix = Postfix(folder, self.dovecot, self.port, master, main)
        self._socket.parent.mkdir()

    @contextmanager
    def milter(self, spamd_port, *extra, without=None):
        line = snippet("spamassassin.md", "OPTIONS=").replace("783", str(spamd_port))
        options = [
            word for word in shlex.split(line)[0].partition("=")[2].split() if word != without
        ]
        with subprocess.Popen([self._program, "-p", self._socket, *extra, *options]) as process:
            try:
                wait_until(self._socket.exists)
                shutil.chown(self._socket, "postfix")
                yield
            finally:
                process.kill()  # asked politely, libmilter takes five seconds
                self._socket.unlink(missing_ok=True)

    def send(self, raw):
        """What is delivered. The page's options exempt 127.0.0.1."""
        before = self.dovecot.delivered("bob")
        with smtplib.SMTP("127.0.0.1", self.port, "client.example", 20, ("127.0.0.2", 0)) as client:
            client.sendmail("ann@example.org", "bob@example.test", raw)
        (delivered,) = wait_until(lambda: set(self.dovecot.delivered("bob")) - set(before))
        return delivered


@pytest.fixture(scope="module")
def site(shared_folder):
    site = Site(shared_folder, strips=True)
    with site.dovecot, site.postfix:
        yield site


@pytest.mark.parametrize(
    ("options", "refused"),
    [([], []), (["-r", "-1"], ["spam", "gtube"]), (["-r", "100"], ["gtube"])],
    ids=["tag", "-r -1", "-r 100"],
)
def test_good_mail_is_delivered_and_spam_is_tagged_or_refused(site, spamd, options, refused):
    with site.milter(spamd.port, *options):
        for kind, raw in {"ham": ham(), "spam": spam(), "gtube": gtube()}.items():
            if kind in refused:
                with pytest.raises(smtplib.SMTPDataError, match=r"550, b'5\.7\.1"):
                    site.send(raw)
                continue
            delivered = site.send(with_odd_body(raw))
            headers, is_spam = message_from_bytes(delivered), kind != "ham"
            assert headers.get_all("X-Spam-Flag", []) == ["YES"] * is_spam
            assert headers["X-Spam-Status"].startswith("Yes," if is_spam else "No,")
            assert body(delivered) == body(with_odd_body(raw))


def test_a_message_over_spamcs_own_limit_is_scored(site, spamd):
    raw = gtube() + (b"x" * 70 + b"\r\n") * 9000
    with site.milter(spamd.port):
        delivered = site.send(raw)
    assert message_from_bytes(delivered)["X-Spam-Flag"] == "YES"
    assert body(delivered) == body(raw)


def test_without_m_only_spam_loses_its_first_blank_lines(site, spamd):
    good, bad = with_odd_body(ham()), with_odd_body(gtube())
    with site.milter(spamd.port, without="-m"):
        assert body(site.send(good)) == body(good)
        assert body(site.send(bad)) == body(bad).lstrip(b"\n")


def test_forged_verdicts_are_removed(site, spamd):
    with site.milter(spamd.port, "-r", "100"):
        good = message_from_bytes(site.send(FORGED + ham()))
        bad = message_from_bytes(site.send(FORGED.replace(b"YES", b"NO") + spam()))
    assert (good.get_all("X-Spam-Flag"), bad.get_all("X-Spam-Flag")) == (None, ["YES"])
    assert [status[:3] for status in good.get_all("X-Spam-Status")] == ["No,"]
    assert "X-Spam-Score" not in good


def test_without_header_checks_only_the_first_forged_flag_is_removed(open_folder, spamd):
    site = Site(open_folder, strips=False)
    with site.dovecot, site.postfix, site.milter(spamd.port, "-r", "-1"):
        once = message_from_bytes(site.send(b"X-Spam-Flag: YES\r\n" + ham()))
        twice = message_from_bytes(site.send(FORGED + ham()))
        with pytest.raises(smtplib.SMTPDataError, match="550"):
            site.send(b"X-Spam-Flag: NO\r\n" + spam())
    assert "X-Spam-Flag" not in once
    assert (twice.get_all("X-Spam-Flag"), twice["X-Spam-Score"]) == (["YES"], "99")


def test_mail_is_delivered_untagged_while_filterd_is_down(site):
    with site.milter(free_port(), "-r", "-1"):
        delivered = site.send(FORGED + gtube())
    assert b"x-spam" not in delivered.lower()
    assert body(delivered) == body(gtube())
