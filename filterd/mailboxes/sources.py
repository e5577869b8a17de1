"""Finding the messages in whatever a user points at. Nothing here ever writes."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal

from filterd.errors import FilterdError
from filterd.mailboxes import names
from filterd.mailboxes.directory import open_guarded
from filterd.mailboxes.formats import FileReader
from filterd.mailboxes.formats import StoredMessage as StoredMessage
from filterd.mailboxes.tally import Tally
from filterd.mailboxes.walk import STDIN as STDIN
from filterd.mailboxes.walk import MailFile as MailFile
from filterd.mailboxes.walk import Walk, archive_around

if TYPE_CHECKING:
    from filterd.mailboxes.imap.reading import ImapSource


def is_imap_url(path: str) -> bool:
    return path.lower().startswith(("imap://", "imaps://"))


def fail(error: FilterdError) -> None:
    raise error


class Sources:
    """The messages under some paths, in order. A file that cannot be read goes to `on_error`.

    `guarded` is for learning. No user can then lead root to files that are not that user's, and a
    file is read under each of its names, as one may be refused and another may lie in Junk. With
    `with_deleted`, mail that is marked as deleted is read too.
    """

    def __init__(
        self,
        paths: Sequence["str | Path | MailFile | ImapSource"],
        on_error: Callable[[FilterdError], None] = fail,
        guarded: bool = False,
        with_deleted: bool = False,
    ) -> None:
        self._paths = [str(path) for path in paths if isinstance(path, str | Path)]
        self._remote = [it for it in paths if not isinstance(it, str | Path | MailFile)]
        self._found = [file for file in paths if isinstance(file, MailFile)]
        self.on_error = on_error
        self._tally = Tally(lambda error: self.on_error(error))
        self.omitted = self._tally.omitted
        self._with_deleted = with_deleted
        self._guarded = guarded
        for path in self._paths:
            if path != STDIN and not Path(path).exists() and not archive_around(path):
                raise FilterdError(f"{path}: no such file or folder")

    def __iter__(self) -> Iterator[StoredMessage]:
        yield from self.read(self.files())
        yield from self.remote_messages()

    def remote_messages(self) -> Iterator[StoredMessage]:
        for source in self._remote:
            yield from source.messages(self._tally, self._with_deleted)

    def files(self) -> Iterator[MailFile]:
        yield from self._found
        yield from Walk(self._paths, self._tally, self._guarded, self._with_deleted)

    def total_bytes(self) -> int | None:
        """For a progress bar. None if that cannot be known without reading."""
        if self._remote or not all(
            Path(path).is_file() or Path(path).is_dir() for path in self._paths
        ):
            return None
        paths = [Path(file.path) for file in Sources(self._paths, lambda _: None).files()]
        if any(names.is_packed(path.name) for path in paths):
            return None
        return sum(path.stat().st_size for path in paths if path.exists())

    def read(self, files: Iterable[MailFile], folder: str = "") -> Iterator[StoredMessage]:
        for file in files:
            is_delivery = file.is_delivery
            try:
                with _open(file, folder) as stream:
                    before = None if is_delivery else os.fstat(stream.fileno())
                    reader = FileReader(
                        stream, file.path, self._tally, file.only, file.with_deleted, file.is_named
                    )
                    yield from reader.messages(is_delivery)
                    if before and change_since(before, stream.fileno()):
                        raise changed_while_read(file.path)
            except (FilterdError, OSError) as error:
                self._tally.failed(file.path, error, file.is_named)


def change_since(before: os.stat_result, file: str | int) -> Literal["grown", "rewritten"] | None:
    """What has become of a regular file. Clients compact an mbox in place, or replace it."""
    if not stat.S_ISREG(before.st_mode):
        return None
    try:
        now = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    except OSError:
        return "rewritten"
    if os.path.samestat(before, now) and now.st_size > before.st_size:
        return "grown"
    # Unlike the time of modification, this one cannot be put back, as mutt does.
    is_same = os.path.samestat(before, now) and now.st_ctime_ns == before.st_ctime_ns
    return None if is_same and now.st_size == before.st_size else "rewritten"


def changed_while_read(path: str) -> FilterdError:
    return FilterdError(f"{path} changed while it was being read: try again, or use a copy")


def _open(file: MailFile, folder: str) -> AbstractContextManager[IO[bytes]]:
    if file.path == STDIN:
        return nullcontext(sys.stdin.buffer)
    path = os.path.join(folder, file.path)  # noqa: PTH118 (a Path for each of a million is slow)
    return open_guarded(path) if file.is_guarded else open(path, "rb")  # noqa: PTH123
