"""A running `filterd spamd`, which scores and learns one message at a time."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psutil

from benchmarks.product import Filterd
from tests.frontends.clients import read_to_end, spamd_request

_PORT = 10783  # free, because the benchmark has its network namespace to itself


class Spamd(NamedTuple):
    process: psutil.Process

    def is_spam(self, raw: bytes, *headers: str) -> bool:
        return b"Spam: True" in self._ask("CHECK", raw, *headers)

    def learn(self, raw: bytes, is_spam: bool, *headers: str) -> None:
        label = f"Message-class: {'spam' if is_spam else 'ham'}"
        self._ask("TELL", raw, "Set: local", label, *headers)

    def _ask(self, method: str, raw: bytes, *headers: str) -> bytes:
        with socket.create_connection(("127.0.0.1", _PORT)) as connection:
            connection.sendall(spamd_request(method, raw, *headers))
            connection.shutdown(socket.SHUT_WR)
            reply = read_to_end(connection)
        if b" 0 EX_OK" not in reply:
            sys.exit(f"spamd answered {reply!r}")
        return reply


@contextmanager
def running_spamd(filterd: Filterd, **settings: object) -> Iterator[Spamd]:
    arguments = ("spamd", "--allow-tell", "--listen", f"127.0.0.1:{_PORT}")
    with filterd.serving(*arguments, **settings) as server:
        yield Spamd(server.process)
