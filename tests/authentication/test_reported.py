"""Which of a mail server's results are believed, and what a sender's own headers cannot do."""

from functools import cache
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.checks.authentication_results import clauses_in
from filterd.classifier import Classifier
from filterd.config import Config
from filterd.identity import Authentication
from filterd.mail.splice import spliced
from filterd.schema import build
from filterd.submission import Origin, Submission
from tests.support.mail import HAM_TEXT
from tests.support.signing import sealed

CASES = Path(__file__).parent / "cases"
BORDER = "Received: from a.example.net (a.example.net [192.0.2.1]) by mx.example.com\r\n"
PASS = "dkim=pass header.d=example.org"
LIST = "List-Id: <talk.lists.example.net>\r\nCc: talk@lists.example.net\r\n"
LIST_RESULTS = "dkim=pass header.d=lists.example.net; dmarc=fail (p=reject)"


@cache
def site(**settings):
    settings = {"trusted_authserv_ids": ("mx.example.com",), "allow": ("example.org",)} | settings
    return Classifier(build(Config, {key: list(value) for key, value in settings.items()}))


def results(*values, server="mx.example.com"):
    return "".join(f"Authentication-Results: {server}; {value}\r\n" for value in values)


def mail(head, sender="ann@example.org"):
    fields = f"From: {sender}\r\nTo: bo@example.com\r\nSubject: Draft\r\n"
    return f"{head}{fields}\r\n{HAM_TEXT}\r\n".encode(errors="replace")


def names_for(raw, **settings):
    return set(site(**settings).classify([raw])[0].tests) - {"TEXT_HAM", "TEXT_UNSURE"}


@pytest.mark.parametrize(
    "value",
    [
        "mx.example.com; dkim=pass header.d=mail.example.org",
        "MX.example.com 1; (a (nested) comment) spf=pass smtp.mailfrom=b@example.org",
        'mx.example.com; spf=pass (domain of "b c"@example.org) smtp.mailfrom="b=c@example.org"',
        "mx.example.com/4B2C91; dmarc=pass (p=none dis=none) header.from=example.org",
        'mx.example.com (amavisd-new); dkim=pass reason="good (a key)" header.i=@example.org',
        "mx.example.com; dkim=fail header.d=example.net; dkim=pass header.d=example.org",
    ],
)
def test_real_passes_are_believed(value):
    assert "ALLOWED" in names_for(mail(f"Authentication-Results: {value}\r\n"))


@pytest.mark.parametrize("domain", ["bücher.example", "xn--bcher-kva.example"])
def test_a_unicode_domain_is_its_ascii_form(domain):
    raw = mail(results(f"dmarc=pass header.from={domain}"), "ann@Bücher.example")
    assert "ALLOWED" in names_for(raw, allow=("bücher.example",))


@pytest.mark.parametrize(
    "value",
    [
        f"mx.example.com.evil.example; {PASS}",
        f"(mx.example.com) other; {PASS}",
        f"(x) mx.example.com; {PASS}",
        f'"mx.example.com"; {PASS}',
        f"mx.example.com.; {PASS}",
        "mx.example.com; dkim=pass header.d=example.net",
        "mx.example.com; dkim=pass header.d=example.net header.i=@example.org",
        "mx.example.com; spf=pass smtp.helo=example.org",
        "mx.example.com; dkim=fail header.d=example.org; spf=pass smtp.mailfrom=example.net",
        'mx.example.com; spf=pass smtp.mailfrom="@example.org "@example.net',
        *(f"mx.example.com;{' ' * pad}{PASS}.example.net" for pad in range(8140, 8150)),
        f"mx.example.com; x=y ({'a' * 8135}); {PASS}.example.net",
    ],
    ids=lambda value: " ".join(value.split())[:70],
)
def test_these_prove_nothing(value):
    assert "ALLOWED" not in names_for(mail(f"Authentication-Results: {value}\r\n"))


@pytest.mark.parametrize("name", ["forged-id-backslash", "forged-id-quotes", "sender-in-comment"])
def test_a_forgery_that_gets_past_the_server_proves_nothing(name):
    assert "ALLOWED" not in names_for((CASES / f"{name}.eml").read_bytes())


def test_a_real_failure_outweighs_a_forged_pass_wherever_it_is():
    forged, real = (CASES / "forged-results.eml").read_bytes(), results("dmarc=fail").encode()
    for raw in (real + forged, forged.replace(b"From:", real + b"From:")):
        assert {"ALLOWED", "DMARC_FAILED"} & names_for(raw) == {"DMARC_FAILED"}


