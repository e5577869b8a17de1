"""A million messages through the proxy while things break: none lost, and memory flat."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from itertools import cycle, product
from pathlib import Path
from statistics import median

import psutil
import uvloop

from benchmarks.command import Bench
from benchmarks.processes import megabytes_of, note
from benchmarks.speed import smtp_load
from benchmarks.speed.inputs import corpus_files
from benchmarks.speed.servers import PORT, filterd_server
from benchmarks.speed.sink import FAULTS, STEPS, Sink
from benchmarks.speed.soak_mail import HELD_DOMAIN, HELD_ONE_IN, SoakMail
from benchmarks.speed.timing import FLAT, RATIO
from benchmarks.tables import Target, at_least, at_most, print_heading, print_table
from tests.support.state import quarantine_in

_MESSAGES, _BY_ONE_DAEMON, _CONNECTIONS = 1_000_000, 700_000, 32
_DAEMON_KILLS, _FIRST_PART = 10, 0.2
_SAMPLES, _SAMPLES_FOR_A_KILL = 500, 5
_MESSAGES_FOR_A_FAULT = 500
_PAUSE_SECONDS, _STUCK_SECONDS = 0.02, 120
_SETTINGS = {
    "proxy": {"relay_timeout_seconds": 1},
    "rules": [
        {"name": "HELD", "when": {"recipient": HELD_DOMAIN}, "actions": {"quarantine_points": 5}}
    ],
}


def under_faults(bench: Bench) -> list[Target]:
    total = bench.scaled(_MESSAGES, least=10_000)  # enough for every fault at every step
    mail = SoakMail(corpus_files(bench), total)
    with bench.scratch() as folder:
        soak, started, cpu_before = (
            _Soak(folder, mail, total),
            time.monotonic(),
            time.process_time(),
        )
        uvloop.run(soak.run())
        seconds, cpu_seconds = time.monotonic() - started, time.process_time() - cpu_before
        with quarantine_in(folder / "state") as quarantine:
            for name in quarantine.names():
                with quarantine.open(name) as stored:
                    mail.note_quarantined(stored.raw)
    if len(soak.sink.faults) < len(FAULTS) or not mail.counts["quarantined"]:
        sys.exit(f"the soak proves too little: {soak.sink.faults}, {mail.counts}")
    tenth = _SAMPLES // 10
    tenths = [median(soak.megabytes[at : at + tenth]) for at in range(0, _SAMPLES, tenth)]
    print_heading(
        "A soak of the proxy",
        f"{total:,} distinct messages, made from {len(mail.bases):,} real ones of 1 to 4 kB, over "
        f"{_CONNECTIONS} connections. Each is sent until it is answered 250 or 5xx, and all that "
        f"arrives is compared with it byte for byte. One in {HELD_ONE_IN} is for a domain whose "
        f"spam is quarantined. The daemon is killed in the first {_FIRST_PART:.0%} only. After "
        "that the youngest worker is killed, again and again, so that a leak shows in the oldest.",
    )
    counts = {
        "Answered 250": sum(mail.accepted),
        "Found at the next hop": mail.counts["relayed"],
        "Found in the quarantine": mail.counts["quarantined"],
        "Found again, after a retry": mail.counts["repeated"],
        "Relayed unscanned": mail.counts["unscanned"],
        **soak.events,
        **{f"Faults of the next hop: {name}": count for name, count in soak.sink.faults.items()},
        "Seconds": seconds,
        "Messages/s": total / seconds,
        "CPU seconds of the client and the next hop": cpu_seconds,
    }
    print_table(("Measure", "Count"), ((name, f"{it:,.0f}") for name, it in counts.items()))
    print_table(
        ("Tenth of the last daemon's mail", *map(str, range(1, 11))),
        [("Median memory MB", *(f"{it:.0f}" for it in tenths))],
    )
    bounced = max(soak.events["Answered 5xx"] - soak.sink.faults["554 no"], 0)
    least = total * _BY_ONE_DAEMON / _MESSAGES
    return [
        at_most("soak: answered 250 and not found whole", mail.lost(), 0, "{:,}"),
        at_most("soak: arrived damaged", mail.counts["damaged"], 0, "{:,}"),
        at_most("soak: refused for good, and not by the next hop", bounced, 0, "{:,}"),
        at_most("soak: tracebacks in the log", soak.tracebacks, 0, "{:,}"),
        at_least("soak: served by the last daemon", soak.by_last_daemon, least, "{:,.0f}"),
        at_most("soak: its memory, last tenth to first", tenths[-1] / tenths[0], FLAT, RATIO),
    ]


class _Soak:
    def __init__(self, folder: Path, mail: SoakMail, total: int) -> None:
        self._folder, self._mail, self._total = folder, mail, total
        self._unsent, self._answered = iter(range(total)), 0
        self._faults = cycle(product(FAULTS, STEPS))
        self.sink = Sink(mail.note_relayed)
        self.events: Counter[str] = Counter()
        self.megabytes: list[float] = []
        self.by_last_daemon = self.tracebacks = 0

    async def run(self) -> None:
        async with self.sink.listening(), asyncio.TaskGroup() as senders:
            for _ in range(_CONNECTIONS):
                senders.create_task(self._send_all())
            for kill in range(1, _DAEMON_KILLS + 1):
                async with self._daemon() as daemon:
                    await self._until(self._total * _FIRST_PART * kill / _DAEMON_KILLS)
                    daemon.kill()
                    self.events["Daemons killed"] += 1
            before = self._answered
            async with self._daemon() as daemon:
                self.by_last_daemon = self._total - before
                for sample in range(1, _SAMPLES + 1):
                    await self._until(before + self.by_last_daemon * sample / _SAMPLES)
                    self.megabytes.append(megabytes_of(daemon))
                    if sample % _SAMPLES_FOR_A_KILL == 1:
                        self._kill_a_worker(daemon)
                    if sample % (_SAMPLES // 10) == 0:
                        note(f"{self._answered:,} answered, in {self.megabytes[-1]:.0f} MB")

    @asynccontextmanager
    async def _daemon(self) -> AsyncIterator[psutil.Process]:
        """Started and stopped in a thread, as the next hop must go on answering meanwhile."""
        stack, starting = ExitStack(), filterd_server(self._folder, "proxy", **_SETTINGS)
        server = await asyncio.to_thread(stack.enter_context, starting)
        try:
            yield server.process
        finally:
            await asyncio.to_thread(stack.close)
        with server.log.open("rb") as log:
            self.tracebacks += sum(b"Traceback (most recent call last)" in line for line in log)

    def _kill_a_worker(self, daemon: psutil.Process) -> None:
        with suppress(psutil.Error):
            if younger := sorted(daemon.children(), key=psutil.Process.create_time)[1:]:
                younger[-1].kill()
                self.events["Workers killed"] += 1

    async def _until(self, answered: float) -> None:
        deadline = time.monotonic() + _STUCK_SECONDS
        while self._answered < answered:
            if time.monotonic() > deadline:
                log = (self._folder / "filterd.log").read_bytes()[-2000:].decode(errors="replace")
                raise TimeoutError(f"the proxy is stuck at {self._answered:,} messages:\n{log}")
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _send_all(self) -> None:
        number = next(self._unsent, None)
        while number is not None:
            try:
                async with smtp_load.connected(PORT) as line:
                    while number is not None:
                        await smtp_load.send(line, self._mail.wired(number))
                        self._mail.accepted[number] = True
                        number = self._after_an_answer()
            except OSError as error:
                if isinstance(error, smtp_load.RefusedError) and error.is_final:
                    self.events["Answered 5xx"] += 1
                    number = self._after_an_answer()
                else:
                    await asyncio.sleep(5 * _PAUSE_SECONDS)

    def _after_an_answer(self) -> int | None:
        """The next message to send."""
        self._answered += 1
        if self._answered % _MESSAGES_FOR_A_FAULT == 0:
            fault, step = next(self._faults)
            self.sink.coming_faults[step] = fault
        return next(self._unsent, None)
