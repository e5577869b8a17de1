"""The pipeline and the commands, with a resolver on loopback."""

import asyncio
import json
import threading
import time
from dataclasses import replace

import pytest

from filterd.addresses import Network
from filterd.classifier import Classifier
from filterd.config import Config
from filterd.errors import LateError
from filterd.pipeline import Pipeline
from filterd.runtime.online import Online
from filterd.schema import build
from filterd.submission import Envelope, Origin, Submission
from tests.authentication.support import txt
from tests.frontends.clients import Server, exchange, spamd_request
from tests.support.mail import HAM_TEXT, gtube, ham, mbox, message
from tests.support.processes import filterd, scan_rows, wait_until
from tests.support.signing import make_key, signed

BANK, STRANGER = "192.0.2.1", "192.0.2.66"
ALERT = """<p>Dear customer,</p><p>We noticed a sign-in to your Wells Fargo account from a new
device, and have limited your online access for your protection. If this was not you, verify your
identity now.</p>
<a href="https://{}/signin">Review your account</a><p>Wells Fargo Bank, N.A.</p>"""


def alert(domain="wellsfargo.com", site="www.wellsfargo.com"):
    sender = f"Wells Fargo Online <alerts@{domain}>"
    return message(subject="Unusual sign-in", html=ALERT.format(site), From=sender)


def domain(name, client, policy="reject"):
    return {
        name: txt(f"v=spf1 ip4:{client} -all"),
        f"_dmarc.{name}": txt(f"v=DMARC1; p={policy}"),
        f"{client.rpartition('.')[2]}.2.0.192.in-addr.arpa": {"PTR": [f"out.{name}"]},
        f"out.{name}": {"A": [client]},
        **make_key().zone(name),
    }


@pytest.fixture
def dns(dns):
    dns.zone |= domain("wellsfargo.com", BANK) | domain("example.org", BANK, "none")
    dns.zone |= domain("kundenpost.net", STRANGER)
    return dns


def settings(dns, **others):
    own = {"nameservers": [str(dns.address)]} | others.pop("dns_options", {})
    return {"workers": 1, "authserv_id": "filterd.test", "dns": own} | others


def arriving(raw, client=BANK, sender="ann@example.org", **origin):
    reported = Origin(client, "out.example.org", sender=sender, **origin)
    return Submission(raw, reported, has_own_received=False, is_in_transit=True)


def decided(dns, *submissions, classifier=Classifier, **others):
    pipeline = Pipeline(classifier(build(Config, settings(dns, **others))))

    async def deciding():
        pipeline.start()
        try:
            return [await pipeline.decide(it, Envelope(), may_reject=True) for it in submissions]
        finally:
            pipeline.close()

    return asyncio.run(deciding())


def doze(_):
    time.sleep(3)


def test_a_signature_is_checked_though_the_workers_are_busy(dns):
    config = build(Config, settings(dns, dns_options={"timeout_seconds": 1.5}))
    pipeline, raw = Pipeline(Classifier(config)), signed(alert(), "wellsfargo.com")

    async def deciding():
        try:
            busy = pipeline.pool.call(doze)
            return await asyncio.gather(busy, pipeline.decide(arriving(raw, STRANGER)))
        finally:
            pipeline.close()

    _, decision = asyncio.run(deciding())
    assert "SENDER_VERIFIED" in decision.verdict.tests


def test_a_signature_that_there_was_no_time_for_is_marked(dns, monkeypatch):
    async def late(*_):
        raise LateError

    monkeypatch.setattr(Online, "_compute", late)
    (decision,) = decided(dns, arriving(signed(alert(), "wellsfargo.com"), STRANGER))
    assert "HURRIED" in decision.verdict.tests


@pytest.mark.parametrize("delay", [0, 0.05])
def test_a_bank_alert_is_good_only_from_the_bank(dns, delay):
    dns.delay, elsewhere = delay, "alerts@kundenpost.net"
    real, *others = decided(
        dns,
        arriving(signed(alert(), "wellsfargo.com"), sender="bounce@wellsfargo.com"),
        arriving(alert(), STRANGER, "bounce@wellsfargo.com"),
        arriving(signed(alert(), "kundenpost.net"), STRANGER, elsewhere),
        arriving(signed(alert("kundenpost.net"), "kundenpost.net"), STRANGER, elsewhere),
        arriving(
            signed(alert("kundenpost.net", "kundenpost.net"), "kundenpost.net"), STRANGER, elsewhere
        ),
    )
    assert "SENDER_VERIFIED" in real.verdict.tests
    assert [it.is_spam for it in (real, *others)] == [False, True, True, True, True]
    assert dict(others[0].headers)["Authentication-Results"].split(";\n\t") == [
        "filterd.test",
        f"iprev=pass policy.iprev={STRANGER}",
        "spf=fail smtp.mailfrom=wellsfargo.com",
        "dkim=none",
        "dmarc=fail header.from=wellsfargo.com policy.dmarc=reject",
        "arc=none",
    ]


