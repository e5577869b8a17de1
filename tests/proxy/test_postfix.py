"""The lines in docs/postfix.md, run by real Postfix, with delivery into Dovecot."""

import base64
import smtplib

import dkim
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.proxy.peers import running_proxy
from tests.support.lab import Dovecot, Postfix, snippet
from tests.support.mail import gtube, ham, spam
from tests.support.processes import filterd, free_port, wait_until


def signed(raw):
    """The message with a signature, and a stand-in for DNS that serves its key."""
    key, formats = rsa.generate_private_key(65537, 2048), serialization
    private = key.private_bytes(
        formats.Encoding.PEM, formats.PrivateFormat.TraditionalOpenSSL, formats.NoEncryption()
    )
    public = key.public_key().public_bytes(
        formats.Encoding.DER, formats.PublicFormat.SubjectPublicKeyInfo
    )
    signature = dkim.sign(raw, b"s", b"example.org", private, canonicalize=(b"simple", b"simple"))
    return signature + raw, lambda *_, **__: b"v=DKIM1; p=" + base64.b64encode(public)


@pytest.mark.parametrize("mode", ["smtpd_proxy_filter=127", "content_filter=filterd"])
def test_through_postfix_into_dovecot(open_folder, mode):
    entry, back, is_before = free_port(), free_port(), "proxy" in mode
    actions = {"quarantine_points": 500}
    with (
        running_proxy(open_folder, back, actions=actions) as proxy,
        Dovecot(open_folder) as dovecot,
    ):
        master = snippet("postfix.md", mode)
        master = master.replace("smtp inet", f"127.0.0.1:{entry} inet").replace(" y ", " n ")
        master = master.replace("10025", str(proxy.port)).replace("10026", str(back))
        with Postfix(open_folder, dovecot, entry, master) as postfix:

            def send(user, raw, sender="ann@example.org", **options):
                with smtplib.SMTP("127.0.0.1", entry, "client.example") as client:
                    client.sendmail(sender, [f"{user}@example.test"], raw, **options)

            def arrived(user):
                return wait_until(lambda: dovecot.delivered(user))[0]

            raw, lookup = signed(ham() + ".dot\r\nZoë  \r\n".encode())
            send(
                "bob",
                raw,
                mail_options=["BODY=8BITMIME", "RET=HDRS"],
                rcpt_options=["NOTIFY=NEVER"],
            )
            assert b"\nX-Spam-Status: No," in arrived("bob")
            assert dkim.verify(arrived("bob"), dnsfunc=lookup)

            send("cat", spam(), sender="")
            assert b"\nX-Spam-Flag: YES\n" in arrived("cat")
            assert "orig_client=" in postfix.log_file.read_text()

            send("dan", gtube())
            wait_until(lambda: "outcome=quarantined" in proxy.log)
            assert dovecot.delivered("dan") == []
            filterd("quarantine", "release", "--all", *proxy.options)
            assert b"tests=RELEASED" in arrived("dan")

            proxy.stop()
            if is_before:
                with pytest.raises(
                    (smtplib.SMTPDataError, smtplib.SMTPRecipientsRefused), match="451"
                ):
                    send("eve", ham())
            else:
                send("eve", ham())
                wait_until(lambda: "status=deferred" in postfix.log_file.read_text())
