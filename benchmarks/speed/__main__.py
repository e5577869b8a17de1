"""Measure filterd's speed and memory beside its peers', and print Markdown tables."""

import shutil
from argparse import ArgumentTypeError
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.command import argument_parser, prepare, run_sections
from benchmarks.processes import CORES
from benchmarks.speed import (
    commands,
    history,
    learning,
    policy,
    proxying,
    scanning,
    serving,
    signed,
    soak,
    starting,
    state,
    verifying,
    watching,
)
from benchmarks.speed.timing import Race

SECTIONS = {
    "startup": starting.one_message,
    "corpus": scanning.whole_corpus,
    "mixed": scanning.mixed_mail,
    "stores": scanning.stores,
    "kinds": scanning.kinds_of_mail,
    "ocr": scanning.cost_of_ocr,
    "scaling": scanning.scaling,
    "learn": learning.learning_time,
    "commands": commands.small_and_large,
    "state": state.when_large,
    "console": history.pages_when_large,
    "policy": policy.history_and_rules,
    "spampd": proxying.beside_spampd,
    "servers": serving.beside_rspamd,
    "latency": proxying.added_latency,
    "signed": signed.beside_rspamd,
    "dns": verifying.with_each_resolver,
    "watcher": watching.many_maildirs,
    "soak": soak.under_faults,
}
_METHOD = """# Speed

Every filter has the same {cores} cores, and shares them with whatever feeds it. filterd's scans
include its start-up; rspamd and spampd are timed once they are warm. The peers run offline and read
one message from each file. bogofilter and rspamd have learned the training split. Where a peer has
fewer messages, they are a random sample of filterd's. Memory is the peak PSS of all of a filter's
processes, sampled, so it reads low for a run of a few milliseconds, and by the benchmark's own
share of any library that both have loaded. rspamd's CPU and memory leave out its Redis, whose
size depends on how much it has learned."""


def main() -> None:
    parser = argument_parser(__doc__, list(SECTIONS))
    parser.set_defaults(only=[name for name in SECTIONS if name != "soak"])  # which is long
    parser.add_argument(
        "--before", type=_program, metavar="PROGRAM", help="an earlier filterd, for its `pipe`"
    )
    given = prepare(parser)
    print(_METHOD.format(cores=CORES))
    if given.scale < 1:
        print(f"\n**A trial at {given.scale:.1%} of the full size: start-up outweighs the rest.**")
    with ExitStack() as stack:
        race = Race(given.corpus, given.work, given.scale, stack, given.before)
        run_sections({name: partial(SECTIONS[name], race) for name in given.only})


def _program(name: str) -> Path:
    if not (found := shutil.which(name)):
        raise ArgumentTypeError(f"{name} is not a program")
    return Path(found).absolute()


if __name__ == "__main__":
    main()
