"""Every route, as a stranger, as another user, and from another site."""

import base64
import re
from contextlib import closing

import pytest

from filterd.digest import link_for
from filterd.state.access import Access
from filterd.state.history import History
from filterd.state.history.rows import Query
from filterd.state.sender_lists import SenderLists
from filterd.web.console.routes import PAGES
from tests.console.support import BOB, CAT, PASSWORD, Filter, Visitor
from tests.proxy.peers import Client, Sink
from tests.support.mail import SPAM_TEXT, message, spam
from tests.support.processes import wait_until
from tests.support.state import quarantined, status

SECRET = "Confidential"  # in what only Bob and the postmaster may see
OPEN = {"/assets/{name}", "/login", "/link", "/link/{token}", "/setup/{token}"}
CLOSED = [page for page in PAGES if page.path not in OPEN]


def each(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda it: f"{it.method} {it.path}")


class Scene:
    def __init__(self, site, sink):
        self.site, self.sink = site, sink
        site.set_password()
        raw = message(f"{SECRET}. {SPAM_TEXT}", f"{SECRET} URGENT", From="g@example.net")
        Client(site.port).send(raw, [BOB.encode()])
        (self.held,) = quarantined(site.state)
        self.postmaster, self.bob, self.cat = site.postmaster(), site.user(BOB), site.user(CAT)
        self.bob.post("/lists/add", sender=f"{SECRET}.example", listing="block")
        wait_until(lambda: SECRET in self.bob.get("/history").text)
        self.fields = {
            "id": self.held.id,
            "confirmed": "yes",
            "recipient": BOB,
            "owner": BOB,
            "sender": f"{SECRET}.example".lower(),
            "label": "ham",
            "raw": base64.b64encode(spam()).decode(),
            "message": spam(),
            "old": PASSWORD,
            "new": PASSWORD * 2,
            "again": PASSWORD * 2,
        }
        self.before = self.state()

    def path(self, page):
        token = link_for(BOB, self.site.config).rpartition("/")[2]
        return page.path.format(id=self.held.id, number=1, name="style.css", token=token)

    def ask(self, visitor, page, **fields):
        """About Bob's message and Bob's list, with all that any form could want."""
        send = visitor.get if page.method == "GET" else visitor.post
        return send(self.path(page), **self.fields | fields)

    def state(self):
        config = self.site.config
        with closing(SenderLists(config)) as lists, closing(History(config)) as history:
            stored = lists.entries(BOB), lists.entries(""), history.totals(Query())
        with closing(Access(config)) as access:
            stored += (access.secrets(),)
        is_learned = (self.site.state / "learned.sqlite").exists() and status(*self.site.options)
        return *stored, quarantined(self.site.state), list(self.sink.received), is_learned


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    with Sink() as sink, Filter(tmp_path_factory.mktemp("site"), sink.port, "/filterd") as site:
        yield Scene(site, sink)
        assert " failed: " not in site.log


@pytest.fixture
def scene(staged):
    """Which no test here may change."""
    yield staged
    assert staged.state() == staged.before


def test_only_the_ways_in_are_open():
    assert {page.path for page in PAGES if page.audience == "anyone"} == OPEN


@each(CLOSED)
def test_it_is_refused_without_a_login(scene, page):
    for cookies in ({}, {"filterd_session": "made-up"}):
        (stranger := Visitor(scene.site)).cookies = cookies
        answer = scene.ask(stranger, page)
        assert answer.status == 401 and f"{SECRET} URGENT" not in answer.text


@each(page for page in CLOSED if page.path != "/logout")
def test_another_user_gets_nothing_of_bobs(scene, page):
    answer = scene.ask(scene.cat, page, sender="" if page.method == "GET" else "a.example")
    assert SECRET.lower() not in answer.text.lower()
    if page.audience == "postmaster":
        assert answer.status == 403
    elif "{" in page.path or page.path.startswith("/quarantine/"):
        assert answer.status == 404


def test_another_user_can_neither_select_all_of_bobs_mail_nor_unlist_for_him(scene):
    for path in ("/quarantine/release", "/quarantine/delete", "/lists/remove"):
        assert scene.cat.post(path, **scene.fields | {"all": "yes"}).status == 303


@each(page for page in PAGES if page.method == "GET")
def test_a_get_changes_nothing_and_carries_the_policy(scene, page):
    sessions = (scene.site.state / "console.sqlite").read_bytes()
    for visitor in (scene.postmaster, scene.bob, Visitor(scene.site)):
        answer = scene.ask(visitor, page)
        assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert "unsafe" not in answer.headers["content-security-policy"]
        assert answer.status == 200 or visitor is not scene.postmaster or "setup" in page.path
    assert (scene.site.state / "console.sqlite").read_bytes() == sessions


@each(page for page in PAGES if page.method == "POST")
def test_a_change_needs_a_post_from_the_sessions_own_page(scene, page):
    visitor = scene.postmaster
    visitor.get(scene.path(page), **scene.fields)
    if page in CLOSED:
        bobs = re.search(r'"form_token" value="(\w+)', scene.bob.get("/lists").source)[1]
        assert {scene.ask(visitor, page, form_token=it).status for it in ("", bobs)} == {403}
    for headers in ({"Origin": "http://other.example"}, {"Sec-Fetch-Site": "same-site"}):
        visitor.headers = headers
        answer, visitor.headers = scene.ask(visitor, page), {}
        assert answer.status == 403


@each(page for page in CLOSED if page.method == "GET")
def test_odd_input_is_answered(scene, page):
    for odd in ("\0", "'\"<script>", "9" * 30, "é" * 3000, "../..", "@", "0001-01-01"):
        names = "words recipient sender verdict outcome test since before below days find".split()
        for name in names if "{" not in page.path else names[:1]:
            answer = scene.postmaster.get(scene.path(page), **{name: odd})
            assert answer.status in (200, 400) and "<script>" not in answer.source


def test_the_owner_and_the_postmaster_do_see_it(scene):
    for visitor in (scene.bob, scene.postmaster):
        for path in ("/quarantine", f"/quarantine/{scene.held.id}", "/history", "/history/1"):
            assert f"{SECRET} URGENT" in visitor.get(path).text
        assert SECRET.lower() in visitor.get("/lists").text


def test_a_name_that_is_not_its_own_is_refused(scene):
    (visitor := Visitor(scene.site)).headers = {"Host": "rebound.example"}
    assert visitor.get("/login").status == 421
