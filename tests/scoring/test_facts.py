from pathlib import Path

import pytest
from publicsuffixlist import PublicSuffixList

from filterd.addresses import SenderEntry
from filterd.checks.domains import domain_of, link_target
from filterd.checks.facts import FACTS, has_grave
from filterd.classifier import Classifier
from filterd.config import Config
from tests.support.mail import HAM_TEXT, SPAM_TEXT, gtube, ham, message, qr_code

EXAMPLES = Path(__file__).parent / "examples"
PASS = "mx.example.test; dkim=pass header.d={0}; dmarc=pass header.from={0}"
NOTHING_PROVED = "mx; spf=none; dkim=none; dmarc=none"
PADDING = " ".join(a + b + "word" for a in "abcdefghij" for b in "abcdefghij")


def facts(classifier, raw):
    return {reason.name for reason in classifier.classify([raw])[0].reasons} & set(FACTS)


def with_sequel(page):
    raw = message(attach=[("notes.txt", b"Tuesday"), ("ATT00001.htm", page.encode())])
    before, _, after = raw.rpartition(b"application/octet-stream")
    return before + b"text/html" + after


def shop(name="Withings", address="news@withings.com", links=1, site="withings.com", **headers):
    buttons = "".join(f'<a href="https://{site}/{n}">Offer</a> ' for n in range(links))
    html = f"<p>{HAM_TEXT}</p>{buttons}<p>Sent by {address.partition('@')[2].split('.')[-2]}"
    return message(html=html, From=f"{name} <{address}>", **headers)


def verified(address="news@withings.com", **rest):
    return shop(address=address, Authentication_Results=PASS.format(address.split("@")[1]), **rest)


def button(url, **headers):
    return message(html=f'<a href="{url}">Open</a>', **headers)


