"""The other commands that users call, each on a small and on a large input."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.command import Bench
from benchmarks.corpus import ham_and_spam, link_messages, read_index
from benchmarks.letters import ordinary_note
from benchmarks.processes import Command, measured, run
from benchmarks.product import Filterd
from benchmarks.speed.inputs import preload
from benchmarks.speed.kinds import attachments
from benchmarks.tables import Target, print_heading, print_table

_FEW, _MANY = 20, 5000
_ATTACHED_BYTES = 7_400_000  # which is 10 MB in base64


def small_and_large(bench: Bench) -> list[Target]:
    sizes = (
        (bytes(ordinary_note(0)), _FEW),
        (next(attachments(bench.corpus, _ATTACHED_BYTES)), bench.scaled(_MANY, least=_FEW)),
    )
    rows: dict[str, list[str]] = {}
    for raw, total in sizes:
        with bench.scratch() as folder:
            for name, given, command in _commands(bench, folder, raw, total):
                with measured() as usage:
                    run(command)
                cells = given, f"{usage.seconds:.2f}", f"{usage.megabytes:.0f}"
                rows.setdefault(name, [f"`{name}`"]).extend(cells)
    print_heading("The other commands", "One run of each, start-up included.")
    figures = ("Seconds", "Memory MB")
    print_table(("Command", "Small", *figures, "Large", *figures), rows.values())
    return []


def _commands(
    bench: Bench, folder: Path, raw: bytes, total: int
) -> Iterator[tuple[str, str, Command]]:
    """Each with its name and what it is given. One must have run before the next is asked for."""
    filterd, items = Filterd.by_default(folder), read_index(bench.corpus, "mail", "train")
    ham, spam = ham_and_spam(random.Random(0).sample(items, total))
    good, bad, file, archive = (folder / it for it in ("ham", "spam", "one.eml", "backup.tar"))
    preload(link_messages(good, ham) + link_messages(bad, spam))
    file.write_bytes(raw)
    yield "explain", f"{len(raw) / 1000:,.1f} kB", filterd.command("explain", file)
    mail, lessons = f"{total:,} messages", f"{total:,} lessons"
    yield "evaluate", mail, filterd.command("evaluate", "--ham", good, "--spam", bad)
    for option, name in (("--report", "report.html"), ("--tagged-out", "tagged.mbox")):
        yield f"scan {option}", mail, filterd.command("scan", good, bad, option, folder / name)
    filterd.train(ham, spam)
    yield "backup", lessons, filterd.command("backup", archive)
    (empty := folder / "empty").mkdir()
    yield "restore", lessons, Filterd.by_default(empty).command("restore", archive)
