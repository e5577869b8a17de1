"""Made-up verdicts, and the reports that hold them."""

import io
import json
import random
import re
from datetime import date, timedelta

from filterd.checks.facts import FACTS
from filterd.verdict import Reason, Verdict
from filterd.web.report import Report

REQUIRED = 5.0


def entry(points, subject="Hello", sender="ann@example.org", day=None, theirs=None, facts=()):
    """A header block and its verdict."""
    head = f"From: {sender}\n"
    if day:
        head += f"Date: {day:%a, %d %b %Y} 10:00:00 +0000\n"
    if theirs is not None:
        head += f"X-Spam-Status: {'Yes' if theirs >= 5 else 'No'}, score={theirs:.1f}\n"
    reasons = [Reason(name, FACTS[name].expected, FACTS[name].description) for name in facts]
    wording = points - sum(reason.points for reason in reasons)
    reasons.insert(0, Reason("TEXT_SPAM", wording, "the wording reads like spam"))
    verdict = Verdict(points, reasons, REQUIRED, 0, 0.5, [], "<1@x>", sender, subject)
    return head.encode(errors="replace"), verdict


def archive(size):
    """Two years of mail, half of it spam from addresses that are mostly used once."""
    rng = random.Random(0)
    words = "offer meeting prize invoice urgent draft account parcel minutes winner".split()
    for number in range(size):
        is_spam = number % 2
        points = rng.gauss(12, 3.5) if is_spam else rng.gauss(-4, 3)
        who = number if is_spam and rng.random() < 0.9 else int(rng.paretovariate(0.6))
        yield entry(
            points,
            " ".join(rng.choices(words, k=6)) + f" #{number}",
            f"Sender {who} <user{who}@{'offers' if is_spam else 'mail'}.example.net>",
            date(2022, 1, 1) + timedelta(rng.triangular(0, 730)),
            points + rng.gauss(0, 3) if rng.random() < 0.8 else None,
            rng.sample(list(FACTS), rng.randrange(4)),
        )


def page_of(entries, source="inbox.mbox", failures=(), **options):
    report, file = Report(REQUIRED, **options), io.BytesIO()
    for position, (head, verdict) in enumerate(entries):
        report.add(source, position, head, verdict)
    for error in failures:
        report.coverage.add_failure(error)
    report.write(file)
    return file.getvalue()


def data_in(page):
    return json.loads(re.search(rb'id="data">([^<]*)</script>', page)[1])
