import pytest
import trustme
import yaml

from filterd.config import Config
from filterd.errors import FilterdError
from filterd.mailboxes.imap.reading import source_at
from filterd.schema import SchemaError, build
from tests.imap.support import SPECIAL_USE, Mailbox
from tests.support.lab import Dovecot, snippet
from tests.support.mail import message, spam
from tests.support.processes import filterd, free_port


@pytest.fixture
def encrypted(open_folder):
    """With the port for TLS from the first byte, and the authority's file."""
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(ca_file := str(open_folder / "ca.pem"))
    pem = open_folder / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    config = f"""{SPECIAL_USE}
ssl = yes
ssl_cert = <{pem}
ssl_key = <{pem}
auth_mechanisms = plain xoauth2
service imap-login {{
  inet_listener imaps {{
    port = {port}
  }}
}}"""
    with Dovecot(open_folder, config) as dovecot:
        yield dovecot, port, ca_file


def test_tls_is_verified_and_a_token_comes_from_a_command(encrypted, tmp_path):
    dovecot, port, ca_file = encrypted
    token = {"auth": "oauth2", "password_file": None, "password_command": "echo test; echo more"}
    for settings in ({"tls": "always", "port": port}, {"tls": "starttls"} | token):
        (box := Mailbox(dovecot, tmp_path, **settings)).add("INBOX", spam())
        assert box.once(status=1) == [] and "certificate is not trusted" in box.log
        box.account["ca_file"] = ca_file
        assert box.once() == ["moved"]
    assert "method=XOAUTH2" in dovecot.log_file.read_text()
    box.account["host"] = "localhost"
    assert box.once(status=1) == [] and "mismatch" in box.log


def test_no_secret_goes_out_without_tls_or_into_the_log(box, tap):
    box.account["tls"] = "starttls"
    assert box.once(status=1) == [] and "STARTTLS" in box.log
    assert b"AUTH" not in tap.commands and b"LOGIN" not in tap.commands
    box.account["tls"] = "never"
    (box.folder / "password").write_text("hunter2")
    tap.fault = lambda it: b"NO hunter2 is wrong" if b"AUTHENTICATE" in it else None
    assert box.once(status=1) == [] and "is wrong" in box.log and "hunter2" not in box.log
    assert tap.commands.count(b"AUTHENTICATE") == 1
    assert b"is wrong" in filterd("doctor", *box.options, status=1).stdout


def test_doctor_logs_in_and_suggests_the_providers_name(box):
    for number in range(20):
        trace = (
            "Authentication-Results: mx.provider.example; dkim=pass\r\n"
            f"Received: from a.example ([198.51.100.{number}]) by mx.provider.example\r\n"
        )
        box.add("INBOX", trace.encode() + message(From=f"a@shop{number}.com"))
    text = filterd("doctor", *box.options).stdout.decode()
    assert "by IDLE, and spam goes to Unwanted" in text
    assert 'trusted_authserv_ids: ["mx.provider.example"]' in text


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tls": "never"}, "for loopback"),
        ({"host": "imap.example.org:993"}, "not a host"),
        ({"password_file": "a", "password_command": "b"}, "not both"),
        ({"junk_folder": "inbox"}, "junk_folder"),
        ({"user": "a\r\nb"}, "not a user"),
        ({"password": "hunter2"}, r"unknown key imap.accounts.password \("),
    ],
)
def test_a_mistake_in_an_account_is_named(settings, cause):
    account = {"host": "imap.example.org", "user": "ann"} | settings
    with pytest.raises(SchemaError, match=cause):
        build(Config, {"imap": {"accounts": [account]}})


def test_urls():
    config = build(Config, yaml.safe_load(snippet("imap.md", "password_file")))
    source = source_at("IMAP://ann%40example.org@IMAP.example.org/A%20b/c/", config)
    assert (source.account, source.folder) == (config.imap.accounts[0], "A b/c")
    other = source_at("imap://bob@example.org@imap.example.org", config).account
    assert (other.user, other.tls, other.server.port) == ("bob@example.org", "starttls", 143)
    for url in (
        "imaps://ann:hunter2@imap.example.org",
        "imaps://imap.example.org",
        "imaps://a@b c",
    ):
        with pytest.raises(FilterdError) as raised:
            source_at(url, config)
        assert "hunter2" not in str(raised.value)