FOUND = [
    ("SENDER_VERIFIED", verified()),
    ("SENDER_ESTABLISHED", verified("ann@withings.com", name="Ann Lee")),
    ("LINKS_HOME", shop()),
    ("SENDER_AGREES", shop("Reed Prints", "jo@reedprints.com", site="reedprints.com")),
    ("SENDER_SIGNS", verified()),
    ("SENDER_SERVICE", verified("news@mail.withings.com")),
    ("NEWSLETTER", shop(links=13)),
    ("MANY_LINKS", message(" ".join(f"https://debian.org/{n}" for n in range(8)))),
    ("SENDER_UNVERIFIED", message(Authentication_Results=NOTHING_PROVED)),
    ("FROM_MALFORMED", button("https://a.net", From="Ledger <noreply@ledger>")),
    ("FROM_MALFORMED", b"From: \r\n" + button("https://a.net", From=None)),
    ("FROM_MALFORMED", message(From=None, Authentication_Results=NOTHING_PROVED)),
    ("FROM_MALFORMED", b'From: "Bank <help@bank.com>"\r\n' + message(From=None)),
    ("FREE_MAIL_DEPARTMENT", message(From="Billing Team <kim@gmx.de>")),
    ("BRAND_IMPERSONATED", message(From="Netflix Billing <a@gmail.com>")),
    ("BRAND_IMPERSONATED", message(From="Chase Alerts <a@reedprints.com>")),
    ("BRAND_IMPERSONATED", message(From="Trust Wallet <a@reedprints.com>")),
    ("BRAND_IMPERSONATED", shop("PayPal", "a@paypalresolve.com", site="paypalresolve.com")),
    ("BRAND_ELSEWHERE", message(From="PayPal via Secure <a@gmail.com>", List_Id="<a.b.com>")),
    ("BRAND_ELSEWHERE", message(From="Apple iCloud Support <jo77@icloud.com>")),
    ("BRAND_LINKS_AWAY", shop("PayPal", "a@paypal.com", site="reedprints.com")),
    ("THROWAWAY_DOMAIN", message(From="x@mailinator.com")),
    ("DOMAIN_UNRELATED", button("https://a.net", From="Daily Deals <a@reedprints.com>")),
    ("LURE", button("https://a.net", From="Daily Deals <a@reedprints.com>")),
    ("SENT_TO_SELF", message(To="ann@example.org")),
    ("REPLY_TO_ELSEWHERE", message(Reply_To="x@reedprints.com")),
    ("LINK_UNKNOWN", button("https://reedprints.com")),
    ("LINK_HAS_ADDRESS", button("https://reedprints.com/a#bob@example.test")),
    ("BRAND_ELSEWHERE", message(From="PayPaI Service <x@example.org>")),
    ("LOOK_ALIKE_DOMAIN", message(From="x@paypal-secure-login-7.com")),
    ("LOOK_ALIKE_DOMAIN", message(From="x@paypa1.com")),
    ("NAME_IS_OTHER_DOMAIN", message(From='"it@mybank.com" <x@example.org>')),
    ("NAME_IS_OTHER_DOMAIN", message(From='"jan@kaimauer.de" <desk@gmail.com>')),
    ("THROWAWAY_DOMAIN", message(From="Ann via deals <x@zkqwrtpl.com>", List_Id="<a.b.com>")),
    ("LINK_ANONYMOUS", message("https://www.google.com/url?sa=D&q=https%3A%2F%2Fbit.ly%2Fa")),
    ("DISGUISED_HEADING", message(subject="Your lσan")),
    ("RISKY_ATTACHMENT", with_sequel("<form action=x><input name=password>")),
    ("RISKY_ATTACHMENT", with_sequel("<img src=x onerror=go()>")),
    ("THROWAWAY_DOMAIN", message(From="x@zkqwrtpl.cfd")),
    ("REPLY_TO_FREE_MAIL", message(Reply_To="other@gmail.com")),
    ("DMARC_FAILED", message(Authentication_Results="anyone; dmarc=fail")),
    (
        "AUTH_FAILED",
        message(Authentication_Results="spf=softfail (no) smtp.mailfrom=a.example"),
    ),
    ("ADDRESS_IN_SUBJECT", message(subject="Notice for bob@example.test")),
    ("RECIPIENTS_HIDDEN", message(To="undisclosed-recipients:;")),
    ("FALSE_REPLY", message(subject="Re: your order", Message_ID="<1@example.org>")),
    ("ADDRESS_UNLIKE_NAME", message(From="Ann Lee <kwtrzo4471@gmail.com>")),
    ("SHOUTING", message(subject="ACT NOW")),
    ("DISGUISED_HEADING", message(subject="Your pаyment")),
    ("MIXED_SCRIPTS", message("clаim your rеward todаy")),
    ("HIDDEN_TEXT", message(html=f"<p>hi</p><p hidden>{PADDING}</p>")),
    ("PICTURE_ONLY", message(html='<a href="https://example.net"><img src="https://a/b"></a>')),
    ("LINK_MISLEADS", message(html='<a href="https://elsewhere.net">www.mybank.com</a>')),
    ("LINK_DISGUISED", message("http://mybank.com@example.net/")),
    ("LINK_ANONYMOUS", message("https://bit.ly/abc")),
    ("QR_LINK", message(attach=[("scan.png", qr_code("https://elsewhere.net/pay"))])),
    ("RISKY_ATTACHMENT", message(attach=[("invoice.pdf.exe", b"MZ")])),
]


@pytest.fixture(scope="module")
def trusting():
    return Classifier(Config(trusted_authserv_ids=("MX.example.test",)))


@pytest.mark.parametrize(("fact", "raw"), FOUND, ids=lambda it: it if isinstance(it, str) else "")
def test_fact_is_found(trusting, fact, raw):
    assert fact in facts(trusting, raw)


def test_every_fact_is_tested():
    assert {fact for fact, _ in FOUND} == set(FACTS)