def test_scoring_does_not_wait_for_the_answers(dns, tmp_path):
    """The resolver stays silent until a worker has scored the message."""
    log = tmp_path / "scored"

    class Noting(Classifier):
        def examine(self, messages, *options):
            with log.open("a") as file:
                file.writelines(
                    f"{it.authentication.proved}\n"
                    for it in messages
                    if getattr(it, "authentication", None)
                )
            return super().examine(messages, *options)

    def revive():
        wait_until(lambda: log.exists() and log.read_text())
        dns.is_dead = False

    dns.is_dead = True
    threading.Thread(target=revive).start()
    (decision,) = decided(dns, arriving(signed(ham(), "example.org")), classifier=Noting)
    assert "dmarc=pass" in decision.results[1]
    assert log.read_text() == "example.org\n"


def test_a_dead_resolver_counts_for_nothing(dns, classifier):
    dns.is_dead, raw = True, signed(ham(), "example.org")
    site = {"own_domains": ["example.org"], "dns_lists": [{"name": "spamcop"}]}
    (decision,) = decided(dns, arriving(raw), dns_options={"timeout_seconds": 0.2}, **site)
    assert decision.verdict == classifier.classify([raw])[0]
    assert "dmarc=temperror" in decision.results[1]


@pytest.mark.parametrize(
    ("enabled", "is_in_transit", "asks"),
    [("auto", True, True), ("auto", False, False), (True, False, True), (False, True, False)],
)
def test_when_dns_is_asked(dns, enabled, is_in_transit, asks):
    forged = b"Authentication-Results: filterd.test; dmarc=pass\r\n"
    submission = Submission(forged + ham(), is_in_transit=is_in_transit)
    (decision,) = decided(dns, submission, dns_options={"enabled": enabled})
    head = decision.spliced(submission.raw)[0]
    assert (bool(dns.queries), forged not in head, head.count(b"filterd.test")) == (asks, asks, 1)


def test_missing_names_count_but_not_against_the_site_s_own_machines(dns):
    raw, sender = message(From="root@host.example.test"), "root@host.example.test"
    clients = ("192.0.2.9", "127.0.0.1", "10.1.2.3")
    outside, *inside = decided(
        dns, *(arriving(raw, it, sender) for it in clients), own_domains=["example.test"]
    )
    assert {"NO_REVERSE_NAME", "FROM_DOMAIN_MISSING", "OWN_DOMAIN_FORGED"} < set(
        outside.verdict.tests
    )
    assert [it.verdict.tests for it in inside] == [["TEXT_HAM"]] * 2


def test_lists_are_asked_about_the_client_the_sender_and_links(dns):
    listed = {"A": ["127.0.0.2"]}
    names = ("2.0.0.127", "66.2.0.192", "test", "kundenpost.net", "bad-shop.com")
    dns.zone |= {f"{name}.bl.test": listed for name in names}
    lists = [
        {"name": checks, "zone": "bl.test", "checks": checks, "codes": {"127.0.0.2": 3}}
        for checks in ("client", "domains")
    ]
    famous = "amazon apple bbc cnn ebay github google linkedin netflix paypal reddit yahoo".split()
    links = "".join(f"https://{name}.com/\n" for name in (*famous, "www.bad-shop"))
    decisions = decided(
        dns,
        arriving(ham()),
        arriving(ham(), STRANGER),
        arriving(ham(), sender="a@mail.kundenpost.net"),
        arriving(message(f"{HAM_TEXT}\n{links}")),
        dns_lists=lists,
    )
    found = [[test for test in it.verdict.tests if "LISTED" in test] for it in decisions]
    assert found == [[], ["LISTED_CLIENT"], ["LISTED_DOMAINS"], ["LISTED_DOMAINS"]]


def test_outgoing_mail_goes_on_untouched_and_its_spam_is_logged(dns, caplog):
    actions = {"quarantine_points": 5, "reject_points": 9, "subject_prefix": "[SPAM]"}
    own = (arriving(gtube(), login="ann"), arriving(gtube(), "198.51.100.7"))
    site = {"own_networks": ["198.51.100.0/24"]}
    for decision in decided(dns, *own, actions=actions, **site):
        assert (decision.action, b"".join(decision.spliced(gtube()))) == ("deliver", gtube())
    assert not dns.queries
    assert 'outgoing spam login="ann" client="192.0.2.1"' in caplog.text
    filtered = decided(dns, *own, actions=actions | {"outgoing": "filter"}, **site)
    by_default = decided(
        dns, *(arriving(gtube(), it) for it in ("127.0.0.1", "10.0.0.1")), actions=actions
    )
    assert [it.action for it in filtered + by_default] == ["reject"] * 4


