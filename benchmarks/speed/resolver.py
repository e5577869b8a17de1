"""A mock resolver on loopback, in a process of its own so that the load does not delay it."""

import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from benchmarks.offline import require_offline
from benchmarks.processes import is_listening
from benchmarks.speed.senders import Zone
from tests.support.dns import DnsServer
from tests.support.processes import wait_until

_PORT = 10053
ADDRESS = f"127.0.0.1:{_PORT}"


@contextmanager
def resolver(zone: Zone, delay: float | None) -> Iterator[psutil.Process]:
    """A delay of None is for ever."""

    def serve() -> None:
        server = DnsServer(zone, delay, _PORT)
        server.is_dead = delay is None
        with server:
            signal.pause()

    require_offline()
    process = multiprocessing.get_context("fork").Process(target=serve)
    process.start()
    try:
        wait_until(lambda: is_listening(_PORT))
        yield psutil.Process(process.pid)
    finally:
        process.kill()
        process.join()