@pytest.mark.parametrize(
    "raw",
    [
        ham(),
        message(From=None, To=None),
        message(From="root@localhost", body="see http://192.168.1.1/status"),
        message(From="Ann Lee <ann@small-family-bakery-1987.com>"),
        message(From='"patvale@gmail.com" <patvale@gmail.com>'),
        message("".join(f"https://www.debian.org/#{number}\n" for number in range(20))),
        message(From="Scanner <scan@mfp-2>"),
        message(From="MAILER-DAEMON", Authentication_Results="mx; spf=none"),
        message(From="John Lewis <jl@reedprints.com>"),
        message(From='"Ann Lee (Oracle)" <ann@reedprints.com>'),
        message(To="ann@example.org", body="Buy milk"),
        button("https://www.dropbox.com/s/plans"),
        message(Authentication_Results="mx; spf=fail; dkim=pass header.d=example.org"),
        message(html=f"<div hidden>A preview line</div><p>{HAM_TEXT}</p>"),
        message("Привет, Ann! The gap is 5 μm."),
        message("Δmax was 0.3, and λmax and σmin agree.", "The ΔRH drift"),
        with_sequel("<div>Sent from my phone</div>"),
        message(From="Ann via dev <dev@lists.debian.org>", List_Id="<dev.lists.debian.org>"),
    ],
    ids=lambda _: "",
)
def test_ordinary_mail_has_no_facts(classifier, raw):
    assert facts(classifier, raw) == set()


def test_no_reason_would_trip_a_sieve_rule():
    assert [name for name in FACTS if "yes" in name.lower()] == []


def test_fame_counts_only_with_a_trusted_pass(classifier, trusting):
    famous, unknown = (
        message(SPAM_TEXT, From=f"alerts@{domain}", Authentication_Results=PASS.format(domain))
        for domain in ("paypal.com", "small-family-bakery-1987.com")
    )
    assert len({verdict.score for verdict in classifier.classify([famous, unknown])}) == 1
    assert (facts(trusting, famous), facts(trusting, unknown)) == ({"SENDER_VERIFIED"}, set())


PHISHY = (
    "We noticed unusual activity and have limited your account. Verify your identity and update "
    "your payment details within 24 hours, or your account will be suspended."
)


@pytest.mark.parametrize(
    ("sender", "headers", "label"),
    [
        ("Barclays <alerts@barclays.co.uk>", {}, "ham"),
        ("Barclays <alerts@barclays-online-7.com>", {}, "spam"),
        ("Barclays <j.moss@ox.ac.uk>", {}, "spam"),  # a stolen account
        ("Barclays <alerts@barclays.co.uk>", {"Reply_To": "desk@reedprints.com"}, "spam"),
        ("Account Desk via Dropbox <no-reply@dropbox.com>", {}, "spam"),
        ("Calendly <notifications@calendly.com>", {}, "spam"),  # it sends its users' words
        ("Microsoft IT Team <help@mit.edu>", {}, "spam"),
        ("Stanford IT <jdoe@stanford.edu>", {}, "spam"),
        ("Wells Fargo Bank <a@deutsche-bank.de>", {}, "spam"),
        ("Google Forms <forms-receipts-noreply@google.com>", {}, "spam"),
        ("Barclays (UK) <alerts@barclays.co.uk>", {}, "ham"),
        ("Gmail <alerts@gmail.com>", {}, "spam"),
    ],
)
def test_wording_is_judged_by_who_is_proved_to_have_sent_it(trusting, sender, headers, label):
    passes = PASS.format(sender[:-1].partition("@")[2])
    raw = message(PHISHY, "Account limited", From=sender, Authentication_Results=passes, **headers)
    assert trusting.classify([raw])[0].label == label


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("good/*.eml")), ids=lambda it: it.stem)
def test_everyday_mail_passes_without_a_false_fact(classifier, trusting, path):
    for judge in (classifier, trusting):
        (verdict,) = judge.classify([path.read_bytes()])
        assert not verdict.is_spam
        assert not has_grave(verdict.tests)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("spam/*.eml")), ids=lambda it: it.stem)
def test_spam_does_not_escape_its_facts(classifier, path):
    assert has_grave(classifier.classify([path.read_bytes()])[0].tests)


def test_a_forged_brand_gains_nothing_by_agreeing_with_itself(classifier):
    html = '<p>Your PayPal account</p><a href="https://example.net/login">Sign in</a>'
    raw = message(html=html, From="PayPal <x@paypal.com>", DKIM_Signature="v=1; d=paypal.com")
    assert facts(classifier, raw) == {"BRAND_LINKS_AWAY", "LINK_UNKNOWN"}


