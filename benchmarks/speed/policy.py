"""What the history and a thousand rules cost the proxy."""

import random
import re
from statistics import median

from benchmarks.processes import measured
from benchmarks.speed import smtp_load
from benchmarks.speed.inputs import varied_files
from benchmarks.speed.load import CONNECTIONS
from benchmarks.speed.servers import PORT, filterd_with_sink, require_all_scanned
from benchmarks.speed.timing import Race
from benchmarks.tables import Target, at_most, print_heading, print_table
from filterd.mail.message import read_message

_RULES, _ROUNDS = 1000, 3


def history_and_rules(bench: Race) -> list[Target]:
    raws = [it.read_bytes() for it in varied_files(bench)]
    messages = [smtp_load.on_the_wire(raw, xforward="ADDR=198.51.100.7") for raw in raws]
    setups = {
        "No history": {"history": {"enabled": False}},
        "The default, with history": {},
        f"With {_RULES:,} rules too": {"rules": _rules(raws)},
    }
    rates: dict[str, list[float]] = {name: [] for name in setups}
    for name in [*setups] * _ROUNDS:
        with filterd_with_sink(bench, **setups[name]) as proxy:
            with measured(proxy.process) as usage:
                sent = smtp_load.flood(PORT, messages, CONNECTIONS)
            require_all_scanned(proxy, sent)
        rates[name].append(sent / usage.seconds)
    print_heading(
        "History and rules in the proxy",
        f"The median of {_ROUNDS} runs on real messages of 8 to 12 kB. Half of the rules are "
        "patterns, made of words from that mail, and the rest name addresses, links and clients.",
    )
    print_table(("Config", "Messages/s"), ((it, f"{median(rates[it]):,.0f}") for it in rates))
    bare, usual, ruled = map(median, rates.values())
    return [
        at_most("proxy: rate lost to the history", 1 - usual / bare, 0.1, "{:.0%}"),
        at_most(f"proxy: rate lost to {_RULES:,} rules", 1 - ruled / usual, 0.2, "{:.0%}"),
    ]


def _rules(raws: list[bytes]) -> list[dict[str, object]]:
    rng = random.Random(0)
    words = re.findall(r"\b[a-z]{5,}\b", " ".join(read_message(it).body for it in raws[:200]))
    rules: list[dict[str, object]] = []
    for number in range(_RULES):
        first, second, third = rng.sample(words, 3)
        pattern = rf"\b{first}\s+(\w+ )?({second}|{third})\b"
        conditions = [
            *[{"text": pattern}] * 2,
            {"subject": pattern, "direction": "incoming"},
            {"header": {rng.choice(("X-Mailer", "List-Id", "Received")): pattern}},
            {"attachment_name": rf"{first}.*\.(docm|zip)$"},
            {"sender": f"{first}{number}.example"},
            {"link_domain": [f"{first}.example", f"{second}.example"]},
            {"client": f"203.{number % 256}.{number // 256}.0/24"},
            *[{"recipient": f"user{number}@example.org"}] * 2,
        ]
        rules.append({"name": f"RULE_{number}", "when": conditions[number % 10], "points": 0.5})
    return rules
