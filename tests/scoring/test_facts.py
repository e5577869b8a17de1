import numpy as np
import pytest
import zxingcpp
from PIL import Image

from filterd.addresses import SenderEntry
from filterd.checks.domains import link_target
from filterd.checks.facts import FACTS
from filterd.classifier import Classifier
from filterd.config import Config
from tests.support.mail import HAM_TEXT, SPAM_TEXT, gtube, ham, message, picture_bytes

PASS = "mx.example.test; dkim=pass header.d={0}; dmarc=pass header.from={0}"
PADDING = " ".join(a + b + "word" for a in "abcdefghij" for b in "abcdefghij")


def facts(classifier, raw):
    return {reason.name for reason in classifier.classify([raw])[0].reasons} & set(FACTS)


def with_sequel(page):
    raw = message(attach=[("notes.txt", b"Tuesday"), ("ATT00001.htm", page.encode())])
    before, _, after = raw.rpartition(b"application/octet-stream")
    return before + b"text/html" + after


def qr_code(text):
    code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode)
    modules = np.asarray(zxingcpp.write_barcode_to_image(code))
    return picture_bytes(Image.fromarray(modules.repeat(6, 0).repeat(6, 1)))


@pytest.mark.parametrize(
    ("fact", "raw"),
    [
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
        ("LURE", message(html='<a href="https://elsewhere.net">Open</a>')),
        ("DISGUISED_HEADING", message(subject="Your pаyment")),
        ("MIXED_SCRIPTS", message("clаim your rеward todаy")),
        ("HIDDEN_TEXT", message(html=f"<p>hi</p><p hidden>{PADDING}</p>")),
        ("PICTURE_ONLY", message(html='<a href="https://example.net"><img src="https://a/b"></a>')),
        ("LINK_MISLEADS", message(html='<a href="https://elsewhere.net">www.mybank.com</a>')),
        ("LINK_DISGUISED", message("http://mybank.com@example.net/")),
        ("LINK_ANONYMOUS", message("https://bit.ly/abc")),
        ("QR_LINK", message(attach=[("scan.png", qr_code("https://elsewhere.net/pay"))])),
        ("RISKY_ATTACHMENT", message(attach=[("invoice.pdf.exe", b"MZ")])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_fact_is_found(classifier, fact, raw):
    assert fact in facts(classifier, raw)


@pytest.mark.parametrize(
    "raw",
    [
        ham(),
        message(From=None, To=None),
        message(From="root@localhost", body="see http://192.168.1.1/status"),
        message(From="Ann Lee <ann@small-family-bakery-1987.com>"),
        message(Authentication_Results="mx; spf=none; dkim=none; dmarc=none"),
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


def test_popularity_counts_only_with_a_trusted_pass(classifier):
    famous, unknown = (
        message(SPAM_TEXT, From=f"x@{domain}", Authentication_Results=PASS.format(domain))
        for domain in ("paypal.com", "small-family-bakery-1987.com")
    )
    assert len({verdict.score for verdict in classifier.classify([famous, unknown])}) == 1
    trusting = Classifier(Config(trusted_authserv_ids=("MX.example.test",)))
    assert (facts(trusting, famous), facts(trusting, unknown)) == ({"SENDER_VERIFIED"}, set())


def test_a_forged_brand_gains_nothing_by_agreeing_with_itself(classifier):
    html = '<p>Your PayPal account</p><a href="https://example.net/login">Sign in</a>'
    raw = message(html=html, From="PayPal <x@paypal.com>", DKIM_Signature="v=1; d=paypal.com")
    assert facts(classifier, raw) == {"BRAND_LINKS_AWAY"}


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
