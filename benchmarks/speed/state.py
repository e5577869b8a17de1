"""State that has grown large: many lessons, a full quarantine, and many users."""

import random
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median

import yaml

from benchmarks.command import Bench
from benchmarks.corpus import Item, ham_and_spam, read_index, write_messages
from benchmarks.processes import measured, run
from benchmarks.product import Filterd
from benchmarks.spamd import Spamd, running_spamd
from benchmarks.tables import Target, at_most, print_heading, print_table
from filterd.classifier import Classifier
from filterd.config import Config
from filterd.schema import build
from filterd.state.quarantine import Quarantine
from filterd.submission import Envelope, Submission
from tests.support.postgresql import Postgresql

_LESSONS, _MORE_LESSONS, _QUARANTINED, _USERS, _LESSONS_OF_A_USER = 50_000, 200, 100_000, 5000, 2

Figure = tuple[str, float, float | None]  # what, how much, and its target


def when_large(bench: Bench) -> list[Target]:
    items = read_index(bench.corpus, "mail", "train")
    random.Random(0).shuffle(items)
    figures: dict[str, list[Figure]] = {"SQLite": [], "PostgreSQL": []}
    with bench.scratch() as folder, Postgresql(folder) as server:
        for name, own in figures.items():
            for measure in (_one_more_lesson, _listing, _many_users):
                with bench.scratch() as site:
                    database = server.new_database() if name == "PostgreSQL" else None
                    (site / "config.yaml").write_text(yaml.safe_dump({"database": database}))
                    own += measure(bench, site, database, items)
    print_heading("Large state")
    rows = zip(*figures.values(), strict=True)
    print_table(
        ("Measure", *figures), ((row[0][0], *(f"{it[1]:,.0f}" for it in row)) for row in rows)
    )
    return [
        at_most(f"{name}: {what}", value, bound, "{:,.0f}")
        for name, own in figures.items()
        for what, value, bound in own
        if bound
    ]


def _one_more_lesson(
    bench: Bench, site: Path, database: str | None, items: list[Item]
) -> Iterator[Figure]:
    total, more, filterd = bench.scaled(_LESSONS, 20), bench.scaled(_MORE_LESSONS, 5), Filterd(site)
    later, items = items[:more], items[more:]
    learned = items[:total]
    for lap, item in enumerate(items[: total - len(learned)]):  # the corpus has too few
        raw = b"Message-ID: <%d@again.example>\n%b" % (lap, item.path.read_bytes())
        learned.append(item._replace(path=write_messages(site / f"again/{lap}", [raw])[0]))
    with filterd.learn_command(*ham_and_spam(learned)) as command:
        run([*command, "--config", site / "config.yaml"])
    times = []
    with running_spamd(filterd, database=database) as spamd:
        for number, item in enumerate(later):
            raw, started = item.path.read_bytes(), time.perf_counter()
            spamd.learn(raw, item.is_spam != (number % 4 == 0))  # a surprise takes the most work
            times.append(1000 * (time.perf_counter() - started))
    yield f"One more lesson at {total:,}, median ms", median(times), 50
    yield f"The same, 95th percentile of {more}", sorted(times)[int(0.95 * more)], None


def _listing(bench: Bench, site: Path, database: str | None, items: list[Item]) -> Iterator[Figure]:
    config = replace(build(Config, {"database": database}), state_dir=site / "state")
    total, raw = bench.scaled(_QUARANTINED), items[0].path.read_bytes()[:2000]
    (verdict,) = Classifier(config).classify([raw])
    with closing(Quarantine(config)) as quarantine:
        for number in range(total):
            envelope = Envelope("<a@example.org>", (f"<user{number % 500}@example.test>",))
            quarantine.add(Submission(raw), envelope, verdict)
    pages = {
        f"50 of {total:,} quarantined": ["--limit=50"],
        "The newest 50 for one user": [
            "--limit=50",
            "--newest-first",
            "--recipient=user7@example.test",
        ],
        "All of them": [],
    }
    for what, options in pages.items():
        started = time.perf_counter()
        run(Filterd(site).command("quarantine", "list", *options, "--config", site / "config.yaml"))
        yield (
            f"{what}, ms to list",
            1000 * (time.perf_counter() - started),
            1000 if options else None,
        )


def _many_users(
    bench: Bench, site: Path, database: str | None, items: list[Item]
) -> Iterator[Figure]:
    users, rng = [f"user{n}@example.test" for n in range(bench.scaled(_USERS))], random.Random(0)

    def megabytes(spamd: Spamd) -> float:
        with measured(spamd.process) as usage:
            for user, item in zip(users, items, strict=False):
                spamd.is_spam(item.path.read_bytes(), f"User: {user}")
        return usage.megabytes

    with running_spamd(Filterd(site), database=database) as spamd:
        before = megabytes(spamd)
        for user in users:
            for item in rng.sample(items, _LESSONS_OF_A_USER):
                spamd.learn(item.path.read_bytes(), item.is_spam, f"User: {user}")
        after = megabytes(spamd)
    what = f"{len(users):,} users with {_LESSONS_OF_A_USER} lessons each, MB added to a daemon"
    yield what, after - before, 100
