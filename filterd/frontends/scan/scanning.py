"""Running a job over all the messages of some sources, in their order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from filterd.classifier import Classifier
from filterd.frontends.scan.runner import LocalRunner, Runner
from filterd.frontends.scan.units import Keep, Scanned, Span, T, Unit, plan
from filterd.mailboxes.sources import Sources, StoredMessage, change_since, changed_while_read
from filterd.runtime.pool import Job
from filterd.verdict import Verdict


def classify_all(
    classifier: Classifier,
    sources: Sources,
    keep: Keep = "nothing",
    advance: Callable[[int], None] = lambda _: None,
    runner: Runner | None = None,
    user: str | None = None,
    is_thorough: bool = True,
) -> Iterator[tuple[StoredMessage, Verdict]]:
    """`advance` is told of the bytes that are done."""
    classifier.refresh()
    job = classifier.job(is_thorough=is_thorough)
    for results in _by_unit(job, classifier, sources, keep, advance, runner):
        verdicts = classifier.conclude([assessment for _, assessment in results], user)
        yield from zip((message for message, _ in results), verdicts, strict=True)


def run_on_all(
    job: Job[Classifier, T], classifier: Classifier, sources: Sources, keep: Keep = "nothing"
) -> Iterator[tuple[StoredMessage, T]]:
    for results in _by_unit(job, classifier, sources, keep, lambda _: None, None):
        yield from results


def _by_unit(
    job: Job[Classifier, T],
    classifier: Classifier,
    sources: Sources,
    keep: Keep,
    advance: Callable[[int], None],
    runner: Runner | None,
) -> Iterator[list[tuple[StoredMessage, T]]]:
    with closing(runner or LocalRunner(classifier)) as runner:
        mbox = None
        for unit, scanned in _in_order(runner, job, keep, plan(sources)):
            if isinstance(unit, Span):
                mbox = _SpanJoiner() if unit.is_aligned or not mbox else mbox
                scanned = mbox.joined(unit, scanned, partial(runner.submit, job, keep))
            yield scanned.results
            for error in scanned.errors:
                sources.on_error(error)
            sources.omitted.update(scanned.omitted)
            advance(scanned.bytes_read)


class _SpanJoiner:
    """Joins the spans of one mbox, in their order."""

    def __init__(self) -> None:
        self._position = self._reached = 0
        self._is_abandoned = False

    def joined(
        self, span: Span, scanned: Scanned[T], again: Callable[[Span], Callable[[], Scanned[T]]]
    ) -> Scanned[T]:
        if self._is_abandoned:
            return Scanned()
        if not span.is_aligned and self._reached >= span.stop:
            scanned = Scanned(ended=self._reached)  # it lies inside a message that began earlier
        elif not span.is_aligned and scanned.began != self._reached:
            scanned = again(span._replace(start=self._reached, is_aligned=True))()
        # Offsets mean nothing in another file. One that has only grown may just have new mail.
        change = change_since(span.planned, span.path)
        if change == "rewritten" or (change and span.stop == span.planned.st_size):
            self._is_abandoned = True
            scanned = Scanned() if change == "rewritten" else scanned
            scanned.errors.append(changed_while_read(span.path))
        self._is_abandoned |= not scanned.ended  # it could not be read
        scanned.results = [
            (StoredMessage(source, self._position + position, raw, separator), result)
            for (source, position, raw, separator), result in scanned.results
        ]
        self._position += scanned.messages + scanned.omitted["deleted"]
        self._reached = scanned.ended
        return scanned


def _in_order(
    runner: Runner, job: Job[Classifier, T], keep: Keep, units: Iterator[Unit]
) -> Iterator[tuple[Unit, Scanned[T]]]:
    running: deque[tuple[Unit, Callable[[], Scanned[T]]]] = deque()
    for unit in units:
        running.append((unit, runner.submit(job, keep, unit)))
        if len(running) > runner.window:
            oldest, result = running.popleft()
            yield oldest, result()
    while running:
        oldest, result = running.popleft()
        yield oldest, result()
