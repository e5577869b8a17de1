"""One message from start to end, as when a delivery agent runs the filter for each."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from benchmarks.letters import ordinary_note
from benchmarks.processes import measured
from benchmarks.product import Filterd
from benchmarks.speed.kinds import illustrated_html
from benchmarks.speed.timing import HEADINGS, RATIO, Race, Timing, time_bogofilter, time_scan
from benchmarks.tables import Target, at_most, print_heading, print_table

_STARTS = 7


def one_message(bench: Race) -> list[Target]:
    messages = {"plain note": bytes(ordinary_note(0)), "HTML": illustrated_html(bench.corpus)}
    rows, targets = [], []
    for name, raw in messages.items():
        with bench.scratch() as folder, bench.scratch() as other:
            (file := folder / "message.eml").write_bytes(raw)
            ways = {"filterd pipe": partial(_time_pipe, Filterd.by_default(folder), file)}
            if bench.before:
                earlier = Filterd(other, program=bench.before)  # it may not know our settings
                ways["the earlier filterd pipe"] = partial(_time_pipe, earlier, file)
            ways["filterd scan"] = partial(time_scan, bench, file, 1)
            ways["bogofilter"] = partial(time_bogofilter, bench, [file])
            timings = _medians(ways)
        label = f"{name}, {len(raw) / 1000:,.1f} kB"
        rows += [[label, way, *timing.cells()] for way, timing in timings.items()]
        seconds = {way: timing.usage.seconds for way, timing in timings.items()}
        targets.append(at_most(f"{name}: one scan", seconds["filterd scan"], 1, "{:.2f} s"))
        if bench.before:
            ratio = seconds["filterd pipe"] / seconds["the earlier filterd pipe"]
            targets.append(at_most(f"{name}: pipe's time to the earlier one's", ratio, 0.5, RATIO))
    print_heading(
        "One message, from start to end",
        f"The median of {_STARTS} runs, with DNS off. The HTML comes with a photograph.",
    )
    print_table(("Message", "Program", *HEADINGS), rows)
    return targets


def _medians(ways: Mapping[str, Callable[[], Timing]]) -> dict[str, Timing]:
    """They take turns, so that a busy moment does not fall on one of them."""
    rounds = [{name: way() for name, way in ways.items()} for _ in range(_STARTS)]
    return {
        name: sorted((it[name] for it in rounds), key=lambda it: it.rate)[_STARTS // 2]
        for name in ways
    }


def _time_pipe(filterd: Filterd, file: Path) -> Timing:
    with file.open("rb") as message, measured() as usage:
        done = subprocess.run(filterd.command("pipe"), stdin=message, capture_output=True)
    if done.returncode or b"X-Spam-Status:" not in done.stdout or b"UNSCANNED" in done.stdout:
        sys.exit(f"{filterd.program} pipe gave no verdict:\n{done.stderr.decode()[-2000:]}")
    return Timing("filterd", 1, usage)
