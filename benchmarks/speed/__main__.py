"""Measure filterd's speed and memory beside its peers', and print Markdown tables."""

from contextlib import ExitStack
from functools import partial

from benchmarks.command import argument_parser, prepare, run_sections
from benchmarks.processes import CORES
from benchmarks.speed import (
    history,
    learning,
    policy,
    proxying,
    scanning,
    state,
    verifying,
    watching,
)
from benchmarks.speed.timing import Race

SECTIONS = {
    "startup": scanning.start_up,
    "corpus": scanning.whole_corpus,
    "mixed": scanning.mixed_mail,
    "stores": scanning.stores,
    "kinds": scanning.kinds_of_mail,
    "scaling": scanning.scaling,
    "learn": learning.learning_time,
    "state": state.when_large,
    "console": history.pages_when_large,
    "policy": policy.history_and_rules,
    "spampd": proxying.beside_spampd,
    "proxy": proxying.beside_rspamd,
    "latency": proxying.added_latency,
    "dns": verifying.with_each_resolver,
    "watcher": watching.many_maildirs,
}
_METHOD = """# Speed

Every filter has the same {cores} cores, and shares them with whatever feeds it. filterd's scans
include its start-up; rspamd and spampd are timed once they are warm. The peers run offline and read
one message from each file. bogofilter and rspamd have learned the training split. Where a peer has
fewer messages, they are a random sample of filterd's. Memory is the peak PSS of all of a filter's
processes, sampled, so it reads low for a run of a few milliseconds. rspamd's CPU and memory leave
out its Redis, whose size depends on how much it has learned."""


def main() -> None:
    given = prepare(argument_parser(__doc__, list(SECTIONS)))
    print(_METHOD.format(cores=CORES))
    if given.scale < 1:
        print(f"\n**A trial at {given.scale:.1%} of the full size: start-up outweighs the rest.**")
    with ExitStack() as stack:
        race = Race(given.corpus, given.work, given.scale, stack)
        run_sections({name: partial(SECTIONS[name], race) for name in given.only})


if __name__ == "__main__":
    main()