def test_precedence_of_the_lists():
    allow = ("ann@bad.example unauthenticated", "good.example", "example.org unauthenticated")
    config = Config(
        trusted_authserv_ids=("mx.example.test",),
        allow=tuple(map(SenderEntry.parse, allow)),
        block=tuple(map(SenderEntry.parse, ("Bad.example", "eve@good.example", "bücher.example"))),
    )
    classifier = Classifier(config)

    def label(sender, body, **headers):
        return classifier.classify([message(body, From=sender, **headers)])[0].label

    verified = {"Authentication_Results": PASS.format("good.example")}
    assert label("x@mail.bad.example", HAM_TEXT) == "spam"
    assert label("x@notbad.example", HAM_TEXT) == "ham"
    assert label("x@xn--bcher-kva.example", HAM_TEXT) == "spam"
    assert label("ann@bad.example", SPAM_TEXT) == "ham"
    assert label("x@good.example", SPAM_TEXT) == "spam"
    assert label("x@good.example", SPAM_TEXT, **verified) == "ham"
    assert label("eve@good.example", HAM_TEXT, **verified) == "spam"
    assert classifier.classify([gtube()])[0].is_spam


@pytest.mark.parametrize(
    "url",
    [
        "https://eur03.safelinks.protection.outlook.com/?url=https%3A%2F%2Fa-b.example.org%2Fx&data=05",
        "https://urldefense.proofpoint.com/v1/url?u=http://a-b.example.org/x&k=1",
        "https://urldefense.proofpoint.com/v2/url?u=https-3A__a-2Db.example.org_x&d=1",
        "https://urldefense.com/v3/__https://a-b.example.org/x__;!!a$",
        "https://protect-eu.mimecast.com/s/AbC?domain=a-b.example.org",
        "https://www.google.co.uk/amp/s/a-b.example.org/x",
        "https://urldefense.com/v3/__https://google.com/url?aq=1&q=http://a-b.example.org__;!!a$",
    ],
)
def test_a_wrapped_link_is_judged_by_where_it_leads(url):
    assert link_target(url).host == "a-b.example.org"


@pytest.mark.parametrize(
    "host", ["google.com.example.net", "www.google.com@example.net", "google.evil.io"]
)
def test_anyone_can_imitate_a_wrapper(host):
    assert link_target(f"https://{host}/url?q=https://example.org/").host == host.rpartition("@")[2]


def test_a_new_suffix_alone_is_no_fault_in_a_shop_that_names_itself(classifier):
    html = '<a href="https://reedprints.studio/1">Collect it</a> on Friday.<p>Reed Prints'
    assert "THROWAWAY_DOMAIN" not in facts(
        classifier, message(html=html, From="Jo Reed <jo@reedprints.studio>")
    )
    assert "THROWAWAY_DOMAIN" in facts(
        classifier, message(html=html, From="Rewards <a@reedprints.studio>")
    )


@pytest.mark.parametrize(
    "name",
    ["王伟", "Sukarno", "Edward Norton", "Prof. Dr. med. Jan von der Heide", "Ann Lee | Sales"],
)
def test_any_person_s_link_is_judged_alike(classifier, name):
    raw = button("https://reedprints.com", From=f'"{name}" <office@hjdental.co.uk>')
    assert facts(classifier, raw) == {"LINK_UNKNOWN"}


def test_a_verified_name_vouches_for_no_link_to_a_little_known_site(trusting):
    assert "SENDER_VERIFIED" not in facts(trusting, verified(site="reedprints.com"))
    assert "SENDER_VERIFIED" not in facts(trusting, verified(site="withings-verify.com"))
    assert "SENDER_VERIFIED" in facts(trusting, verified(name="ウィジングズ"))


def test_the_suffix_lists_are_as_their_library_would_make_them():
    everyone, registries = PublicSuffixList(accept_unknown=False), PublicSuffixList(only_icann=True)
    for rule in vars(everyone)["_publicsuffix"]:
        host = f"www.shop.{rule.lstrip('!').replace('*', 'any')}"
        name = everyone.privatesuffix(host)
        domain = domain_of(host)
        assert (domain.name, domain.is_rented) == (name, name != registries.privatesuffix(host))
    assert not domain_of("shop.invalid")
