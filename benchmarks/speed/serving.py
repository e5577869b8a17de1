"""Each of filterd's servers beside rspamd, on the same varied mail."""

from collections.abc import Callable, Sequence
from functools import partial

import uvloop

from benchmarks.peers import rspamd
from benchmarks.processes import measured, megabytes_of
from benchmarks.speed import milter_load, smtp_load
from benchmarks.speed.inputs import varied_files
from benchmarks.speed.load import CONNECTIONS, ask_each
from benchmarks.speed.servers import PORT, filterd_with_sink, require_all_scanned
from benchmarks.speed.timing import HEADINGS, RATIO, WARM_UP_MESSAGES, Race, Timing
from benchmarks.tables import Target, at_least, at_most, print_heading, print_table
from tests.frontends.clients import spamd_request

_RSPAMD_SAMPLE = 3000

_Load = Callable[[], int]  # sends mail that is already encoded, and says how much


def beside_rspamd(bench: Race) -> list[Target]:
    files, sample = varied_files(bench), bench.scaled(_RSPAMD_SAMPLE)
    raws = [file.read_bytes() for file in files]
    ours = {name: _time_filterd(bench, name, raws) for name in _LOADS}
    with bench.rspamd() as scanner:
        base = scanner.time(files[:sample])
        redis = megabytes_of(scanner.redis)
    with bench.rspamd(rspamd.AS_MILTER) as scanner:
        _to_milter(raws[-WARM_UP_MESSAGES:], rspamd.MILTER_PORT)()  # to warm it up
        load = _to_milter(raws[:sample], rspamd.MILTER_PORT)
        with measured(scanner.server) as usage:
            sent = load()
    timings = (*ours.values(), base, Timing(f"{base.name} as a milter", sent, usage))
    print_heading(
        "The servers on varied mail",
        "Real messages of 8 to 12 kB, with DNS off and the history on. filterd scored every one, "
        f"and the proxy and LMTP relayed it too. They and the milters have {CONNECTIONS} reused "
        "connections; spamd and rspamc make one for each message. rspamd's milter is its proxy "
        f"worker, which scans by itself. Its Redis takes another {redis:,.0f} MB.",
    )
    print_table(
        ("Server", *HEADINGS, "Rate to rspamd's"),
        ([it.name, *it.cells(), RATIO.format(it.rate / base.rate)] for it in timings),
    )
    rates = [
        at_least(f"{name}: rate to rspamd's", ours[name].rate / base.rate, 4, RATIO)
        for name in ("proxy", "milter")
    ]
    memory = max(it.usage.megabytes for it in ours.values()) / base.usage.megabytes
    return [*rates, at_most("largest server: memory to rspamd's without Redis", memory, 1, RATIO)]


def _time_filterd(bench: Race, name: str, raws: Sequence[bytes]) -> Timing:
    with filterd_with_sink(bench, name) as server:
        load = _LOADS[name](raws)
        with measured(server.process) as usage:
            sent = load()
        require_all_scanned(server, sent)
    return Timing(f"filterd {name}", sent, usage)


def _to_relay(raws: Sequence[bytes], hello: bytes) -> _Load:
    messages = list(map(smtp_load.on_the_wire, raws))
    return partial(smtp_load.flood, PORT, messages, CONNECTIONS, hello)


def _to_milter(raws: Sequence[bytes], port: int = PORT) -> _Load:
    messages = milter_load.on_the_wire(raws, uvloop.run(milter_load.negotiated(port)))
    return lambda: uvloop.run(milter_load.flood(port, messages, CONNECTIONS))


def _to_spamd(raws: Sequence[bytes]) -> _Load:
    requests = [spamd_request("SYMBOLS", raw) for raw in raws]  # which is what rspamc asks
    return lambda: len(uvloop.run(ask_each(PORT, requests, CONNECTIONS)))


_LOADS: dict[str, Callable[[Sequence[bytes]], _Load]] = {
    "proxy": partial(_to_relay, hello=b"EHLO"),
    "milter": _to_milter,
    "spamd": _to_spamd,
    "lmtp": partial(_to_relay, hello=b"LHLO"),
}