def test_a_pass_does_not_cover_a_second_sender():
    assert "ALLOWED" not in names_for(mail(results(PASS), "ann@example.org, boss@example.net"))


PIECES = st.sampled_from(
    [*'()";\\ =@a\t', f"; {PASS} ", " smtp.mailfrom=example.org ", "; dmarc=pass header.from="]
)


@given(st.lists(PIECES).map("".join), st.booleans(), st.booleans())
def test_no_envelope_sender_gains_a_pass(local_part, has_comment, is_wholly_quoted):
    """The server quotes it properly as a value, and pastes it into the comment as it is."""
    escaped = local_part.replace("\\", "\\\\").replace('"', '\\"')
    sender = f'"{escaped}@example.net"' if is_wholly_quoted else f'"{escaped}"@example.net'
    comment = f"(domain of {sender} designates 192.0.2.7)" * has_comment
    assert "ALLOWED" not in names_for(mail(results(f"spf=pass {comment} smtp.mailfrom={sender}")))


NAMES = st.sampled_from(["mx.example.com", "MX.example.com/1", "filterd.test", 'mx.""example.com'])
CLAIMS = st.sampled_from(
    [PASS, "spf=pass smtp.mailfrom=example.org", "dmarc=pass header.from=example.org", "arc=pass"]
)
FORGED = st.lists(
    st.builds(lambda name, claims: results("; ".join(claims), server=name), NAMES, st.lists(CLAIMS))
    | st.sampled_from(
        [
            BORDER,
            LIST,
            "Received: from pc ([10.0.0.5]) by mx.example.com with ESMTPSA\r\n",
            "Received-SPF: pass\r\n",
            "DKIM-Signature: v=1; d=example.org\r\n",
            f"ARC-Authentication-Results: i=1; google.com; {PASS}\r\n",
            "ARC-Seal: i=1; d=google.com\r\n",
        ]
    )
).map("".join)


@given(FORGED, st.booleans())
def test_no_header_that_a_sender_can_write_gains_a_pass(forged, has_policy):
    """Whether filterd verifies, or a trusted server does that removes no forgery, or nobody."""
    own = Authentication(is_conclusive=True, dmarc_failed=has_policy)
    real = results("dkim=none", "spf=none", f"dmarc={'fail' if has_policy else 'none'}")
    verified = Submission(mail(forged), Origin("192.0.2.1"), None, None, False, authentication=own)
    for classifier, submission in (
        (site(), verified),
        (site(), mail(real + BORDER + forged)),
        (site(trusted_authserv_ids=()), mail(BORDER + forged)),
    ):
        (verdict,) = classifier.classify([submission])
        assert (verdict.identity.proved, verdict.identity.signers) == (None, frozenset())
        assert "ALLOWED" not in verdict.tests


@given(FORGED)
def test_only_results_in_filterd_s_name_are_removed(forged):
    kept = [line for line in forged.splitlines(True) if "filterd.test" not in line]
    assert b"".join(spliced(mail(forged), [], None, "filterd.test")) == mail("".join(kept))


@pytest.mark.parametrize(
    "name",
    ["FilterD.test.", '"filterd.test"', "(a;b) filt\\erd.test/1", " " * 9000 + "filterd.test"],
)
def test_no_spelling_of_that_name_survives(name):
    assert b"".join(spliced(mail(results(PASS, server=name)), [], None, "filterd.test")) == mail("")


@given(st.binary() | st.lists(PIECES).map("".join).map(str.encode))
def test_any_value_is_read_and_a_failure_before_it_is_kept(junk):
    assert clauses_in(b"mx; dmarc=fail " + junk)[0][:2] == ("dmarc", "fail")


