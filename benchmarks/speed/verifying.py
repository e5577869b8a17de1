"""What verifying senders costs the proxy, with a resolver that is quick, slow or dead."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.command import Bench
from benchmarks.processes import measured
from benchmarks.speed import senders, smtp_load
from benchmarks.speed.inputs import varied_files
from benchmarks.speed.resolver import ADDRESS, resolver
from benchmarks.speed.servers import PORT, filterd_with_sink, require_all_scanned
from benchmarks.speed.timing import HEADINGS, RATIO, Timing
from benchmarks.tables import Target, at_least, print_heading, print_table
from tests.support.processes import page

_CONNECTIONS, _METRICS_PORT = 200, 10080
_NEW_SHARES = {"half new": 0.5, "all new": 1}
_OFF, _QUICK, _LATE, _DEAD = "DNS off", "at once", "100 ms late", "never"
_DELAYS = {_OFF: None, _QUICK: 0, _LATE: 0.1, _DEAD: None}
_QUESTIONS = re.compile(r'filterd_dns_queries_total\{result="(\w+)"\} (\S+)')


class _Run(NamedTuple):
    timing: Timing
    loop_seconds: float  # the CPU time of the process that has the event loop
    questions: dict[str, float]  # by how they ended

    def cells(self) -> list[str]:
        messages, asked = self.timing.messages, sum(self.questions.values())
        return [
            *self.timing.cells(),
            f"{1000 * self.loop_seconds / messages:.2f}",
            f"{asked / messages:.1f}",
            f"{self.questions.get('cached', 0) / asked:.0%}" if asked else "",
        ]


def with_each_resolver(bench: Bench) -> list[Target]:
    files = varied_files(bench)
    rows, targets = [], []
    for mix, new_share in _NEW_SHARES.items():
        mail, zone = senders.signed_mail(files, new_share)
        messages, runs = [it.by_smtp() for it in mail], {}
        for answers, delay in _DELAYS.items():
            with resolver(zone, delay):
                runs[answers] = _time_proxy(bench, messages, asks_dns=answers != _OFF)
        rows += [[mix, answers, *run.cells()] for answers, run in runs.items()]
        for answers, base, bound in (
            (_LATE, _OFF, 2 / 3),
            (_LATE, _QUICK, 2 / 3),
            (_DEAD, _OFF, 0.8),
        ):
            ratio = runs[answers].timing.rate / runs[base].timing.rate
            targets.append(at_least(f'{mix}: rate of "{answers}" to "{base}"', ratio, bound, RATIO))
    print_heading(
        "The proxy while it verifies senders",
        f"Real messages of 8 to 12 kB over {_CONNECTIONS} reused connections, all scored and "
        f"relayed. {senders.SIGNED_SHARE:.0%} are signed with RSA-2048. A new sender has a domain, "
        f"key and client that are never seen again, and the rest are {senders.REGULARS} regulars. "
        f"Each SPF record includes that of one of {senders.PROVIDERS} providers. Every run starts "
        "with an empty cache, and includes the seconds that it takes to notice a dead resolver.",
    )
    headings = ("Senders", "Answers", *HEADINGS, "Event loop ms each", "Questions each", "Cached")
    print_table(headings, rows)
    return targets


def _time_proxy(bench: Bench, messages: Sequence[smtp_load.Wired], asks_dns: bool) -> _Run:
    dns = {"enabled": asks_dns, "nameservers": [ADDRESS]}
    with filterd_with_sink(
        bench, dns=dns, metrics={"listen": f"127.0.0.1:{_METRICS_PORT}"}
    ) as proxy:
        before = sum(proxy.process.cpu_times()[:2])
        with measured(proxy.process) as usage:
            sent = smtp_load.flood(PORT, messages, _CONNECTIONS)
        loop_seconds = sum(proxy.process.cpu_times()[:2]) - before
        require_all_scanned(proxy, sent)
        counts = _QUESTIONS.findall(page(_METRICS_PORT, "/metrics")[1])
    return _Run(Timing(proxy.name, sent, usage), loop_seconds, {k: float(n) for k, n in counts})
