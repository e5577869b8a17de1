"""How often each fact fires on each source's ham and spam."""

from collections import Counter, defaultdict

from benchmarks.accuracy.trial import Trial
from benchmarks.corpus import read_index, sample
from benchmarks.tables import Target, print_heading, print_table
from filterd.checks.facts import FACTS
from filterd.scoring.bundle import Bundle

_LEAST_MESSAGES = 20


def how_often_found(trial: Trial) -> list[Target]:
    items = sample(read_index(trial.corpus, "mail", "train"), trial.scale)
    items = [item for item in items if item.has_real_sender]
    found: defaultdict[tuple[bool, str], Counter[str]] = defaultdict(Counter)
    for item, row in zip(items, trial.verified_rows(items), strict=True):
        found[item.is_spam, item.source].update([*row["tests"], "all"])
    print_heading(
        "Facts",
        "In percent of the training split's messages with real senders, with the recorded results "
        "taken as verified. A blank is never, and 0 less than a half.",
    )
    weights = Bundle(trial.model).manifest.fusion.facts
    for is_spam, title in ((False, "Ham"), (True, "Spam")):
        sources = {
            source: counts
            for (label, source), counts in sorted(found.items())
            if label == is_spam and counts["all"] >= _LEAST_MESSAGES
        }
        rows = (
            [f"`{fact}`", f"{weights.get(fact, 0):+.1f}"]
            + [f"{100 * it[fact] / it['all']:.0f}" * bool(it[fact]) for it in sources.values()]
            for fact in FACTS
        )
        print_table((title, "Points", *(f"{it} ({sources[it]['all']})" for it in sources)), rows)
    return []
