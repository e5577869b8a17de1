"""Whether mail is being filtered, as far as the console can tell."""

import asyncio
from contextlib import closing
from typing import NamedTuple

from filterd.addresses import Address
from filterd.state.history.rows import Query
from filterd.times import local_time
from filterd.web.console.visit import Visit

_SECONDS = 5


class Finding(NamedTuple):
    subject: str
    text: str
    is_well: bool | None  # None for what is neither


async def health(visit: Visit) -> list[Finding]:
    config, pipeline, site = visit.config, visit.pipeline, visit.site
    findings = [await _filtering(visit)]
    if pipeline.learning.recall.is_unreadable or pipeline.classifier.lists.is_unreadable:
        findings.append(Finding("State", "Lessons or lists cannot be read. See the log.", False))
    else:
        place = config.database or config.state_directory
        findings.append(Finding("State", f"In {place}.", True))
    if config.dns.enabled is False:
        findings.append(Finding("DNS", "Turned off, so filterd verifies no sender itself.", None))
    elif pipeline.lacks_dns:
        findings.append(Finding("DNS", "The resolver does not answer.", False))
    elif not site.is_alone:
        findings.append(Finding("DNS", "No trouble with the resolver has been seen.", True))
    return [*findings, await _history(visit)]


async def _filtering(visit: Visit) -> Finding:
    site = visit.site
    if not site.is_alone:
        trouble = await site.daemon.trouble()
    elif site.filter_metrics:
        trouble = await _ask(site.filter_metrics)
    else:
        text = "It runs in another process. Set metrics.listen to see its health here."
        return Finding("Filter", text, None)
    return Finding("Filter", trouble or "It is scoring mail.", not trouble)


async def _ask(address: Address) -> str | None:
    try:
        async with asyncio.timeout(_SECONDS):
            if address.port is None:
                reader, writer = await asyncio.open_unix_connection(address.host)
            else:
                reader, writer = await asyncio.open_connection(address.host, address.port)
            with closing(writer):
                writer.write(b"GET /health HTTP/1.0\r\n\r\n")
                head, _, body = (await reader.read(4096)).partition(b"\r\n\r\n")
    except OSError:
        return f"It does not answer on {address}."
    return None if head[9:12] == b"200" else body.decode(errors="replace").strip() or "It failed."


async def _history(visit: Visit) -> Finding:
    if not visit.config.history.enabled:
        return Finding("History", "Turned off, so there is no traffic to show.", None)
    if (writer := visit.pipeline.history) and writer.trouble:
        return Finding("History", f"It is not being stored: {writer.trouble}", False)
    for row in (await asyncio.to_thread(visit.stores.history.latest, Query(), 1)).values():
        return Finding("History", f"The latest message was at {local_time(row.time)}.", True)
    return Finding("History", "No mail yet.", None)
