"""The proxies that are timed, and the sink that they relay to."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

from benchmarks.command import Bench
from benchmarks.offline import require_offline
from benchmarks.processes import CORES, daemon, is_listening, run
from benchmarks.product import Filterd

# These are free, because the benchmark has its network namespace to itself.
PROXY_PORT, SINK_PORT = 10025, 10026
PROXY, _SINK = f"127.0.0.1:{PROXY_PORT}", f"127.0.0.1:{SINK_PORT}"


class Proxy(NamedTuple):
    name: str
    process: psutil.Process
    log: Path


@contextmanager
def filterd_proxy(bench: Bench, **settings: object) -> Iterator[Proxy]:
    """It asks no DNS, unless `settings` has that section."""
    with _with_sink(bench) as folder:
        log, config = folder / "filterd.log", folder / "filterd.yaml"
        config.write_text(yaml.safe_dump({"dns": {"enabled": False}, "ocr": False} | settings))
        options = ("--listen", PROXY, "--relay", _SINK, "--device", "cpu", "--config", config)
        command = Filterd(folder).command("proxy", *options)
        with daemon(command, log, lambda: b"filterd: ready" in log.read_bytes()) as process:
            yield Proxy("filterd", process, log)


def require_all_scanned(proxy: Proxy, sent: int) -> None:
    """An overloaded proxy may pass mail on unscanned, which would be fast and worthless."""
    scanned = len(re.findall(rb"proxy verdict=(?:ham|spam) ", proxy.log.read_bytes()))
    if scanned != sent:
        sys.exit(f"the proxy logged a verdict for {scanned:,} of {sent:,} messages")


@contextmanager
def spampd(bench: Bench) -> Iterator[Proxy]:
    """With local rules only, no Bayes and no recycling of children, which is its fastest."""
    version = re.findall(r"\d+\.\d+", run(["spampd", "--version"]))[0]
    with _with_sink(bench) as folder:
        log, settings = folder / "spampd.log", folder / "spampd.cf"
        settings.write_text("use_bayes 0\n")
        command = [
            *("spampd", f"--host={PROXY}", f"--relayhost={_SINK}", "--nodetach", "--tagall"),
            *("--local-only", f"--children={CORES}", "--maxrequests=1000000"),
            *("--user=65534", "--group=65534", f"--pid={folder}/spampd.pid"),
            "--logsock=inet",  # or it will not start on a machine without /dev/log
            f"--saconfig={settings}",  # and no --homedir, which trips spampd's own taint check
        ]
        with daemon(command, log, lambda: is_listening(PROXY_PORT)) as process:
            yield Proxy(f"spampd {version}", process, log)


@contextmanager
def _with_sink(bench: Bench) -> Iterator[Path]:
    require_offline()
    with (
        bench.scratch() as folder,
        daemon(["smtp-sink", _SINK, "1024"], folder / "sink.log", lambda: is_listening(SINK_PORT)),
    ):
        yield folder
