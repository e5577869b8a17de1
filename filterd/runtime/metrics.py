"""Prometheus metrics, and the two pages that serve them and the health check."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress

from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, generate_latest

MESSAGES = Counter("filterd_messages", "Messages handled", ["server", "verdict", "outcome"])
SCORING_SECONDS = Histogram(
    "filterd_scoring_seconds",
    "From asking for a score to having it",
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2, 10),
)
RELOADS = Counter("filterd_reloads", "Reloads of the config and model", ["outcome"])
WORKER_RESTARTS = Counter("filterd_worker_restarts", "Workers replaced after dying or overrunning")
CONNECTIONS = Gauge("filterd_connections", "Open client connections")
BUFFERED_BYTES = Gauge("filterd_buffered_bytes", "Message data held in memory")

_REQUEST_SECONDS = 5


def http_protocol(is_healthy: Callable[[], bool]) -> asyncio.BaseProtocol:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        unread = (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError)
        with closing(writer), suppress(*unread):
            async with asyncio.timeout(_REQUEST_SECONDS):
                path = (await reader.readuntil(b"\r\n\r\n")).partition(b" ")[2].partition(b" ")[0]
                status, kind, body = _page(path.partition(b"?")[0], is_healthy)
                head = f"HTTP/1.0 {status}\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
                writer.write(f"{head}\r\n\r\n".encode() + body)
                await writer.drain()

    return asyncio.StreamReaderProtocol(asyncio.StreamReader(), answer)


def _page(path: bytes, is_healthy: Callable[[], bool]) -> tuple[str, str, bytes]:
    if path == b"/metrics":
        return "200 OK", CONTENT_TYPE_LATEST, generate_latest()
    if path != b"/health":
        return "404 Not Found", "text/plain", b"try /metrics or /health\n"
    if is_healthy():
        return "200 OK", "text/plain", b"ok\n"
    return "503 Service Unavailable", "text/plain", b"stopping, or unable to score\n"
