"""`filterd imap` and a scan over IMAP, against Dovecot on loopback. It needs root."""

import shutil
import subprocess
import tempfile
import time
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks.command import Bench, argument_parser, prepare, run_sections
from benchmarks.processes import measured
from benchmarks.product import Filterd
from benchmarks.speed.inputs import corpus_files
from benchmarks.tables import Target, at_most, print_heading, print_table
from tests.imap.support import JUNK, SPECIAL_USE, Mailbox, Tap
from tests.support.lab import Dovecot
from tests.support.mail import spam

_SIZES, _ONE_UNREAD_IN, _SPAMS = (10_000, 100_000), 100, 50
_HEADINGS = (
    *("Messages", "First start, s", "MB fetched", "Memory, MB"),
    *("`--existing`, a second", "Its memory, MB", "Spam to Junk, ms", "Scanned a second"),
)


def on_large_inboxes(bench: Bench) -> list[Target]:
    figures = []
    for total in map(bench.scaled, _SIZES):
        with tempfile.TemporaryDirectory(prefix="filterd-") as name:
            (folder := Path(name)).chmod(0o755)  # for Dovecot's users
            with Dovecot(folder, SPECIAL_USE) as dovecot, Tap(dovecot.imap_port) as tap:
                figures.append(_measure(bench, folder, dovecot, tap, total))
    print_heading(
        "IMAP",
        f"An inbox of the corpus's mail, one in {_ONE_UNREAD_IN} unread. Then {_SPAMS} spams, one "
        "at a time, from APPEND until each is in Junk: the median and the slowest. Dovecot shares "
        "the cores.",
    )
    print_table(_HEADINGS, (cells for cells, *_ in figures))
    (_, small, _), (_, large, slowest) = figures
    return [
        at_most("imap: the slowest spam into Junk", slowest, 1000, "{:.0f} ms"),
        at_most("imap: memory, on ten times the mail", large / small, 1.1, "{:.2f}×"),
    ]


def _measure(
    bench: Bench, folder: Path, dovecot: Dovecot, tap: Tap, total: int
) -> tuple[list[str], float, float]:
    box = Mailbox(dovecot, folder, tap.port)
    box.settings = {"ocr": False}
    box.client.select_folder("INBOX")
    inbox = dovecot.maildir(box.user.partition("@")[0]) / "cur"
    for number, source in zip(range(total), cycle(corpus_files(bench))):
        flags = "S" if number % _ONE_UNREAD_IN else ""
        raw = b"X-Copy: %d\n%b" % (number, source.read_bytes())
        (path := inbox / f"{number}.a.b,S={len(raw)}:2,{flags}").write_bytes(raw)
        shutil.chown(path, "nobody")
    box.client.select_folder("INBOX")  # so that Dovecot's own indexing is not timed
    box.client.select_folder(JUNK)
    with measured() as first:
        box.once()
    fetched = tap.bytes_down / 1e6
    with measured() as whole:
        box.once("--existing")
    delays = []
    with box.daemon(poll_seconds=15):
        for number in range(_SPAMS):
            before, started = _count(box), time.perf_counter()
            box.client.append("INBOX", spam(number))
            while _count(box) == before:
                time.sleep(0.005)
            delays.append(1000 * (time.perf_counter() - started))
    url = f"imap://{box.user}@127.0.0.1:{dovecot.imap_port}"
    command = Filterd.by_default(folder).command("scan", url, "--format=jsonl")
    with measured() as scan:
        rows = subprocess.run(command, input=b"test", capture_output=True, check=True).stdout
    cells = [
        f"{total:,}",
        f"{first.seconds:.1f}",
        f"{fetched:.1f}",
        f"{first.megabytes:.0f}",
        f"{total / whole.seconds:,.0f}",
        f"{whole.megabytes:.0f}",
        f"{median(delays):.0f}, {max(delays):.0f}",
        f"{len(rows.splitlines()) / scan.seconds:,.0f}",
    ]
    return cells, whole.megabytes, max(delays)


def _count(box: Mailbox) -> int:
    return int(box.client.select_folder(JUNK, readonly=True)[b"EXISTS"])


if __name__ == "__main__":
    given = prepare(argument_parser(__doc__, ["imap"]), keeps_root=True)
    run_sections({"imap": lambda: on_large_inboxes(Bench(given.corpus, given.work, given.scale))})
