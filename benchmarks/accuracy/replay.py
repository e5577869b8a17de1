"""Mail in the order in which it came, with a user who corrects each mistake and nothing else."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from email.parser import BytesHeaderParser
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy.trial import Trial
from benchmarks.corpus import Item, ham_and_spam
from benchmarks.peers.base import Peer
from benchmarks.peers.bogofilter import Bogofilter
from benchmarks.peers.rspamd import Rspamd
from benchmarks.spamd import running_spamd
from benchmarks.tables import Target, at_most, print_heading, print_table

_SUITES = ("lists", "today")


class _Filter(NamedTuple):
    is_spam: Callable[[Item], bool]
    correct: Callable[[Item], None]


def with_mistakes_corrected(trial: Trial) -> list[Target]:
    filters = {"filterd": _filterd, Bogofilter.title(): _bogofilter, Rspamd.title(): _rspamd}
    rows, targets = [], []
    for suite in _SUITES:
        items = sorted((it for it in trial.items() if it.suite == suite), key=_arrival)
        errors = {}
        for name, started in filters.items():
            with started(trial) as running:
                flagged, missed = map(len, ham_and_spam(_mistakes(running, items)))
            errors[name] = flagged + missed
            rows.append((suite, name, f"{len(items):,}", flagged, missed, errors[name]))
        ours = errors.pop("filterd")
        targets += (
            at_most(f"{suite}, replayed: errors (half of {name}'s)", ours, count / 2, "{:g}")
            for name, count in errors.items()
        )
    print_heading(
        "Replayed with mistakes corrected",
        "In order of arrival, each filter at its default threshold. filterd starts as shipped, "
        "and the peers start from having learned the training split.",
    )
    print_table(("Suite", "Filter", "Messages", "Ham flagged", "Spam missed", "Errors"), rows)
    return targets


def _mistakes(running: _Filter, items: Sequence[Item]) -> list[Item]:
    mistakes = []
    for item in items:
        if running.is_spam(item) != item.is_spam:
            mistakes.append(item)
            running.correct(item)
    return mistakes


def _arrival(item: Item) -> tuple[int, str]:
    """By the receiving server's clock if it can be, since spam lies about its date."""
    fields = BytesHeaderParser().parsebytes(item.path.read_bytes())
    for value in (*fields.get_all("received", ()), fields.get("date")):
        with suppress(ValueError, OverflowError):
            if date := parsedate_tz(str(value).rpartition(";")[2]):
                return mktime_tz(date), item.path.name
    return 0, item.path.name


@contextmanager
def _filterd(trial: Trial) -> Iterator[_Filter]:
    with trial.fresh_filterd() as filterd, running_spamd(filterd) as spamd:
        yield _Filter(
            lambda item: spamd.is_spam(item.path.read_bytes()),
            lambda item: spamd.learn(item.path.read_bytes(), item.is_spam),
        )


@contextmanager
def _bogofilter(trial: Trial) -> Iterator[_Filter]:
    with _copy_of_trained(trial, Bogofilter) as folder:
        peer = Bogofilter(folder)
        yield _Filter(
            lambda item: peer.score([item.path])[0].is_spam,
            lambda item: peer.train(*ham_and_spam([item])),
        )


@contextmanager
def _rspamd(trial: Trial) -> Iterator[_Filter]:
    with _copy_of_trained(trial, Rspamd) as folder, (peer := Rspamd(folder)).serving():
        yield _Filter(
            lambda item: peer.ask([item.path])[0].is_spam,
            lambda item: peer.tell(*ham_and_spam([item])),
        )


@contextmanager
def _copy_of_trained(trial: Trial, kind: type[Peer]) -> Iterator[Path]:
    with trial.scratch() as folder:
        with kind.trained(trial) as peer:
            shutil.copytree(peer.folder, folder / "peer", ignore=shutil.ignore_patterns("*.sock"))
        yield folder / "peer"