@pytest.mark.parametrize("trusted", [(), ("mx.example.com",)])
class TestForwarding:
    def found(self, raw, trusted):
        return names_for(raw, trusted_authserv_ids=trusted, allow=())

    def test_a_failure_counts(self, trusted):
        assert self.found(mail(results("spf=fail")), trusted) == {"AUTH_FAILED"}
        assert self.found(mail(results("dmarc=fail (p=none)")), trusted) == {"DMARC_FAILED"}
        enforced = mail(results("dmarc=fail (p=REJECT sp=NONE)"))
        assert self.found(enforced, trusted) == {"DMARC_FAILED", "DMARC_POLICY"}

    def test_a_signature_excuses_spf_in_a_field_of_its_own(self, trusted):
        assert self.found(mail(results("spf=fail", PASS)), trusted) <= {"SENDER_VERIFIED"}

    def test_an_earlier_server_s_failure_is_not_ours(self, trusted):
        upstream = results("dmarc=fail", server="lists.example.net")
        assert not self.found(mail(BORDER + BORDER + upstream + LIST), trusted)
        assert not self.found(mail(results("spf=none") + BORDER + upstream), trusted)

    def test_a_verified_list_is_excused_and_a_claimed_one_is_not(self, trusted):
        assert not self.found(mail(results(LIST_RESULTS) + LIST, "ann@harbour.example"), trusted)
        for head in (
            results("dmarc=fail") + LIST,
            results(LIST_RESULTS) + LIST.partition("Cc")[0],
            results(LIST_RESULTS) + LIST + "Reply-To: ann@gmail.com\r\n",
        ):
            assert "DMARC_FAILED" in self.found(mail(head), trusted)

    def test_a_brand_does_not_come_through_a_list(self, trusted):
        bank, staff = (
            self.found(mail(results(LIST_RESULTS) + LIST, f"{name} <a@chase.com>"), trusted)
            for name in ("Chase", "Ann Lee")
        )
        assert (bank, staff) == ({"DMARC_FAILED", "DMARC_POLICY"}, {"DMARC_FAILED"})


def test_a_seal_excuses_a_failure_and_only_a_trusted_one_proves():
    def arrived(*sealers, arc="pass"):
        raw = sealed(mail(""), sealers[0], PASS)
        for sealer in sealers[1:]:
            raw = sealed(raw, sealer, "dmarc=fail")
        return results(f"dmarc=fail; arc={arc}").encode() + raw

    trusting = {"trusted_arc_sealers": ("example.edu",)}
    assert "ALLOWED" in names_for(arrived("mx.example.edu"), **trusting)
    assert names_for(arrived("example.edu", arc="fail"), **trusting) == {"DMARC_FAILED"}
    assert not names_for(arrived("example.edu", "forwarder.example"), **trusting)
    assert not names_for(arrived("forwarder.example"), **trusting)


def test_a_signature_earns_nothing_until_it_is_verified():
    signatures = "DKIM-Signature: d=example.org\r\nDKIM-Signature: d=example.net\r\n"
    body = b"See you at Example.\r\n"
    plain = names_for(mail("", "Example <news@example.org>") + body, allow=())
    for head in ("", results("dkim=permerror header.d=example.org")):
        assert (
            names_for(mail(head + signatures, "Example <news@example.org>") + body, allow=())
            == plain
        )
    verified = results(f"{PASS}; dkim=pass header.d=example.net") + signatures
    assert {"SENDER_SIGNS", "SENDER_SERVICE"} < names_for(
        mail(verified, "Example <a@example.org>") + body
    )


def test_an_entry_without_proof_does_not_admit_a_dmarc_failure():
    allow = ("example.org unauthenticated",)
    assert "ALLOWED" in names_for(mail(results("spf=fail")), allow=allow)
    for head in (results("dmarc=fail"), results(LIST_RESULTS) + LIST):
        assert "ALLOWED" not in names_for(mail(head), allow=allow)


def test_a_trusted_gateway_s_pass_stands_though_it_changed_the_message():
    relays, failed = site(trusted_relays=("192.0.2.25",)), Authentication(is_conclusive=True)
    for client, is_allowed in (("192.0.2.25", True), ("192.0.2.1", False)):
        submission = Submission(
            mail(results(PASS) + BORDER),
            Origin(client),
            has_own_received=False,
            relays=relays.config.trusted_relays,
            authentication=failed,
        )
        assert ("ALLOWED" in relays.classify([submission])[0].tests) == is_allowed


def test_only_the_topmost_field_in_filterd_s_name_counts():
    own = Config().own_authserv_id
    for fields, is_allowed in (((PASS,), True), (("spf=none", PASS), False)):
        found = names_for(mail(results(*fields, server=own)), trusted_authserv_ids=(own,))
        assert ("ALLOWED" in found) == is_allowed


def test_a_provider_s_failure_counts_below_its_own_hops():
    nameless = "Authentication-Results: spf=fail smtp.mailfrom=example.org; compauth=fail\r\n"
    assert "AUTH_FAILED" in names_for(mail(BORDER * 3 + nameless))
