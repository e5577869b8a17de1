"""The page as Chromium shows it."""

import gzip
from datetime import date

import pytest

from filterd.errors import FilterdError
from filterd.web.report.listing import MOST_ROWS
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
        "5 to 6 points: 1 message. If spam started at 5, 3 would be flagged."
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


def test_a_top_sender_leads_to_the_mail_of_that_address_alone(show):
    others = ["joann@example.org", "ann@example.org.example.net", '"ann@example.org" <e@x.example>']
    entries = [entry(9, "hers", "Ann <ANN@example.org>")] * 2 + [
        entry(9, "about ann@example.org", sender) for sender in [*others, "an\u200bn@example.org"]
    ]
    page = show(page_of(entries))
    page.click("#senders button")
    assert (subjects(page), page.texts("#sender")) == (["hers"] * 2, ["ann@example.org"])
    assert page.texts("#views span") == ["2", "2", "0"]
    page.click("#all-senders")
    assert len(subjects(page)) == len(entries)


@pytest.mark.parametrize("width", [320, 390, 768, 1021, 1280])
def test_nothing_is_hidden_or_cut_off_at_any_width(show, width):
    long = entry(5, "w" * 300, "x" * 200 + "@example.net", date(2024, 1, 1), -10.5, ["HIDDEN_TEXT"])
    page = show(page_of([long, *MAIL], source="/" + "y" * 300, paths=["z" * 300]), width)
    page.click(".message")
    misfits = page.run("""
      [...document.querySelectorAll("#list :is(th, td, dd, .reason, .clamped)")].filter((it) => {
        const { left, right, width } = it.getBoundingClientRect();
        const isCut = left < 0 || right > innerWidth || it.scrollWidth > it.clientWidth;
        return isCut || width < (it.matches(".subject .clamped, .reason") ? 120 : 1);
      }).map((it) => it.outerHTML)""")
    assert misfits == []
    assert page.run("document.documentElement.scrollWidth") <= width


def test_long_text_is_shown_and_searched_whole(show):
    long = "a " * 500 + "{} " + "z " * 500
    head, verdict = entry(9, long.format("needle"), long.format("pin") + "<eve@example.net>")
    verdict.message_id = long.format("tack")
    page = show(page_of([*MAIL, (head, verdict)], source=long.format("nail")))
    page.search("needle pin tack nail")
    page.click(".message")
    assert subjects(page) == page.texts("dd bdi")[1:2] == [verdict.subject]
    assert page.texts("#capped") == [""]


def test_text_that_had_to_be_cut_is_admitted(show):
    assert "In 1 message, very long" in show(page_of([entry(9, "x" * 5000)])).texts("#capped")[0]


def test_persian_keeps_its_joiners_and_is_found_with_or_without_them(show):
    word = "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645"
    page = show(page_of([*MAIL, entry(9, word)]))
    for between in ("\u200c", "", " "):
        page.search(word.replace("\u200c", between))
        assert subjects(page) == [word]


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
    assert page.texts("#scanned li") == [str(tmp_path / "inbox")]
    assert "Not all" not in page.run("document.body.innerText")


def test_a_scan_that_could_not_read_everything_says_so(show, tmp_path):
    (folder := tmp_path / "mail").mkdir()
    (folder / "inbox").write_bytes(mbox(ham()))
    (folder / "notes.txt").write_text("not a message")
    (broken := tmp_path / "<b>old.mbox.gz").write_bytes(gzip.compress(mbox(ham()))[:30])
    filterd("scan", folder, broken, "--report", tmp_path / "report.html", status=1)
    page = show((tmp_path / "report.html").read_bytes())
    assert page.texts("h1") == ["Incomplete scan: 0 of 1 message flagged as spam"]
    assert page.texts("#scanned li") == [str(folder), str(broken)]
    assert str(broken) in page.run("document.getElementById('failures').innerText")
    assert page.texts("#omitted") == ["Passed over: 1 not mail."]


def test_a_flood_of_paths_and_failures_is_counted_in_full_and_named_in_part(show):
    page = show(page_of([], paths=["-"] * 150, failures=[FilterdError(MARKUP)] * 1000))
    assert page.texts("h1") == ["No messages could be read"]
    assert page.texts("#scanned li") == ["standard input"] * 100 + ["and 50 more"]
    assert page.texts("#failures li") == [MARKUP] * 100 + ["and 900 more"]


def test_messages_that_were_read_in_part_are_counted(show):
    head, verdict = entry(1)
    verdict.is_complete = False
    page = show(page_of([*MAIL, (head, verdict)]))
    assert page.texts("#omitted") == ["1 message could be read and scored only in part."]
