"""The console's pages, with a million rows of history."""

import random
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from benchmarks.command import Bench
from benchmarks.corpus import read_index
from benchmarks.tables import Target, at_most, print_heading, print_table
from filterd.classifier import Classifier
from filterd.config import Config
from filterd.decision import Decision
from filterd.runtime.outcome import Outcome, history_row
from filterd.state.history import History
from filterd.state.history.rows import Row
from filterd.submission import Origin, Submission
from filterd.times import local_time
from tests.console.support import Filter
from tests.support.postgresql import Postgresql

_ROWS, _DISTINCT, _USERS, _DAYS, _AT_ONCE, _TRIES = 1_000_000, 10_000, 500, 29, 2000, 3


def pages_when_large(bench: Bench) -> list[Target]:
    items = read_index(bench.corpus, "mail", "train")
    items = random.Random(0).sample(items, bench.scaled(_DISTINCT, 100))
    verdicts = Classifier(Config(state_dir=bench.work / "none")).classify(
        [item.path.read_bytes() for item in items]
    )
    decisions, total = [Decision("deliver", 5, it) for it in verdicts], bench.scaled(_ROWS, 1000)
    times: dict[str, dict[str, float]] = {}
    with bench.scratch() as folder, Postgresql(folder) as server:
        for name, database in (("SQLite", None), ("PostgreSQL", server.new_database())):
            with bench.scratch() as site:
                times[name] = dict(_time_pages(site, database, _rows(decisions, total), total))
    print_heading(
        "The console",
        f"With {total:,} rows of history for {_USERS} users, made from {len(items):,} real "
        f"messages. Milliseconds for the whole page, the slowest of {_TRIES} requests.",
    )
    pages = times["SQLite"]
    print_table(
        ("Page", *times), ([it, *(f"{own[it]:.0f}" for own in times.values())] for it in pages)
    )
    return [
        at_most(f"{name}: the slowest page", max(own.values()), 300, "{:.0f} ms")
        for name, own in times.items()
    ]


def _rows(decisions: list[Decision], total: int) -> Iterator[Row]:
    rng, now = random.Random(0), time.time()
    for number in range(total):
        decision, user = rng.choice(decisions), int(_USERS * rng.random() ** 3)
        client, sender = f"198.51.100.{number % 250}", f"b{number}@out{number % 5000}.example"
        to = (f"user{user}@example.test",)
        submission = Submission(b"", Origin(client, "out.example", None, f"Q{number}", sender, to))
        result = "quarantined" if decision.is_spam else "delivered"
        reply = f"250 2.0.0 Ok: queued as R{number}"
        yield history_row(Outcome("proxy", submission, decision, result, {}, reply), to)._replace(
            time=now - _DAYS * 86_400 * (1 - number / total), message_id=f"<{number}.{sender}>"
        )


def _time_pages(
    folder: Path, database: str | None, rows: Iterator[Row], total: int
) -> Iterator[tuple[str, float]]:
    site = Filter(folder, 10026, database=database)
    with closing(History(site.config)) as history:
        while some := list(islice(rows, _AT_ONCE)):
            history.add(some)
    day, next_day = (local_time(time.time() - it * 86_400) for it in (20, 19))
    searches: dict[str, dict[str, object]] = {
        "the latest": {},
        "a page near the oldest": {"below": total // 100},
        "a common word": {"words": "re"},
        "common words that never meet": {"words": "patch", "test": "TEXT_SPAM", "verdict": "ham"},
        "common filters that never meet": {"verdict": "spam", "outcome": "delivered"},
        "eight words": {"words": "re patch the for to of and in"},
        "a word that is nowhere": {"words": "zzqx"},
        "an old Message-ID": {"words": "<7.b7@out7.example>"},
        "a sender's domain": {"sender": "out7.example"},
        "the site's own domain": {"recipient": "example.test"},
        "one day": {"since": day, "before": next_day},
        "a word on one day": {"words": "patch", "since": day, "before": next_day},
    }
    with site:
        site.set_password()
        postmaster, user = site.postmaster(), site.user("user0@example.test")
        requests = [
            ("Overview, 30 days", postmaster, "/", {"days": 30}),
            ("One message", postmaster, f"/history/{total // 2}", {}),
            *((f"Search: {name}", postmaster, "/history", it) for name, it in searches.items()),
            ("The busiest user's own", user, "/history", {}),
            ("Theirs, with no match", user, "/history", searches["common filters that never meet"]),
        ]
        for name, visitor, path, query in requests:
            seconds = []
            for _ in range(_TRIES):
                started = time.perf_counter()
                if (status := visitor.get(path, **query).status) != 200:
                    raise SystemExit(f"{name}: the console answered {status}")
                seconds.append(time.perf_counter() - started)
            yield name, 1000 * max(seconds)
