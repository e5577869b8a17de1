from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.mail.splice import with_verdict_headers
from filterd.verdict import verdict_headers
from filterd.web.report.headers import read_heading

LATEST = date(2025, 1, 1)


def heading(text):
    return read_heading(text.encode(), LATEST)


@pytest.mark.parametrize(
    ("head", "day"),
    [
        ("Date: Tue, 5 Mar 2024 10:00:00 +0100\n", date(2024, 3, 5)),
        ("DATE: 05-Mar-02 10:00\r\n", date(2002, 3, 5)),
        ("Date: 5 March 99 10:00\n", date(1999, 3, 5)),
        ("Date: 2024-03-05\n", date(2024, 3, 5)),
        ("Date: 2024-03-05T10:00:00Z\n", date(2024, 3, 5)),
        ("Date: 2024-03-05 10:00:00 +0100\n", date(2024, 3, 5)),
        ("Date: 20240305T100000Z\n", date(2024, 3, 5)),
        ("Date: 2024/3/5 10:00\n", date(2024, 3, 5)),
        ("Date: Tue Mar  5 10:00:00 2024\n", date(2024, 3, 5)),
        ("Date: Tue Mar 05 10:00:00 CET 2024\n", date(2024, 3, 5)),
        ("Date: Tue Mar 5 10:00:00 +2000 2024\n", date(2024, 3, 5)),
        ("Date: March 5, 2024 10:00 AM\n", date(2024, 3, 5)),
        ("Date: 05.03.2024 10:00\n", date(2024, 3, 5)),
        ("Date: 3/25/2024 10:00\n", date(2024, 3, 25)),
        ("Date: 25/3/2024 10:00\n", date(2024, 3, 25)),
        ("Date: 3/5/2024 10:00\n", None),
        ("Date: 2024-13-05\n", None),
        ("Date: 2024-11\n", None),
        ("Received: by mx id 7 2024-03-06 10:00:00.1 +0000 UTC\n", date(2024, 3, 6)),
        ("Received: by 2019-01-02.example (8.12.2005)\nDate: 2024-03-05\n", date(2024, 3, 5)),
        ("Date: 5 Mar 10:00\n", None),
        ("Date: 31 Feb 2024\n", None),
        ("Date: 1 Jan 1970 00:00:00\n", None),
        ("Date: 19 Jan 2038 03:14:07\n", None),
        ("Subject: Date: 5 Mar 2024\n", None),
        ("Received: by mx\nDate: 5 Mar 2024\n", date(2024, 3, 5)),
        (
            "Date: 1 Jan 2001\nReceived: from 1-jan-2003.example by mx;\r\n\t6 Mar\r\n 2024 10:00\n"
            "Received: by sender; 2 Jan 2002 10:00\n",
            date(2024, 3, 6),
        ),
    ],
)
def test_the_day_is_that_of_the_last_hop_or_else_the_senders(head, day):
    assert heading(head).day == day


@given(st.dates(date(1980, 1, 1), LATEST))
def test_any_day_is_read_back(day):
    assert heading(f"Date: {day:%a, %d %b %Y} 23:59:59 -0800\n").day == day
    assert heading(f"Date: {day}T23:59:59-08:00\n").day == day
    assert heading(f"Date: {day.ctime()}\n").day == day


@pytest.mark.parametrize(
    ("head", "opinion"),
    [
        ("X-Spam-Status: Yes, score=7.3 required=5.0\n", (True, 7.3)),
        ("X-Spam-Status: No, hits=-2.6 required=5.0\n\ttests=BAYES_00\n", (False, -2.6)),
        ("X-Spam-Flag: YES\nX-Spam-Score: 12.25\n", (True, 12.25)),
        ("X-Spam-Flag: NO\r\n", (False, None)),
        ("X-Spam: Yes\n", (True, None)),
        ("X-Spamd-Result: default: False [1.50 / 15.00];\n\tR_SPF[-0.2]\n", (False, 1.5)),
        ("X-Rspamd-Action: add header\nX-Rspamd-Score: 8.1\n", (True, 8.1)),
        ("X-Rspamd-Action: no action\n", (False, None)),
        # Rspamd's True means only "reject".
        ("X-Spamd-Result: default: False [8.00 / 15.00]\nX-Spam: Yes\n", (True, 8.0)),
        ("X-Spamd-Result: default: False [8 / 15]\nX-Rspamd-Action: add header\n", (True, 8.0)),
        ("X-Bogosity: Spam, tests=bogofilter, spamicity=0.999\n", (True, 0.999)),
        ("X-Bogosity: Unsure, tests=bogofilter, spamicity=0.52\n", (False, 0.52)),
        ("X-Spam-Flag: YES\nX-Spam-Status: No, score=-9\nX-Spam-Score: -9\n", (True, None)),
        ("X-Spam-Status: Yes, score=6 tests=RELEASED,BAYES_99\n", (True, 6)),
        ("X-Spam-Score: 30\n", None),
        ("X-Spam-Status: notchecked\n", None),
        ("Subject: X-Spam-Flag: YES\n", None),
    ],
)
def test_the_other_filters_opinion(head, opinion):
    assert heading(head).opinion == opinion


@pytest.mark.parametrize(
    "tests", [["A", "B", "C", "TEXT_SPAM"], ["UNSCANNED"], ["RELEASED"], ["OUTGOING"]]
)
def test_filterds_own_headers_are_not_another_filters(tests):
    ours = verdict_headers(9, tests)
    assert read_heading(with_verdict_headers(b"To: a@b\n", ours), LATEST).opinion is None
    both = with_verdict_headers(b"X-Bogosity: Ham\n", ours)
    assert read_heading(both, LATEST).opinion == (False, None)


def test_a_display_name_cannot_pose_as_the_sender():
    head = "From: =?utf-8?q?=3Cboss=40example.org=3E?=\n <Eve@example.net>\n"
    assert heading(head).address == "eve@example.net"


_PIECES = (
    b"\nDate:|\nReceived:|\nFrom:|\nX-Spam-Status:|\nX-Spam-Score:|\nX-Spamd-Result:|\n |;| |-|."
    b"|Yes|No|False|score=|[|Feb|/|T|:|0|29|2024|9999|nan|<|@"
).split(b"|")


@given(st.lists(st.sampled_from(_PIECES) | st.binary(max_size=4), max_size=40))
def test_any_header_block_gives_a_possible_day_and_a_finite_score(pieces):
    _, day, opinion = read_heading(b"".join(pieces), LATEST)
    assert day is None or date(1980, 1, 1) <= day <= LATEST
    assert opinion is None or abs(opinion.score or 0) < 10_000
