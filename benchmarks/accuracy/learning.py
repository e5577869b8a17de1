"""What `filterd learn` adds, beside bogofilter learning the same messages."""

import random
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from benchmarks.accuracy.outcomes import AUC, PERCENT, Outcomes
from benchmarks.accuracy.suites import peer_outcomes, print_comparison
from benchmarks.accuracy.trial import SUITES, Trial
from benchmarks.corpus import Item, ham_and_spam, paths, read_index, sample
from benchmarks.peers.bogofilter import Bogofilter
from benchmarks.tables import Target, at_least, at_most, print_heading, print_table
from filterd.measures import caught_at

_INBOX, _LEARNED_OF_EACH, _DRAWS = "inbox-2025", 10, 20
_SPAMS, _SPAM_DRAWS = 150, 5
_AS_SHIPPED, _LEARNED = "filterd, as shipped", "filterd, having learned both"
_SPAM_ONLY, _BOGOFILTER = "filterd, having learned only the spam", "bogofilter, having learned both"


def after_the_training_split(trial: Trial) -> list[Target]:
    items = trial.items()
    lessons = sample(read_index(trial.corpus, "mail", "train"), trial.scale, seed=1)
    with trial.fresh_filterd() as filterd:
        before = Outcomes(items, filterd.score(paths(items)))
        filterd.train(*ham_and_spam(lessons))
        ours = Outcomes(items, filterd.score(paths(items)))
    theirs = peer_outcomes(trial, Bogofilter)
    print_heading("After learning the training split", f"{len(lessons):,} messages were learned.")
    print_comparison({"filterd": ours, Bogofilter.title(): theirs}, "suite", list(SUITES))
    return [
        at_most(
            f"{suite}, after learning: missed at 0.1% false positives (half of bogofilter's)",
            _missed(ours.where("suite", suite)),
            _missed(theirs.where("suite", suite)) / 2,
            PERCENT,
        )
        for suite in ("lists", "classic")
    ] + [
        at_most(
            "today, after learning: more ham flagged", _flagged(ours) - _flagged(before), 1, "{}"
        )
    ]


def after_spam_alone(trial: Trial) -> list[Target]:
    today = [item for item in trial.items() if item.suite == "today"]
    spam = [item for item in read_index(trial.corpus, "mail", "train") if item.is_spam]
    pools = {
        "the training split": spam,
        "its recent spam": [it for it in spam if it.suite == "today"],
    }
    with trial.fresh_filterd() as filterd:
        before = Outcomes(today, filterd.score(paths(today)))
    rows, worst = [("nothing", _flagged(before), f"{before.caught:.1%}")], 0
    for name, pool in pools.items():
        draws = []
        for seed in range(trial.scaled(_SPAM_DRAWS)):
            with trial.fresh_filterd() as filterd:
                filterd.train([], paths(random.Random(seed).sample(pool, min(_SPAMS, len(pool)))))
                draws.append(Outcomes(today, filterd.score(paths(today))))
        flagged, caught = list(map(_flagged, draws)), [draw.caught for draw in draws]
        rows.append((name, _mean_and_range(flagged, ".1f"), _mean_and_range(caught, ".1%")))
        worst = max(worst, max(flagged) - _flagged(before))
    print_heading(
        f"After {_SPAMS} spams alone", f"On `today`. Mean and range of {len(draws)} draws."
    )
    print_table(("Learned from", f"Of {len(before.ham)} ham, flagged", "Spam caught"), rows)
    return [at_most("today, after spam alone: more ham flagged, at worst", worst, 1, "{}")]


def _flagged(outcomes: Outcomes) -> int:
    return outcomes.where("suite", "today").called_spam(of_spam=False)[0]


def _missed(outcomes: Outcomes) -> float:
    return 1 - caught_at(outcomes.ham, outcomes.spam, 0.001)


def after_a_few_messages(trial: Trial) -> list[Target]:
    inbox = [i for i in read_index(trial.corpus, "mail", trial.split) if i.source == _INBOX]
    draws, count = defaultdict(list), trial.scaled(_DRAWS)
    for seed in range(count):
        for name, outcomes in _one_draw(trial, inbox, random.Random(seed)):
            draws[name].append(outcomes)
    print_heading(
        "After a few corrections",
        f"{_LEARNED_OF_EACH} ham and {_LEARNED_OF_EACH} spam of {_INBOX} are drawn, and its other "
        f"{len(inbox) - 2 * _LEARNED_OF_EACH} messages scored. Mean and range of {count} draws.",
    )
    print_table(
        ("Filter", "AUC", "Spam caught", "Ham flagged"),
        (
            (
                name,
                _mean_and_range([draw.auc for draw in own], ".4f"),
                _mean_and_range([draw.caught for draw in own], ".1%"),
                _mean_and_range([draw.flagged for draw in own], ".1%"),
            )
            for name, own in draws.items()
        ),
    )
    ours, theirs = (fmean(draw.auc for draw in draws[name]) for name in (_LEARNED, _BOGOFILTER))
    before, after = (fmean(d.flagged for d in draws[name]) for name in (_AS_SHIPPED, _SPAM_ONLY))
    return [
        at_least("learned a few: AUC", ours, 0.995, AUC),
        at_most("learned a few: 1 − AUC (half of bogofilter's)", 1 - ours, (1 - theirs) / 2, AUC),
        at_most("learned only spam: ham flagged (as shipped)", after, before, PERCENT),
    ]


def _one_draw(
    trial: Trial, inbox: list[Item], rng: random.Random
) -> Iterator[tuple[str, Outcomes]]:
    ham, spam = (rng.sample(files, _LEARNED_OF_EACH) for files in ham_and_spam(inbox))
    rest = [item for item in inbox if item.path not in ham + spam]
    with trial.fresh_filterd() as filterd:
        yield _AS_SHIPPED, Outcomes(rest, filterd.score(paths(rest)))
        filterd.train([], spam)
        yield _SPAM_ONLY, Outcomes(rest, filterd.score(paths(rest)))
    with trial.fresh_filterd() as filterd:
        filterd.train(ham, spam)
        yield _LEARNED, Outcomes(rest, filterd.score(paths(rest)))
    with trial.scratch() as folder:
        bogofilter = Bogofilter(folder)
        bogofilter.train(ham, spam)
        yield _BOGOFILTER, Outcomes(rest, bogofilter.score(paths(rest)))


def _mean_and_range(values: list[float], form: str) -> str:
    return f"{fmean(values):{form}} ({min(values):{form}}–{max(values):{form}})"
