"""`filterd learn`, in bulk and for one correction, and what its lessons then cost a scan."""

import random
from statistics import median

from benchmarks.command import Bench
from benchmarks.corpus import ham_and_spam, read_index
from benchmarks.peers.bogofilter import Bogofilter
from benchmarks.processes import measured, run
from benchmarks.product import Filterd
from benchmarks.speed.inputs import mixed_mbox, preload
from benchmarks.speed.timing import COMPARISON_HEADINGS, RATIO, Timing, comparison_rows
from benchmarks.tables import Target, at_least, print_heading, print_table

_LEARNED, _SCANNED, _RUNS = 5000, 10_000, 3


def learning_time(bench: Bench) -> list[Target]:
    items = read_index(bench.corpus, "mail", "train")
    ham, spam = ham_and_spam(random.Random(0).sample(items, bench.scaled(_LEARNED, least=20) + 1))
    rounds = {"from nothing": (ham, spam[1:]), "then one more": ([], spam[:1])}
    rows, ratios = [], {}
    with bench.scratch() as folder:
        filterd, bogofilter = Filterd.by_default(folder), Bogofilter(folder / "bogofilter")
        for name, (ham, spam) in rounds.items():
            preload(ham + spam)
            with filterd.learn_command(ham, spam) as command, measured() as ours:
                run(command)
            with measured() as theirs:
                bogofilter.train(ham, spam)
            total = len(ham) + len(spam)
            timings = Timing("filterd", total, ours), Timing(Bogofilter.title(), total, theirs)
            rows += [[name, *row] for row in comparison_rows(*timings)]
            ratios[name] = theirs.seconds / ours.seconds
        (untaught := folder / "untaught").mkdir()
        plain = Filterd.by_default(untaught)
        cost = median(
            _cpu_of_scan(bench, filterd) / _cpu_of_scan(bench, plain) for _ in range(_RUNS)
        )
    print_heading("Learning")
    print_table(("Learned", *COMPARISON_HEADINGS), rows)
    print(f"\nWith those lessons, a scan of mixed mail takes {RATIO.format(cost)} the CPU time.")
    return [at_least("learning in bulk: rate to bogofilter's", ratios["from nothing"], 1, RATIO)]


def _cpu_of_scan(bench: Bench, filterd: Filterd) -> float:
    preload([mbox := mixed_mbox(bench, bench.scaled(_SCANNED))])
    with measured() as usage:
        run(filterd.command("scan", mbox, "--format", "jsonl", "--device", "cpu"))
    return usage.cpu_seconds
