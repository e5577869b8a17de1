"""The servers that are timed, and the sink that they relay to."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from benchmarks.command import Bench
from benchmarks.offline import require_offline
from benchmarks.processes import CORES, daemon, is_listening, run
from benchmarks.product import Filterd, Server

# These are free, because the benchmark has its network namespace to itself.
PORT, SINK_PORT = 10025, 10026
ADDRESS, _SINK = f"127.0.0.1:{PORT}", f"127.0.0.1:{SINK_PORT}"


def filterd_server(folder: Path, name: str, **settings: object) -> AbstractContextManager[Server]:
    relay = ("--relay", _SINK) if name in ("proxy", "lmtp") else ()
    settings = {"ocr": False, "device": "cpu"} | settings
    return Filterd(folder).serving(name, "--listen", ADDRESS, *relay, **settings)


@contextmanager
def filterd_with_sink(bench: Bench, name: str = "proxy", **settings: object) -> Iterator[Server]:
    with (
        _with_sink(bench, *["-L"] * (name == "lmtp")) as folder,
        filterd_server(folder, name, **settings) as server,
    ):
        yield server


def require_all_scanned(server: Server, sent: int) -> None:
    """An overloaded server may pass mail on unscanned, which would be fast and worthless."""

    def scanned() -> int:
        return len(re.findall(rb" verdict=(?:ham|spam) outcome=", server.log.read_bytes()))

    if scanned() != sent:
        time.sleep(1)  # its log may lag behind its replies
    if (found := scanned()) != sent:
        sys.exit(f"filterd logged a verdict for {found:,} of {sent:,} messages")


@contextmanager
def spampd(bench: Bench) -> Iterator[Server]:
    """With local rules only, no Bayes and no recycling of children, which is its fastest."""
    version = re.findall(r"\d+\.\d+", run(["spampd", "--version"]))[0]
    with _with_sink(bench) as folder:
        log, settings = folder / "spampd.log", folder / "spampd.cf"
        settings.write_text("use_bayes 0\n")
        command = [
            *("spampd", f"--host={ADDRESS}", f"--relayhost={_SINK}", "--nodetach", "--tagall"),
            *("--local-only", f"--children={CORES}", "--maxrequests=1000000"),
            *("--user=65534", "--group=65534", f"--pid={folder}/spampd.pid"),
            "--logsock=inet",  # or it will not start on a machine without /dev/log
            f"--saconfig={settings}",  # and no --homedir, which trips spampd's own taint check
        ]
        with daemon(command, log, lambda: is_listening(PORT)) as process:
            yield Server(f"spampd {version}", process, log)


@contextmanager
def _with_sink(bench: Bench, *flags: str) -> Iterator[Path]:
    require_offline()
    command = ["smtp-sink", *flags, _SINK, "1024"]
    with (
        bench.scratch() as folder,
        daemon(command, folder / "sink.log", lambda: is_listening(SINK_PORT)),
    ):
        yield folder
