"""`filterd proxy` in front of smtp-sink: its rate, and the delay that it adds."""

import subprocess
from pathlib import Path

import numpy as np
import uvloop

from benchmarks.processes import measured
from benchmarks.product import Server
from benchmarks.speed import smtp_load
from benchmarks.speed.inputs import varied_files
from benchmarks.speed.load import CONNECTIONS, LOAD_SECONDS
from benchmarks.speed.servers import (
    ADDRESS,
    PORT,
    SINK_PORT,
    filterd_with_sink,
    require_all_scanned,
    spampd,
)
from benchmarks.speed.timing import RATIO, Race, Timing, print_comparison
from benchmarks.tables import Target, at_least, at_most, print_heading, print_table
from filterd.mail.message import read_message

_LETTERS, _COPIES, _SPAMPD_COPIES = 5, 1000, 20
_TRICKLED, _PAUSE_SECONDS = 500, 0.01
_PERCENTILES = (50, 90, 99)


def beside_spampd(bench: Race) -> list[Target]:
    # smtp-source repeats one message, and the picture cache must not gain from that.
    candidates = varied_files(bench)[: 20 * _LETTERS]
    files = [f for f in candidates if not read_message(f.read_bytes()).pictures][:_LETTERS]
    with filterd_with_sink(bench) as proxy:
        ours = _time_smtp_source(proxy, files, bench.scaled(_COPIES))
        require_all_scanned(proxy, ours.messages + CONNECTIONS)
    with spampd(bench) as proxy:
        theirs = _time_smtp_source(proxy, files, bench.scaled(_SPAMPD_COPIES))
    print_heading(
        "The proxy between smtp-source and smtp-sink",
        f"Copies of {len(files)} real messages of 10 kB without pictures, each on a new "
        f"connection, {CONNECTIONS} at a time.",
    )
    print_comparison(ours, theirs)
    return [at_least("proxy: rate to spampd's", ours.rate / theirs.rate, 50, RATIO)]


def _time_smtp_source(proxy: Server, files: list[Path], copies: int) -> Timing:
    def send(file: Path, total: int) -> None:
        envelope = ("-M", "client.example.com", "-f", "alex@example.com", "-t", "sam@example.org")
        load = ("-s", str(min(CONNECTIONS, total)), "-m", str(total), "-F", str(file))
        command = ["smtp-source", *envelope, *load, ADDRESS]
        subprocess.run(command, check=True, timeout=LOAD_SECONDS)

    send(files[0], CONNECTIONS)  # to warm it up
    with measured(proxy.process) as usage:
        for file in files:
            send(file, copies)
    return Timing(proxy.name, copies * len(files), usage)


def added_latency(bench: Race) -> list[Target]:
    files = varied_files(bench)[: bench.scaled(_TRICKLED, least=20)]
    messages = [smtp_load.on_the_wire(file.read_bytes()) for file in files]
    with filterd_with_sink(bench) as proxy:
        seconds = uvloop.run(smtp_load.trickle((SINK_PORT, PORT), messages, _PAUSE_SECONDS))
        require_all_scanned(proxy, len(seconds[1]))
    direct, proxied = (1000 * np.percentile(own, _PERCENTILES) for own in seconds)
    rows = {"straight to the sink": direct, "through filterd": proxied, "added": proxied - direct}
    print_heading(
        "The proxy under light load",
        f"Milliseconds from connecting until the message is accepted, for {len(seconds[1])} real "
        "messages of 8 to 12 kB, one at a time.",
    )
    print_table(
        ("Way", *(f"{percentile}th percentile" for percentile in _PERCENTILES)),
        ([name, *(f"{value:.2f}" for value in values)] for name, values in rows.items()),
    )
    return [at_most("proxy: added at the 99th percentile", rows["added"][-1], 10, "{:.1f} ms")]
