"""Running a job over all the messages of some sources, in their order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, islice

from filterd.classifier import Classifier
from filterd.frontends.scan.pool import InProcess, LocalPool, Runner
from filterd.frontends.scan.units import Job, Keep, Outcome, Span, T, Unit, plan
from filterd.mailboxes.sources import Sources, StoredMessage
from filterd.verdict import Verdict


def classify_all(
    classifier: Classifier,
    sources: Sources,
    keep: Keep = "nothing",
    advance: Callable[[int], None] = lambda _: None,
    runner: Runner | None = None,
) -> Iterator[tuple[StoredMessage, Verdict]]:
    return run_on_all(Classifier.classify, classifier, sources, keep, advance, runner)


def run_on_all(
    job: Job[T],
    classifier: Classifier,
    sources: Sources,
    keep: Keep = "nothing",
    advance: Callable[[int], None] = lambda _: None,
    runner: Runner | None = None,
) -> Iterator[tuple[StoredMessage, T]]:
    """`advance` is told of the bytes that are done."""
    units = plan(sources)
    first = list(islice(units, 2))
    if not runner:
        is_worth_forking = len(first) > 1 and classifier.config.worker_count > 1
        runner = LocalPool(classifier) if is_worth_forking else InProcess(classifier)
    with closing(runner):
        position = reached = 0  # in the mbox under way
        for unit, outcome in _in_order(runner, job, keep, chain(first, units)):
            if isinstance(unit, Span):
                if unit.is_aligned:
                    position = 0
                elif reached >= unit.stop:
                    continue  # it lies wholly inside a message that began earlier
                elif outcome.began != reached:
                    outcome = runner.submit(
                        job, keep, unit._replace(start=reached, is_aligned=True)
                    )()
                reached = outcome.ended
                for (source, _, raw, separator), result in outcome.results:
                    yield StoredMessage(source, position, raw, separator), result
                    position += 1
            else:
                yield from outcome.results
            for error in outcome.errors:
                sources.on_error(error)
            advance(outcome.bytes_read)


def _in_order(
    runner: Runner, job: Job[T], keep: Keep, units: Iterator[Unit]
) -> Iterator[tuple[Unit, Outcome[T]]]:
    running: deque[tuple[Unit, Callable[[], Outcome[T]]]] = deque()
    for unit in units:
        running.append((unit, runner.submit(job, keep, unit)))
        if len(running) > runner.window:
            oldest, outcome = running.popleft()
            yield oldest, outcome()
    while running:
        oldest, outcome = running.popleft()
        yield oldest, outcome()
