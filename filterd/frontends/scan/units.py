"""Units of work, which say where mail is so that a worker can read it by itself.

An mbox is cut at arbitrary offsets, and each span owns the messages that start inside it. Only
reading from the top can tell for sure where a message starts, because a Content-Length may cover a
separator. So each span reports where it began and ended, and one that does not begin where the last
one ended is done again.

What is compressed or archived can only be read from the top. That is done here, and the messages
are handed out.
"""

import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal, NamedTuple, TypeVar

from filterd.classifier import Classifier
from filterd.errors import FilterdError
from filterd.mail.headers import STARTS_WITH_FIELD, header_block, message_start
from filterd.mailboxes import emlx, mbox, names
from filterd.mailboxes.formats import live_messages
from filterd.mailboxes.signs import OPENING_BYTES
from filterd.mailboxes.sources import STDIN, MailFile, Sources, StoredMessage
from filterd.mailboxes.tally import Omission, Tally
from filterd.runtime.pool import BATCH_MESSAGES, Job, run_batch
from filterd.submission import Submission

T = TypeVar("T")
Keep = Literal["nothing", "head", "all"]  # of each message's bytes, beside its result

UNIT_BYTES = 2 << 20
_UNIT_MESSAGES = 256
_PACKED_UNIT_BYTES = 64 << 10  # a packed file of more may hold enough mail for several workers


class Span(NamedTuple):
    path: str
    start: int
    stop: int
    is_undated: bool
    is_aligned: bool  # a separator is known to be at `start`
    planned: os.stat_result  # the file as it was when it was cut up
    with_deleted: bool = False


Unit = Span | list[MailFile] | list[StoredMessage]


@dataclass
class Scanned(Generic[T]):
    """What came of a unit. Positions in a span count from the span's first message."""

    results: list[tuple[StoredMessage, T]] = field(default_factory=list)
    errors: list[FilterdError] = field(default_factory=list)
    omitted: Counter[Omission] = field(default_factory=Counter)
    bytes_read: int = 0
    began: int = 0
    ended: int = 0
    messages: int = 0


def plan(sources: Sources) -> Iterator[Unit]:
    small: list[MailFile] = []
    small_bytes = 0
    for file in sources.files():
        size = _size(file)
        if size is not None and (_is_small(file, size) or file.is_delivery):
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
    yield from batches(sources.remote_messages(), _UNIT_MESSAGES)


def _is_small(file: MailFile, size: int) -> bool:
    return size <= (_PACKED_UNIT_BYTES if names.is_packed(file.path) else UNIT_BYTES)


def _size(file: MailFile) -> int | None:
    """None for what only this process can read, and only once."""
    try:
        status = os.stat(file.path)  # noqa: PTH116
    except OSError:
        return None
    if file.is_guarded and not _is_small(file, status.st_size) and not file.is_delivery:
        return None  # a span is opened by its path, which a user could swap for a link
    is_ours_alone = file.path == STDIN or file.path.startswith(("/dev/fd/", "/dev/std", "/proc/"))
    return status.st_size if stat.S_ISREG(status.st_mode) and not is_ours_alone else None


def _cut_up(file: MailFile, size: int | None, sources: Sources) -> Iterator[Unit]:
    opening = b""
    if size and not file.only and os.access(file.path, os.R_OK):
        with Path(file.path).open("rb") as stream:
            status = os.fstat(stream.fileno())
            size, opening = status.st_size, stream.read(OPENING_BYTES)
    if size and mbox.starts_mbox(opening):
        top, is_undated = message_start(opening), mbox.is_undated(opening)
        for start in range(top, size, UNIT_BYTES):
            stop = min(start + UNIT_BYTES, size)
            yield Span(file.path, start, stop, is_undated, start == top, status, file.with_deleted)
    elif STARTS_WITH_FIELD.match(opening) and b"\n" in opening[:257]:  # and so is no tar file
        yield [file]
    else:
        yield from batches(sources.read([file]), _UNIT_MESSAGES)


def batches(messages: Iterable[StoredMessage], most: int) -> Iterator[list[StoredMessage]]:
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
    job: Job[Classifier, T], keep: Keep, unit: Unit, folder: str, classifier: Classifier
) -> Scanned[T]:
    """In a worker. Relative paths start from `folder`."""
    scanned: Scanned[T] = Scanned()
    config = classifier.config
    for batch in batches(read_unit(unit, folder, scanned), BATCH_MESSAGES):
        submissions = [Submission(m.raw, relays=config.trusted_relays) for m in batch]
        results = run_batch(job, classifier, config.limits, submissions)
        scanned.results += zip((kept(message, keep) for message in batch), results, strict=True)
    return scanned


def kept(message: StoredMessage, keep: Keep) -> StoredMessage:
    if keep == "all":
        if emlx.lacks_attachments(message.source):
            raise FilterdError(
                f"{message.source}: a copy would lack the attachments, which Apple Mail keeps "
                "apart: use Mailbox > Export Mailbox there, and scan the export"
            )
        return message
    head = header_block(message.raw) if keep == "head" else b""
    return StoredMessage(message.source, message.position, head)


def read_unit(unit: Unit, folder: str, scanned: Scanned[T]) -> Iterator[StoredMessage]:
    for message in _read(unit, folder, scanned):
        scanned.messages += 1
        scanned.bytes_read += len(message.raw)
        yield message


def _read(unit: Unit, folder: str, scanned: Scanned[T]) -> Iterator[StoredMessage]:
    if not isinstance(unit, Span):
        sources = Sources([], scanned.errors.append)
        for item in unit:
            yield from sources.read([item], folder) if isinstance(item, MailFile) else [item]
        scanned.omitted += sources.omitted
        return
    try:
        with Path(folder, unit.path).open("rb", buffering=0) as stream:
            stream.seek(unit.start if unit.is_aligned else unit.start - 1)
            reader = mbox.Reader(b"", stream, unit.is_undated, stream.tell(), unit.stop)
            if not unit.is_aligned:
                reader.skip_to_separator()
            scanned.began = reader.offset
            tally = Tally(scanned.errors.append, scanned.omitted)
            yield from live_messages(reader, unit.path, tally, unit.with_deleted)
            scanned.ended = reader.offset
    except OSError as error:
        scanned.errors.append(FilterdError(f"{unit.path}: {error.strerror}"))
