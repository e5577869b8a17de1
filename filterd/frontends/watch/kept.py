"""Verified senders earn a user's trust by mail that the user has read, and then long kept."""

import heapq
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from filterd.errors import FilterdError
from filterd.frontends.filing.steps import Place
from filterd.frontends.watch.context import Context
from filterd.mailboxes.maildir import Entry, Maildir
from filterd.state.learned.contacts import Sighting
from filterd.state.learned.learner import Learner
from filterd.submission import Submission

DAY = 86_400

_WAIT_SECONDS = 3
_LONG = 30 * DAY
_MOST_AT_ONCE, _BYTES_READ = 200, 1 << 16


def note_kept_senders(context: Context, maildir: Maildir, places: Mapping[str, Place]) -> None:
    """Of the mail that has come of age since the last time, unless that was only hours ago.

    New mail is judged in this thread too, so state that is slow or down is left until tomorrow.
    """
    if not context.daemon.pipeline.learning.recall.is_unreadable:
        with suppress(TimeoutError):
            _note(context, maildir, places)


def _note(context: Context, maildir: Maildir, places: Mapping[str, Place]) -> None:
    learning, root = context.daemon.pipeline.learning, maildir.location.root
    since = context.wait_for(
        learning.change(partial(Learner.kept_until, maildir=root)), _WAIT_SECONDS
    )
    if (until := time.time() - _LONG) < since + DAY / 2:
        return
    of_age = (it for it in _read_mail(maildir, places) if since < it[0] <= until)
    times, submissions = [], []
    for delivered, entry in heapq.nlargest(_MOST_AT_ONCE, of_age):
        with suppress(OSError, FilterdError):
            if (content := maildir.read(entry, _BYTES_READ)).is_readable:
                times.append(delivered)
                submissions.append(
                    Submission(
                        content.raw, maildir=root, relays=context.daemon.config.trusted_relays
                    )
                )
    lessons = context.wait_for(learning.lessons(submissions, "ham"), _WAIT_SECONDS)

    def store(learner: Learner) -> None:
        owner = learner.owner_of(root, lessons)
        sightings = [
            Sighting(sender.key, "kept", owner, delivered, delivered)
            for lesson, delivered in zip(lessons, times, strict=True)
            if (sender := lesson.likeness.sender).is_genuine and sender.address
        ]
        learner.note_kept(root, sightings, until)

    context.wait_for(learning.change(store), _WAIT_SECONDS)


def _read_mail(maildir: Maildir, places: Mapping[str, Place]) -> Iterator[tuple[float, Entry]]:
    for folder in (name for name, place in places.items() if place in ("inbox", "ordinary")):
        for entry in maildir.entries(folder):
            flags = entry.name.flags
            with suppress(OSError):
                if "S" in flags and "T" not in flags and (status := maildir.status(entry)):
                    yield status.st_mtime, entry
