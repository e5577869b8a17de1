"""The filing recipes in docs/sieve.md, each on the Dovecot that it is for."""

import smtplib

import pytest

from tests.support.lab import Dovecot, snippet
from tests.support.mail import ham, spam

FILING = {"2.3": "sieve_before =", "2.4": "sieve_script file-spam"}


@pytest.mark.parametrize(("order", "folder"), [("before", ".Junk"), ("after", ".Mine")])
@pytest.mark.parametrize("version", FILING)
def test_spam_is_filed_and_users_overrule_only_if_allowed(open_folder, version, order, folder):
    (open_folder / "file-spam.sieve").write_text(snippet("sieve.md", "fileinto"))
    config = snippet("sieve.md", FILING[version]).replace("before", order)
    config = config.replace("/etc/dovecot/sieve", str(open_folder))
    with Dovecot(open_folder, config, version) as dovecot:
        home = dovecot.homes / "cat"
        (home / "sieve").mkdir(parents=True)
        home.chmod(0o777)
        (home / "sieve/own.sieve").write_text(
            'require ["fileinto", "mailbox"]; fileinto :create "Mine";'
        )
        (home / ".dovecot.sieve").symlink_to("sieve/own.sieve")
        flagged = b"X-Spam-Flag: YES\r\n" + spam()
        with smtplib.LMTP("127.0.0.1", dovecot.lmtp_port, "mx.example.test") as client:
            for user, raw in (("bob", ham()), ("bob", flagged), ("cat", flagged)):
                client.sendmail("ann@example.org", f"{user}@example.test", raw)
    for user, place, raw in (("bob", "", ham()), ("bob", ".Junk", spam()), ("cat", folder, spam())):
        (delivered,) = dovecot.delivered(user, place)
        assert delivered.endswith(raw.replace(b"\r\n", b"\n"))
