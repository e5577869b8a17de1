"""Units of work, which say where mail is so that a worker can read it by itself.

An mbox is cut at arbitrary offsets, and each span owns the messages that start inside it. Only
reading from the top can tell for sure where a message starts, because a Content-Length may cover a
separator. So each span reports where it began and ended, and one that does not begin where the last
one ended is done again.
"""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal, NamedTuple, TypeVar

from filterd.classifier import Classifier
from filterd.errors import FilterdError
from filterd.mail import mime
from filterd.mailboxes import mbox
from filterd.mailboxes.sources import (
    GZIP_MAGIC,
    OPENING_BYTES,
    STDIN,
    MailFile,
    Sources,
    StoredMessage,
)

T = TypeVar("T")
Job = Callable[[Classifier, list[bytes]], list[T]]
Keep = Literal["nothing", "head", "all"]  # of each message's bytes, beside its result

UNIT_BYTES = 2 << 20
_UNIT_MESSAGES = 256
_BATCH_MESSAGES = 128
_LONGEST_HEAD = 1 << 16


class Span(NamedTuple):
    path: str
    start: int
    stop: int
    is_undated: bool
    is_aligned: bool  # a separator is known to be at `start`


Unit = Span | list[MailFile] | list[StoredMessage]


@dataclass
class Outcome(Generic[T]):
    """Positions in a span count from the span's first message."""

    results: list[tuple[StoredMessage, T]] = field(default_factory=list)
    errors: list[FilterdError] = field(default_factory=list)
    bytes_read: int = 0
    began: int = 0
    ended: int = 0


def plan(sources: Sources) -> Iterator[Unit]:
    small: list[MailFile] = []
    small_bytes = 0
    for file in sources.files():
        size = _size(file)
        if size is not None and (size <= UNIT_BYTES or file.in_maildir):
            small.append(file)
            small_bytes += size
            if len(small) < _UNIT_MESSAGES and small_bytes < UNIT_BYTES:
                continue
            yield small
        else:
            yield from [small] if small else []
            yield from _cut_up(file, size, sources)
        small, small_bytes = [], 0
    yield from [small] if small else []


def _size(file: MailFile) -> int | None:
    """None for what only this process can read, and only once."""
    try:
        status = os.stat(file.path)  # noqa: PTH116
    except OSError:
        return None
    is_ours_alone = file.path == STDIN or file.path.startswith(("/dev/fd/", "/dev/std", "/proc/"))
    return status.st_size if stat.S_ISREG(status.st_mode) and not is_ours_alone else None


def _cut_up(file: MailFile, size: int | None, sources: Sources) -> Iterator[Unit]:
    opening = b""
    if size and os.access(file.path, os.R_OK):
        with Path(file.path).open("rb") as stream:
            opening = stream.read(OPENING_BYTES)
    if size and mbox.starts_mbox(opening):
        top, is_undated = mime.message_start(opening), mbox.is_undated(opening)
        for start in range(top, size, UNIT_BYTES):
            yield Span(file.path, start, min(start + UNIT_BYTES, size), is_undated, start == top)
    elif opening and not opening.startswith(GZIP_MAGIC) and b"\n" in opening:
        yield [file]
    else:
        yield from _batches(sources.read([file]), _UNIT_MESSAGES)


def _batches(messages: Iterable[StoredMessage], most: int) -> Iterator[list[StoredMessage]]:
    batch, size = [], 0
    for message in messages:
        batch.append(message)
        size += len(message.raw)
        if len(batch) >= most or size >= UNIT_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def work(
    classifier: Classifier, job: Job[T], keep: Keep, unit: Unit, folder: str = ""
) -> Outcome[T]:
    """Relative paths start from `folder`."""
    outcome: Outcome[T] = Outcome()
    for batch in _batches(_read(unit, folder, outcome), _BATCH_MESSAGES):
        raws = [message.raw for message in batch]
        outcome.bytes_read += sum(map(len, raws))
        if keep != "all":
            batch = [StoredMessage(m.source, m.position, _kept(m.raw, keep)) for m in batch]
        outcome.results += zip(batch, job(classifier, raws), strict=True)
    return outcome


def head_of(raw: bytes) -> bytes:
    return raw[: mime.header_end(raw, mime.message_start(raw), min(len(raw), _LONGEST_HEAD))[0]]


def _kept(raw: bytes, keep: Keep) -> bytes:
    return head_of(raw) if keep == "head" else b""


def _read(unit: Unit, folder: str, outcome: Outcome[T]) -> Iterator[StoredMessage]:
    if not isinstance(unit, Span):
        sources = Sources([], outcome.errors.append)
        for item in unit:
            yield from sources.read([item], folder) if isinstance(item, MailFile) else [item]
        return
    try:
        with Path(folder, unit.path).open("rb", buffering=0) as stream:
            stream.seek(unit.start if unit.is_aligned else unit.start - 1)
            reader = mbox.Reader(b"", stream, unit.is_undated, stream.tell(), unit.stop)
            if not unit.is_aligned:
                reader.skip_to_separator()
            outcome.began = reader.offset
            for position, entry in enumerate(reader):
                yield StoredMessage(unit.path, position, entry.raw, entry.separator)
            outcome.ended = reader.offset
    except OSError as error:
        raise FilterdError(f"{unit.path}: {error.strerror}") from error