def test_in_a_mailbox_a_login_is_own_only_with_an_own_sender(dns):
    hop = b"Received: from pc (pc [192.0.2.7]) by mx.example.test with ESMTPSA id 1\r\n"
    senders = (b"ann@example.test", b"customer@example.net")
    delivered = (Submission(b"Return-Path: <%b>\r\n" % it + hop + gtube()) for it in senders)
    assert [it.is_spam for it in decided(dns, *delivered, own_domains=["example.test"])] == [
        False,
        True,
    ]


def test_spamd_gives_outgoing_mail_no_points(dns, tmp_path):
    hop = b"Received: from pc (pc [192.0.2.7]) by mx.example.test with %b id 1\r\n"
    with Server(tmp_path, "spamd", **settings(dns)) as spamd:
        own, other = (
            exchange(spamd, spamd_request("PROCESS", hop % it + gtube()))
            for it in (b"ESMTPSA", b"ESMTP")
        )
    assert own.endswith(b"Spam: False ; 0.0 / 5.0\r\n\r\n" + hop % b"ESMTPSA" + gtube())
    assert b"Spam: True" in other
    assert b"Authentication-Results: filterd.test;" in other


def test_commands_ask_only_with_online(dns, tmp_path):
    config = tmp_path / "filterd.yaml"
    config.write_text(
        json.dumps(settings(dns, allow=["example.org"], dns_options={"enabled": True}))
    )
    (tmp_path / "box").write_bytes(mbox(signed(ham(), "example.org"), ham()))
    given = (tmp_path / "box", "--config", config)
    assert not any("ALLOWED" in row["tests"] for row in scan_rows(*given))
    assert not dns.queries
    assert ["ALLOWED" in row["tests"] for row in scan_rows(*given, "--online")] == [True, False]
    envelope = ("--client-ip", STRANGER, "--helo", "a.test", "--mail-from", "a@example.org")
    done = filterd("explain", *given, "--index=0", "--online", "--format=json", *envelope)
    report = json.loads(done.stdout)
    assert report["authentication"] == {
        "spf": "fail",
        "dkim": "pass",
        "dmarc": "pass",
        "arc": "none",
    }
    assert report["proved_domain"] == "example.org"
    config.write_text("dns: {enabled: false}")
    assert b"dns.enabled is false" in filterd("scan", *given, "--online", status=1).stderr


def test_doctor_tries_the_resolver_and_each_list(dns, tmp_path):
    config = tmp_path / "filterd.yaml"
    lists, quick = [{"name": "spamcop"}], {"timeout_seconds": 0.3}
    config.write_text(json.dumps(settings(dns, dns_lists=lists, dns_options=quick)))
    assert (
        b"spamcop counts for nothing: its test entry"
        in filterd("doctor", "--config", config).stdout
    )
    dns.is_dead = True
    assert b"does not work: no answer in time" in filterd("doctor", "--config", config).stdout


def test_a_sender_who_garbles_a_relay_s_field_borrows_neither_its_address_nor_a_doubt(dns):
    hop = b"Received: from a (a [192.0.2.66]) by backup.example.org for <%b@example.test>\r\n"
    relays = (Network.parse(BANK),)
    garbled, plain, bounce = decided(
        dns,
        *(
            replace(arriving(head + ham()), relays=relays)
            for head in (hop % b'"(a [b]) by c"', hop % b"bob", b"")
        ),
    )
    assert ["DMARC_FAILED" in it.verdict.tests for it in (garbled, plain, bounce)] == [
        True,
        True,
        False,
    ]


def test_without_a_dmarc_record_one_owner_s_names_align(dns):
    del dns.zone["_dmarc.example.org"]
    senders = ("shop@news.example.org", "ann@example.org, bo@example.org")
    mails = (arriving(message(From=it)) for it in senders)
    one, two = decided(dns, *mails, own_domains=["example.org"], allow=["news.example.org"])
    assert ("ALLOWED" in one.verdict.tests, two.is_spam) == (True, False)


def test_a_web_form_s_visitor_in_the_name_is_not_a_second_author(dns):
    raw = ham().replace(b"Ann Lee <", b"jo@wellsfargo.com <")
    (decision,) = decided(dns, arriving(raw))
    assert "dmarc=pass header.from=example.org" in decision.results[1]
