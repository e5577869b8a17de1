"""Prometheus metrics, and the two pages that serve them and the health check."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import cache

from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, generate_latest

from filterd.display import printable

_MESSAGES = Counter("filterd_messages", "Messages handled", ["server", "verdict", "outcome"])
SCORING_SECONDS = Histogram(
    "filterd_scoring_seconds",
    "From asking for a score to having it",
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2, 10),
)
RELOADS = Counter("filterd_reloads", "Reloads of the config and model", ["outcome"])
WORKER_RESTARTS = Counter("filterd_worker_restarts", "Workers replaced after dying or overrunning")
CONNECTIONS = Gauge("filterd_connections", "Open client connections")
BUFFERED_BYTES = Gauge("filterd_buffered_bytes", "Message data in memory")
WATCHED_MAILDIRS = Gauge("filterd_watch_maildirs", "Maildirs being watched")
WATCH_LESSONS = Counter("filterd_watch_lessons", "Messages learned from filing", ["label"])
WATCH_PROBLEMS = Counter(
    "filterd_watch_problems", "Files and maildirs that could not be dealt with"
)
LEARNED_STATE_UNREADABLE = Gauge(
    "filterd_learned_state_unreadable", "1 while the site's learned state cannot be read"
)
DNS_DOWN = Gauge("filterd_dns_down", "1 while the resolver does not work")
_DNS_QUERIES = Counter("filterd_dns_queries", "DNS questions, by how they ended", ["result"])
HISTORY_DROPPED = Counter("filterd_history_dropped", "Outcomes that the history had no room for")
OUTGOING_SPAM = Counter("filterd_outgoing_spam", "Spam from own users and networks", ["login"])

Trouble = Callable[[], Awaitable[str | None]]  # why mail is not being filtered, if it is not

_REQUEST_SECONDS = 15


@cache
def messages(server: str, verdict: str, outcome: str) -> Counter:
    return _MESSAGES.labels(server, verdict, outcome)


def count_query(result: str) -> None:
    _queries(result).inc()


@cache
def _queries(result: str) -> Counter:
    return _DNS_QUERIES.labels(result)


def http_protocol(trouble: Trouble) -> asyncio.BaseProtocol:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        unread = (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError)
        with closing(writer), suppress(*unread):
            async with asyncio.timeout(_REQUEST_SECONDS):
                path = (await reader.readuntil(b"\r\n\r\n")).partition(b" ")[2].partition(b" ")[0]
                status, kind, body = await _page(path.partition(b"?")[0], trouble)
                head = f"HTTP/1.0 {status}\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
                writer.write(f"{head}\r\n\r\n".encode() + body)
                await writer.drain()

    return asyncio.StreamReaderProtocol(asyncio.StreamReader(), answer)


async def _page(path: bytes, trouble: Trouble) -> tuple[str, str, bytes]:
    if path == b"/metrics":
        return "200 OK", CONTENT_TYPE_LATEST, generate_latest()
    if path != b"/health":
        return "404 Not Found", "text/plain", b"try /metrics or /health\n"
    if cause := await trouble():
        return "503 Service Unavailable", "text/plain", f"{printable(cause)}\n".encode()
    return "200 OK", "text/plain", b"ok\n"
