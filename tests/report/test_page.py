"""The page as Chromium shows it."""

from contextlib import closing
from datetime import date

import pytest

from filterd.web.report.listing import MOST_ROWS
from tests.report.browser import Browser
from tests.report.verdicts import entry, page_of
from tests.support.mail import SPAM_TEXT, ham, mbox, message
from tests.support.processes import filterd

MARKUP = "</script><!--<script>document.title='ran'</script><img src=x onerror=alert(1)>&amp;"
MAIL = [
    entry(12, "cherry", "Zoe <zoe@example.net>", date(2024, 1, 3), theirs=9),
    entry(5.5, "Banana", '"Al" <al@example.net>', date(2024, 1, 5), 1, ["HIDDEN_TEXT"]),
    entry(100, "apple", "Mo <mo@example.net>", date(2024, 1, 1)),
    entry(4, "Dátil", day=date(2024, 1, 2)),
    entry(-3, "elderberry", day=date(2024, 1, 2), theirs=6),
    entry(-8, "fig", day=date(2024, 1, 2), theirs=0),
]


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with closing(Browser(tmp_path_factory.mktemp("profile"))) as browser:
        yield browser


@pytest.fixture
def show(chromium, tmp_path):
    """Opens a page, which must then neither fail, nor break its policy, nor load anything."""
    path = tmp_path / "shown.html"

    def opened(page):
        path.write_bytes(page)
        chromium.open(path)
        return chromium

    yield opened
    assert chromium.events("Runtime.exceptionThrown", "Log.entryAdded") == []
    requests = chromium.events("Network.requestWillBeSent")
    assert [request["request"]["url"] for request in requests] == [path.as_uri()]


def subjects(page):
    return page.texts("td.subject")


def test_totals_and_charts(show):
    page = show(page_of(MAIL))
    assert page.texts("h1") == ["3 of 6 messages flagged as spam"]
    assert page.texts(".figure b") == ["2", "1", "3"]
    assert len(page.texts("#scores .piece")) == 6
    page.run("document.querySelector('#timeline .plot').focus()")
    page.call("Input.dispatchKeyEvent", type="keyDown", key="ArrowRight")
    assert page.texts("#timeline .readout") == ["1 Jan 2024: 1 message, 1 spam (100%), 0 doubtful."]
    page.run("document.querySelector('.marker').parentNode.dispatchEvent(new Event('mouseenter'))")
    assert page.texts("#scores .readout") == [
        "5 to 6 points: 1 message. With required_points: 5, 3 would be flagged."
    ]


def test_sorting(show):
    page = show(page_of(MAIL))
    assert subjects(page) == ["Banana", "cherry", "apple"]
    for column, order in [
        ("points", "apple cherry Banana"),
        ("subject", "apple Banana cherry"),
        ("subject", "cherry Banana apple"),
        ("sender", "Banana apple cherry"),
        ("day", "apple cherry Banana"),
        ("theirs", "apple Banana cherry"),
    ]:
        page.click(f"th.{column} button")
        assert subjects(page) == order.split(), column


def test_searching(show):
    page = show(page_of(MAIL))
    page.click("#views [value=all]")
    for words, found in [
        ("DÁTIL", ["Dátil"]),
        ("example.net zoe", ["cherry"]),
        ("hidden from the reader", ["Banana"]),
        ("hidden_text", ["Banana"]),
        ("2024-01-02", ["elderberry", "Dátil"]),
        (".*", []),
    ]:
        page.search(words)
        assert subjects(page) == found, words
    assert page.texts("#range") == ["No message matches."]


def test_disagreements_doubts_and_senders_lead_to_their_messages(show):
    page = show(page_of(MAIL))
    assert page.texts("#matrix b") == ["1", "1", "1", "1"]
    for selector, found in [
        ("#matrix tr:first-child button", "elderberry"),
        ("#matrix tr:last-child button", "Banana"),
        ("#views [value=doubtful]", "Dátil"),
        ("#senders button", "cherry"),
    ]:
        page.click(selector)
        assert subjects(page) == [found]


def test_a_long_list_is_paged_and_its_cap_is_stated(show):
    entries = [entry(5 + number, f"no. {number}") for number in range(40)]
    page = show(page_of(entries, most_rows=MOST_ROWS | {"flagged": 30}))
    page.click("#next")
    assert subjects(page) == [f"no. {number}" for number in range(25, 30)]
    assert page.texts("#range") == ["26 to 30 of 30"]
    text = page.run("document.body.innerText")
    assert "Of 40 flagged messages, the 30 nearest the threshold are listed." in text
    assert "other filter" not in text.lower()
    assert "No message has a date." in text


def test_no_messages(show):
    assert show(page_of([])).texts("h1") == ["No messages were found"]


def test_markup_stays_text(show):
    page = show(page_of([entry(9, MARKUP, MARKUP + " <a&lt@example.net>")], source=MARKUP))
    page.click(".message")
    assert subjects(page) == [MARKUP]
    assert page.texts("dd bdi") == [MARKUP + " <a&lt@example.net>", MARKUP, "<1@x>", MARKUP]
    assert page.texts("#senders bdi") == ["a&lt@example.net"]
    counts = page.run("[document.title, document.images.length, document.scripts.length]")
    assert counts == ["filterd report", 0, 2]


def test_the_policy_stops_markup_that_got_in_anyway(chromium, tmp_path):
    path = tmp_path / "tampered.html"
    intruder = b"<script>document.title='ran'</script><img src=x.png>"
    path.write_bytes(page_of(MAIL).replace(b"<footer>", intruder + b"<footer>"))
    chromium.open(path)
    assert chromium.run("document.title") == "filterd report"
    assert [e["blockedReason"] for e in chromium.events("Network.loadingFailed")] == ["csp"]


def test_scan_writes_the_report(show, tmp_path):
    missed = message(SPAM_TEXT, MARKUP, X_Spam_Status="No, score=1.5")
    (tmp_path / "inbox").write_bytes(mbox(ham(), missed))
    filterd("scan", tmp_path / "inbox", "--report", tmp_path / "report.html")
    page = show((tmp_path / "report.html").read_bytes())
    assert page.texts("h1") == ["1 of 2 messages flagged as spam"]
    assert (subjects(page), page.texts("td.theirs")) == ([MARKUP], ["passed (1.5)"])
