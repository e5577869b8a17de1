"""The postmaster's and a user's work in Chromium, by keyboard, between Postfix and Dovecot."""

import email
import re
import smtplib
from email.policy import default

import pytest

from filterd.config import Config
from tests.console.support import BOB, CAT, PASSWORD, Filter
from tests.support.lab import Dovecot, Postfix, snippet
from tests.support.mail import SPAM_TEXT, gtube, ham, message, spam
from tests.support.processes import Daemon, filterd, free_port, wait_until
from tests.support.state import quarantined, status

MARKUP = "<img src=//127.0.0.1:9/x onerror=alert(1)><script>alert(2)</script>"
HOSTILE = message(
    html=f"{SPAM_TEXT}{MARKUP}<a href='http://lure.example/{'a' * 300}'>&lt;b&gt;here</a>",
    subject=f"URGENT {MARKUP} {'W' * 200}",
    From=f'"{MARKUP}" <{"g" * 60}@example.net>',
)
_NAME = "(e => (e.ariaLabel || (e.labels?.[0] ?? e).textContent).trim())(document.activeElement)"


class Keyboard:
    """Every page that it reaches must load nothing else, raise no error and fit the window."""

    def __init__(self, browser, site):
        self.browser, self._site = browser, site

    @property
    def text(self):
        return self.browser.run("document.querySelector('main').innerText")

    def open(self, url):
        self.browser.open(url)
        self._check()
        return self.text

    def reach(self, name):
        for _ in range(120):
            self.browser.press("Tab")
            if self.browser.run(_NAME).startswith(name):
                assert (
                    self.browser.run("getComputedStyle(document.activeElement).outlineStyle")
                    != "none"
                )
                return
        pytest.fail(f"Tab never reaches {name}")

    def type(self, name, text):
        self.reach(name)
        self.browser.call("Input.insertText", text=text)

    def tick(self, name):
        self.reach(name)
        self.browser.press(" ")

    def follow(self, *names):
        for name in names:
            self.reach(name)
            with self.browser.loading():
                self.browser.press("Enter")
            self._check()

    def _check(self):
        browser = self.browser
        logged = [it["entry"] for it in browser.events("Log.entryAdded")]
        assert [it for it in logged if it["source"] != "network" and it["level"] == "error"] == []
        assert not browser.events("Runtime.exceptionThrown", "Page.javascriptDialogOpening")
        for request in browser.events("Network.requestWillBeSent"):
            assert request["request"]["url"].startswith(self._site.url)
        assert browser.run("document.documentElement.scrollWidth <= innerWidth")
        assert not browser.texts("main img, main script, a[href*='lure.example/']")


@pytest.fixture(scope="module")
def lab(shared_folder):
    entry, back = free_port(), free_port()
    with Filter(shared_folder, back, "/filterd") as site, Dovecot(shared_folder) as dovecot:
        master = snippet("postfix.md", "smtpd_proxy_filter=127").replace(" y ", " n ")
        master = master.replace("smtp inet", f"127.0.0.1:{entry} inet")
        master = master.replace("10025", str(site.port)).replace("10026", str(back))

        def send(raw, *recipients):
            with smtplib.SMTP("127.0.0.1", entry, "client.example") as client:
                client.sendmail("ann@example.org", recipients, raw)

        with Postfix(shared_folder, dovecot, entry, master):
            yield site, dovecot, send


@pytest.fixture
def keys(chromium, lab):
    chromium.call("Network.clearBrowserCookies")
    yield Keyboard(chromium, lab[0])
    chromium.open("about:blank")


def test_the_default_address_is_not_one_that_browsers_refuse(chromium, tmp_path):
    with Daemon(tmp_path, "web"):
        chromium.open(Config().web.base_url)
        assert "For the postmaster" in chromium.texts("h2")
    chromium.open("about:blank")


def test_a_user_on_a_phone_from_the_digest_to_the_inbox(lab, keys):
    site, dovecot, send = lab
    keys.browser.resize(360)
    send(spam(), BOB, CAT)
    send(HOSTILE, BOB)
    filterd("quarantine", "digest", "--recipient", BOB, *site.options)
    digest = email.message_from_bytes(dovecot.received("bob"), policy=default).get_content()
    keys.open(re.search(r"http://\S+", digest)[0])
    keys.follow("Open my page", "URGENT <img")
    assert MARKUP in keys.text and "<b>here" in keys.text
    keys.follow("Block")
    assert "is blocked for you" in keys.text
    keys.follow("Delete…", "Delete")
    assert "Deleted 1 message" in keys.text and "1 held" in keys.text

    keys.tick("Select URGENT")
    keys.follow("Release")
    assert "No mail is held" in keys.text
    released = wait_until(lambda: dovecot.delivered("bob")[1:])
    assert any(it.endswith(spam().replace(b"\r", b"").partition(b"\n\n")[2]) for it in released)
    assert not dovecot.delivered("cat")
    assert [it.envelope.recipients for it in quarantined(site.state)] == [[CAT]]
    assert status(*site.options)[BOB]["ham"] == 1

    keys.follow("History")
    assert "released" in keys.text and CAT not in keys.text
    keys.follow("URGENT <img", "Allow and block", "Remove")
    assert "0 listed" in keys.text
    keys.follow("Log out")
    keys.open(f"{site.url}/quarantine")
    assert keys.browser.texts("h1") == ["Log in"]


@pytest.mark.parametrize("width", [1280, 360])
def test_the_postmasters_round(lab, keys, width, tmp_path):
    (site, dovecot, send), user = lab, f"dan{width}"
    keys.browser.resize(width)
    for raw in (ham(width), gtube(), HOSTILE, gtube() + b"again"):
        send(raw, f"{user}@example.test")
    if width == 1280:
        keys.open(re.search(r"http://\S+/setup/\S+", site.log)[0])
        keys.type("New password", PASSWORD)
        keys.type("The same again", PASSWORD)
        keys.follow("Set the password")
    else:
        site.set_password()
        keys.open(site.url)
        keys.type("Password", PASSWORD)
        keys.follow("Log in")
    wait_until(lambda: "quarantined" in keys.open(site.url))
    assert "It is scoring mail" in keys.text and keys.browser.texts("#traffic .column")

    keys.follow("History")
    keys.type("Search", f"<ham-{width}@example.org>")
    keys.follow("Search", "Second draft")
    assert "TEXT_HAM" in keys.text and "queued as" in keys.text

    keys.follow("Quarantine", "URGENT <img", "Learn as spam")
    assert "learned as spam for everyone" in keys.text
    keys.follow("Quarantine")
    keys.type("To", f"{user}@example.test")
    keys.follow("Filter")
    keys.tick("This page")
    keys.follow("Release")
    assert "Released 3 messages" in keys.text
    wait_until(lambda: len(dovecot.delivered(user)) == 4)

    keys.follow("Explain")
    keys.type("Paste the message", HOSTILE.decode())
    keys.follow("Explain")
    assert "TEXT_SPAM" in keys.text and "lure.example" in keys.text
    keys.follow("Explain another")
    (upload := tmp_path / "a.eml").write_bytes(ham())
    field = keys.browser.call(
        "Runtime.evaluate", expression="document.querySelector('[type=file]')"
    )
    files = {"files": [str(upload)], "objectId": field["result"]["objectId"]}
    keys.browser.call("DOM.setFileInputFiles", **files)
    keys.reach("Or choose a file")
    keys.follow("Explain", "Learn as ham")
    assert "learned as ham" in keys.text
    keys.follow("Password", "Allow and block")
