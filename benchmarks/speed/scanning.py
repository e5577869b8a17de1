"""`filterd scan` on mixed mail, on each way of storing it, on each kind, and on ever more."""

import sys
from functools import cache, partial
from pathlib import Path
from statistics import median

from benchmarks.speed import inputs
from benchmarks.speed.kinds import KINDS, SMALL_PICTURE, Kind
from benchmarks.speed.timing import (
    COMPARISON_HEADINGS,
    FLAT,
    HEADINGS,
    RATIO,
    Race,
    Timing,
    comparison_rows,
    print_comparison,
    time_bogofilter,
    time_scan,
)
from benchmarks.tables import Target, at_least, at_most, print_heading, print_table
from filterd.scoring.ocr import Engine, OcrUnavailableError

_MIXED, _RSPAMD_SAMPLE, _STORED = 50_000, 4000, 10_000
_STEPS = (10_000, 50_000, 100_000, 500_000)
_OCR_PICTURES = 500


def whole_corpus(bench: Race) -> list[Target]:
    print_heading("The whole corpus as one mbox")
    total = bench.scaled(len(inputs.corpus_files(bench)))
    ours, bogofilter, _ = _beside_peers(bench, total)
    return [at_least("whole corpus: rate to bogofilter's", ours / bogofilter, 1, RATIO)]


def mixed_mail(bench: Race) -> list[Target]:
    print_heading("Mixed mail", "The corpus, and then again with every picture made new.")
    total = bench.scaled(_MIXED)
    thorough = time_scan(bench, inputs.mixed_mbox(bench, total), total, "--thorough")
    ours, bogofilter, rspamd = _beside_peers(bench, total, thorough)
    return [
        at_least("mixed mail: rate to bogofilter's", ours / bogofilter, 2, RATIO),
        at_least("mixed mail: rate to rspamd's", ours / rspamd, 12, RATIO),
    ]


def _beside_peers(bench: Race, total: int, *others: Timing) -> list[float]:
    files = inputs.files_in(inputs.mixed_folder(bench, max(total, bench.scaled(_MIXED))))[:total]
    timings = [_time_mbox(bench, total), time_bogofilter(bench, files)]
    with bench.rspamd() as rspamd:
        timings.append(rspamd.time(files[: bench.scaled(_RSPAMD_SAMPLE)]))
    print_comparison(timings[0], *others, *timings[1:])
    return [timing.rate for timing in timings]


@cache  # several sections show the same scan
def _time_mbox(bench: Race, total: int) -> Timing:
    return time_scan(bench, inputs.mixed_mbox(bench, total), total)


def stores(bench: Race) -> list[Target]:
    total = bench.scaled(_STORED)
    timings = {
        "mbox": _time_mbox(bench, total),
        "maildir": time_scan(bench, inputs.mixed_maildir(bench, total), total),
        "loose files": time_scan(bench, inputs.mixed_folder(bench, total), total),
    }
    bogofilter = time_bogofilter(bench, inputs.files_in(inputs.mixed_folder(bench, total)))
    print_heading("The same mail, stored in each way")
    print_table(
        ("Store", *HEADINGS, "Rate to bogofilter's on files"),
        ([name, *t.cells(), RATIO.format(t.rate / bogofilter.rate)] for name, t in timings.items()),
    )
    return []


def kinds_of_mail(bench: Race) -> list[Target]:
    rows, targets = [], []
    with bench.rspamd() as rspamd:
        for kind in KINDS:
            folder = _folder_of(bench, kind)
            sample = inputs.files_in(folder)[: bench.scaled(kind.peer_total)]
            ours = time_scan(bench, folder, bench.scaled(kind.total))
            bogofilters, rspamds = time_bogofilter(bench, sample), rspamd.time(sample)
            kilobytes = median(file.stat().st_size for file in sample) / 1000
            label = f"{kind.name}, {kilobytes:,.1f} kB"
            rows += [[label, *row] for row in comparison_rows(ours, bogofilters, rspamds)]
            ratio = ours.rate / rspamds.rate
            targets.append(at_least(f"{kind.name}: rate to rspamd's", ratio, 1, RATIO))
    print_heading("Each kind of mail", "Loose files, all different. Only filterd looks at pixels.")
    print_table(("Kind", *COMPARISON_HEADINGS), rows)
    return targets


def _folder_of(bench: Race, kind: Kind) -> Path:
    name, messages = (
        f"{kind.make.__name__}-{kind.size}",
        partial(kind.make, bench.corpus, kind.size),
    )
    return inputs.folder_of(bench, name, bench.scaled(kind.total), messages)


def cost_of_ocr(bench: Race) -> list[Target]:
    # Without OCR, `ocr: true` would be quietly ignored and seem to cost nothing.
    try:
        Engine()
    except OcrUnavailableError as error:
        sys.exit(f"OCR cannot be timed: {error}")
    pictures, stored, rows = SMALL_PICTURE._replace(total=_OCR_PICTURES), bench.scaled(_STORED), []
    for name, path, total in (
        ("mixed mail", inputs.mixed_mbox(bench, stored), stored),
        (pictures.name, _folder_of(bench, pictures), bench.scaled(pictures.total)),
    ):
        off, on = (time_scan(bench, path, total, ocr=ocr) for ocr in (False, True))
        rows += [[name, "off", *off.cells(), ""]]
        rows += [[name, "on", *on.cells(), RATIO.format(off.rate / on.rate)]]
    print_heading("What OCR costs", "It is an extra, and is off in every other section.")
    print_table(("Mail", "OCR", *HEADINGS, "Time to that without"), rows)
    return []


def scaling(bench: Race) -> list[Target]:
    timings = [_time_mbox(bench, bench.scaled(total)) for total in _STEPS]
    print_heading("Ever larger mbox files")
    print_table(HEADINGS, (timing.cells() for timing in timings))
    targets = []
    for few, many in (timings[0::2], timings[1::2]):
        span = f"from {few.messages:,} to {many.messages:,} messages"
        memory_growth = many.usage.megabytes / few.usage.megabytes
        targets += [
            at_most(f"time for each message, {span}", few.rate / many.rate, FLAT, RATIO),
            at_most(f"memory, {span}", memory_growth, FLAT, RATIO),
        ]
    return targets
