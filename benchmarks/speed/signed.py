"""filterd's proxy and rspamd, both verifying SPF, DKIM and DMARC with the same resolver."""

import re
import sys
from collections import Counter
from collections.abc import Sequence

import uvloop

from benchmarks.peers import rspamd
from benchmarks.processes import measured
from benchmarks.speed import senders, smtp_load
from benchmarks.speed.inputs import varied_files
from benchmarks.speed.load import CONNECTIONS, ask_each
from benchmarks.speed.resolver import ADDRESS, resolver
from benchmarks.speed.servers import PORT, filterd_server, require_all_scanned
from benchmarks.speed.sink import Sink
from benchmarks.speed.timing import COMPARISON_HEADINGS, RATIO, Race, Timing, comparison_rows
from benchmarks.tables import Target, at_least, print_heading, print_table

_MESSAGES, _NEW_SHARE = 5000, 0.5
_LEAST_PASSING = 0.99  # some of the corpus's headers are broken, and filters may fairly differ
_SYMBOLS = {"spf": b'"R_SPF_ALLOW"', "dkim": b'"R_DKIM_ALLOW"', "dmarc": b'"DMARC_POLICY_ALLOW"'}
_AUTHSERV_ID = "filterd.benchmark.example"  # the corpus has the results of other servers too
_OWN_RESULTS = re.compile(rb"\nAuthentication-Results: %b;.*(?:\n\t.*)*" % _AUTHSERV_ID.encode())

_Run = tuple[Timing, Counter[str]]  # with how many messages passed each check


def beside_rspamd(bench: Race) -> list[Target]:
    files = varied_files(bench)[: bench.scaled(_MESSAGES, least=100)]
    mail, zone = senders.signed_mail(files, _NEW_SHARE)
    timings, extras = [], []
    for time_filter in (_time_filterd, _time_rspamd):
        with resolver(zone, 0) as process, measured(process) as resolving:
            timing, passes = time_filter(bench, mail)
        _require_verified(timing, passes, mail)
        timings.append(timing)
        cost = 1000 * resolving.cpu_seconds / timing.messages
        extras.append([f"{cost:.2f}", *(f"{passes[check]:,}" for check in _SYMBOLS)])
    print_heading(
        "Signed mail",
        f"Real messages of 8 to 12 kB, {CONNECTIONS} at a time. {senders.SIGNED_SHARE:.0%} are "
        f"signed with RSA-2048, and {_NEW_SHARE:.0%} are from a domain, key and client that are "
        "never seen again. Both filters start with empty caches, and ask a mock resolver that "
        "answers at once and shares their cores. filterd's proxy relays each message too; rspamd "
        "is asked over HTTP, and only scores.",
    )
    print_table(
        (*COMPARISON_HEADINGS, "Resolver ms each", *(f"{it.upper()} passes" for it in _SYMBOLS)),
        (row + extra for row, extra in zip(comparison_rows(*timings), extras, strict=True)),
    )
    return [at_least("signed mail: rate to rspamd's", timings[0].rate / timings[1].rate, 2, RATIO)]


def _require_verified(timing: Timing, passes: Counter[str], mail: Sequence[senders.Sent]) -> None:
    """A filter that skipped its checks, or got no answers, would be fast and worthless."""
    sent = mail[: timing.messages]
    for check in _SYMBOLS:
        due = sum(it.is_signed for it in sent) if check == "dkim" else len(sent)
        if not _LEAST_PASSING * due <= passes[check] <= due:
            sys.exit(f"{timing.name} gave {passes[check]:,} {check} passes, and {due:,} were due")


def _time_filterd(bench: Race, mail: Sequence[senders.Sent]) -> _Run:
    messages, relayed = [it.by_smtp() for it in mail], list[bytes]()

    async def flood() -> int:
        async with Sink(relayed.append).listening():
            return await smtp_load.flooding(PORT, messages, CONNECTIONS)

    settings = {"dns": {"enabled": True, "nameservers": [ADDRESS]}, "authserv_id": _AUTHSERV_ID}
    with bench.scratch() as folder, filterd_server(folder, "proxy", **settings) as proxy:
        with measured(proxy.process) as usage:
            sent = uvloop.run(flood())
        require_all_scanned(proxy, sent)
    fields = [found[0] for found in map(_OWN_RESULTS.search, relayed) if found]
    passes = Counter(it for field in fields for it in _SYMBOLS if f"\t{it}=pass".encode() in field)
    return Timing(proxy.name, sent, usage), passes


def _time_rspamd(bench: Race, mail: Sequence[senders.Sent]) -> _Run:
    """Without rspamc, which gives all its messages the same client and sender."""
    requests = [rspamd.request(it.raw, it.client, it.helo, it.sender) for it in mail]
    with bench.rspamd(rspamd.verifying(ADDRESS)) as scanner, measured(scanner.server) as usage:
        replies = uvloop.run(ask_each(rspamd.SCAN_PORT, requests, CONNECTIONS))
    passes = Counter(it for reply in replies for it, name in _SYMBOLS.items() if name in reply)
    return Timing(rspamd.Rspamd.title(), len(replies), usage), passes
