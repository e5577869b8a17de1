from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.display import printable
from filterd.web.report.listing import MOST_ROWS
from filterd.web.report.senders import Senders
from tests.report.verdicts import data_in, entry, page_of

DAY = date(2020, 6, 15)


def summary_of(entries):
    return data_in(page_of(entries))["summary"]


def drawn(chart):
    return [sum(bar["counts"][band] for bar in chart["bars"]) for band in range(3)]


def test_the_bands_meet_at_three_and_five_points():
    data = data_in(page_of(map(entry, [-500, 2.99, 3, 4.99, 5, 1000])))
    assert data["summary"]["totals"] == drawn(data["summary"]["histogram"]) == [2, 2, 2]
    assert sorted(row[0] for row in data["rows"]) == [3, 4.9, 5, 1000]


@given(st.lists(st.none() | st.dates(date(1970, 1, 1), date(2040, 1, 1)), max_size=8))
def test_every_message_is_on_the_timeline_or_accounted_for(days):
    timeline = summary_of(entry(9, day=day) for day in days)["timeline"]
    assert drawn(timeline)[2] + timeline["undated"] + timeline["strays"] == len(days)
    assert len(timeline["bars"]) <= 80


@pytest.mark.parametrize(
    ("span", "period"), [(0, "day"), (200, "week"), (1500, "month"), (4000, "quarter")]
)
def test_the_period_suits_the_span(span, period):
    timeline = summary_of(entry(9, day=DAY - timedelta(ago)) for ago in (0, span))["timeline"]
    assert (timeline["period"], drawn(timeline)) == (period, [0, 0, 2])


def test_a_few_false_dates_do_not_squeeze_the_timeline():
    days = [DAY + timedelta(number % 30) for number in range(300)] + [date(1985, 1, 1)]
    timeline = summary_of(entry(9, day=day) for day in days)["timeline"]
    assert (timeline["period"], len(timeline["bars"]), timeline["strays"]) == ("day", 30, 1)


def test_a_full_list_keeps_those_nearest_the_threshold_and_still_takes_disputes():
    entries = [*map(entry, [9, 6, 30, 5, 7]), entry(40, theirs=0), entry(-9, theirs=8)]
    data = data_in(page_of(entries, most_rows=MOST_ROWS | {"flagged": 3}))
    assert [row[0] for row in data["rows"]] == [5, 6, 7, 40, -9]
    assert data["summary"]["listing"]["capped"] == [{"group": "flagged", "listed": 3, "total": 5}]
    assert data["summary"]["totals"] == [1, 0, 6]


def test_senders_are_ranked_three_ways():
    mail = [("ann@a.example", [0, 0, 0, 9]), ("eve@b.example", [9, 9, 0]), ("", [9, 9, 9])]
    senders = summary_of(entry(p, sender=who) for who, points in mail for p in points)["senders"]
    assert [sender["address"] for sender in senders["spam"]] == ["eve@b.example", "ann@a.example"]
    ann = {"address": "ann@a.example", "ham": 3, "spam": 1}
    assert senders["mixed"] == senders["ham"][:1] == [ann]


def test_frequent_senders_outlast_a_flood_of_addresses_used_once():
    senders = Senders(most_remembered=20)
    for number in range(1000):
        senders.add("often@example.org" if number % 5 == 0 else f"{number}@example.net", True)
    assert senders.data()["spam"][0] == {"address": "often@example.org", "ham": 0, "spam": 200}
    assert senders.data()["approximate"]


_MARKUP = st.sampled_from(["</script>", "<!--", "{{data}}", "{{script}}", '"', "\\", "\udcff"])


@given(st.lists(_MARKUP | st.text(max_size=4), max_size=10).map("".join))
def test_any_text_comes_back_from_the_page_as_printable_text(text):
    page = page_of([entry(9, text, text)], source=text)
    (row,) = data_in(page)["rows"]
    assert row[2] == row[3] == row[6] == printable(text)
    assert page.count(b"<") == page_of([]).count(b"<")


def test_a_long_name_is_cut_without_hiding_the_address():
    (row,) = data_in(page_of([entry(9, sender="x" * 5000 + " <eve@example.net>")]))["rows"]
    assert len(row[2]) == 4096
    assert row[2].endswith("<eve@example.net>")


def test_long_text_is_cut_once_its_allowance_is_spent():
    data = data_in(page_of([entry(9, "x" * 1000)] * 4, long_text_bytes=2000))
    assert [len(row[3]) for row in data["rows"]] == [1000, 1000, 160, 160]
    assert data["summary"]["listing"]["shortened"] == 2


def test_a_row_that_is_pushed_out_gives_its_allowance_back():
    entries = [entry(points, "x" * 1000) for points in (9, 8, 7)]
    data = data_in(page_of(entries, most_rows=MOST_ROWS | {"flagged": 1}, long_text_bytes=1000))
    assert [(row[0], len(row[3])) for row in data["rows"]] == [(7, 1000)]


def test_addresses_that_differ_only_where_they_are_cut_stay_apart():
    senders = [f"{'a' * 100}{middle}{'z' * 100}@example.net" for middle in "12"]
    data = data_in(page_of(entry(9, sender=sender) for sender in senders))
    ranked = {sender["address"] for sender in data["summary"]["senders"]["spam"]}
    assert len(ranked) == 2
    assert ranked == {row[-1] for row in data["rows"]}
