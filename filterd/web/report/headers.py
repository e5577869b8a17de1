"""What the report reads from a header block: sender, day, and another filter's opinion."""

import re
from datetime import date
from typing import NamedTuple

from filterd.mail import mime
from filterd.mail.headers import FieldParser

_FIELDS = FieldParser(
    *"from received date x-spam x-spam-flag x-spam-status x-spam-score x-spamd-result "
    "x-rspamd-action x-rspamd-score x-bogosity".split()
)
_MONTHS = b"jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = rb"(?P<month>%b)[a-z]*+\.?" % b"|".join(_MONTHS)
_DAY_FIRST = re.compile(
    rb"\b(?P<day>\d\d?)\.?[\s-]++%b[\s,-]++(?P<year>\d{4}|\d\d)\b(?!:)" % _MONTH
)
# "March 5, 2024", and C's "Mar  5 10:00:00 CET 2024"
_MONTH_FIRST = re.compile(
    rb"\b%b\s++(?P<day>\d\d?),?\s++(?:\d\d?:[\d:]++\s++(?:[a-z]++\s++|[+-]\d{4}\s++)?)?"
    rb"(?P<year>\d{4})\b" % _MONTH
)
# A time, a zone or nothing must follow bare numbers, or a version or a host name would do.
_END_OF_DATE = rb"(?=t\d|,?\s++(?:\d\d?:|[+-]\d)|\s*+$)"
_YEAR_FIRST = re.compile(
    rb"(?<!\S)(?P<year>\d{4})(?:[-/.]|(?=\d{4}t))(?P<month>\d\d?+)[-/.]?(?P<day>\d\d?)"
    + _END_OF_DATE
)
_YEAR_LAST = re.compile(rb"(?<!\S)(\d\d?)([-/.])(\d\d?)\2(\d{4})" + _END_OF_DATE)
_EARLIEST = date(1980, 1, 1)

_ANSWER = re.compile(rb"\s*+(?:default:\s*+)?([a-z]+)")
_YES_OR_NO = {b"yes": True, b"true": True, b"spam": True, b"no": False, b"false": False}
_RSPAMD_RESULT = "x-spamd-result"
_ANSWERS = {
    "x-spam": _YES_OR_NO,
    "x-spam-flag": _YES_OR_NO,
    "x-spam-status": _YES_OR_NO,
    _RSPAMD_RESULT: _YES_OR_NO,
    "x-bogosity": _YES_OR_NO | {b"ham": False, b"unsure": False},
    # "no action", "greylist", "add header", "rewrite subject" and "reject"
    "x-rspamd-action": {
        b"no": False,
        b"greylist": False,
        b"add": True,
        b"rewrite": True,
        b"reject": True,
    },
}
_NUMBER = rb"(-?\d{1,4}(?:\.\d{1,6})?)(?!\d)"
_SCORE_IN_ANSWER = re.compile(rb"(?:score=|hits=|spamicity=|\[)" + _NUMBER)
_SCORE_ALONE = re.compile(rb"\s*+" + _NUMBER)
# Mail that filterd scored has a test of its wording, and any other has one test that says why not.
_OUR_TESTS = re.compile(
    rb"\btext_(?:ham|unsure|spam)\b|\btests=(?:unscanned|released|outgoing)\s*+$"
)

_Fields = dict[str, bytes]


class Opinion(NamedTuple):
    is_spam: bool
    score: float | None  # on that filter's own scale


class Heading(NamedTuple):
    address: str
    day: date | None
    opinion: Opinion | None


def read_heading(head: bytes, latest: date) -> Heading:
    """Never raises. A day after `latest` is taken to be false."""
    # The topmost of each kind was written last, so by the server nearest to the reader.
    fields = {name: values[0].lower() for name, values in _FIELDS.by_name(head).items()}
    received = fields.get("received", b"").rpartition(b";")[2]
    day = _day(received, latest) or _day(fields.get("date", b""), latest)
    # From the raw field: once it is decoded, a display name can pose as the address.
    _, address = mime.parse_mailbox(fields.get("from", b""))
    return Heading(address, day, _opinion(fields))


def _day(text: bytes, latest: date) -> date | None:
    if not (numbers := _year_month_day(text)):
        return None
    try:
        day = date(*numbers)
    except ValueError:
        return None
    return day if _EARLIEST <= day <= latest else None


def _year_month_day(text: bytes) -> tuple[int, int, int] | None:
    if found := _DAY_FIRST.search(text) or _MONTH_FIRST.search(text):
        year = int(found["year"])
        if len(found["year"]) == 2:  # RFC 5322 4.3
            year += 2000 if year < 50 else 1900
        return year, _MONTHS.index(found["month"]) + 1, int(found["day"])
    if found := _YEAR_FIRST.search(text):
        return int(found["year"]), int(found["month"]), int(found["day"])
    if found := _YEAR_LAST.search(text):
        first, second, year = int(found[1]), int(found[3]), int(found[4])
        if second > len(_MONTHS):
            return year, first, second
        if found[2] == b"." or first > len(_MONTHS) or first == second:
            return year, second, first
    return None  # also for 3/5/2024, which may be in March or in May


def _opinion(fields: _Fields) -> Opinion | None:
    if _OUR_TESTS.search(fields.get("x-spam-status", b"")):  # filterd is not another filter
        fields = {name: text for name, text in fields.items() if not name.startswith("x-spam-")}
    # Rspamd's result is True only for mail that it would reject, so the other fields come first.
    in_order = sorted(fields.items(), key=lambda field: field[0] == _RSPAMD_RESULT)
    answers = [
        (name, is_spam)
        for name, text in in_order
        if name in _ANSWERS
        and (word := _ANSWER.match(text))
        and (is_spam := _ANSWERS[name].get(word[1])) is not None
    ]
    if not answers:
        return None  # a score alone says nothing, as its threshold is unknown
    topmost = answers[0][1]
    agreeing = [name for name, is_spam in answers if is_spam == topmost or name == _RSPAMD_RESULT]
    scores = [_SCORE_IN_ANSWER.search(fields[name]) for name in agreeing]
    if len(agreeing) == len(answers):  # otherwise a lone score could be either filter's
        alone = (fields.get(name, b"") for name in ("x-spam-score", "x-rspamd-score"))
        scores += map(_SCORE_ALONE.match, alone)
    return Opinion(topmost, next((float(score[1]) for score in scores if score), None))
