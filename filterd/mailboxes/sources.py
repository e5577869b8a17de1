"""Finding the messages in whatever a user points at. Nothing here ever writes."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Literal, NamedTuple

from filterd.errors import FilterdError
from filterd.mailboxes import names
from filterd.mailboxes.directory import open_guarded, real_directory
from filterd.mailboxes.formats import FileReader, Tally
from filterd.mailboxes.formats import StoredMessage as StoredMessage

STDIN = "-"

_INHERITED = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/\d+")


class MailFile(NamedTuple):
    path: str
    in_maildir: bool = False  # so it is one message, whatever it holds
    is_guarded: bool = False  # so it may be opened only by Sources.read, which minds users' links
    only: str = ""  # a path that leads on into this archive
    with_deleted: bool = False


def fail(error: FilterdError) -> None:
    raise error


class Sources:
    """The messages under some paths, in order. A file that cannot be read goes to `on_error`.

    With `guarded`, no user can lead root to files that are not that user's. With `with_deleted`,
    mail that is marked as deleted is read too.
    """

    def __init__(
        self,
        paths: Sequence[str | Path | MailFile],
        on_error: Callable[[FilterdError], None] = fail,
        guarded: bool = False,
        with_deleted: bool = False,
    ) -> None:
        self._paths = [str(path) for path in paths if not isinstance(path, MailFile)]
        self._found = [file for file in paths if isinstance(file, MailFile)]
        self.on_error = on_error
        self._tally = Tally(lambda error: self.on_error(error))
        self.omitted = self._tally.omitted
        self._with_deleted = with_deleted
        self._is_guarded = guarded and os.geteuid() == 0
        for path in self._paths:
            if path != STDIN and not Path(path).exists() and not _archive_around(path):
                raise FilterdError(f"{path}: no such file or folder")

    def __iter__(self) -> Iterator[StoredMessage]:
        return self.read(self.files())

    def files(self) -> Iterator[MailFile]:
        yield from self._found
        for path in self._paths:
            for file in self._files_at(path):
                yield file._replace(with_deleted=True) if self._with_deleted else file

    def total_bytes(self) -> int | None:
        """For a progress bar. None if that cannot be known without reading."""
        if not all(Path(path).is_file() or Path(path).is_dir() for path in self._paths):
            return None
        paths = [Path(file.path) for file in Sources(self._paths, lambda _: None).files()]
        if any(names.is_packed(path.name) for path in paths):
            return None
        return sum(path.stat().st_size for path in paths if path.exists())

    def read(self, files: Iterable[MailFile], folder: str = "") -> Iterator[StoredMessage]:
        for file in files:
            try:
                with _open(file, folder) as stream:
                    before = None if file.in_maildir else os.fstat(stream.fileno())
                    reader = FileReader(
                        stream, file.path, self._tally, file.only, file.with_deleted
                    )
                    yield from reader.messages(file.in_maildir)
                    if before and change_since(before, stream.fileno()):
                        raise changed_while_read(file.path)
            except (FilterdError, OSError) as error:
                self._report(file.path, error)

    def _report(self, path: str, error: FilterdError | OSError) -> None:
        self.on_error(
            FilterdError(f"{path}: {error.strerror}") if isinstance(error, OSError) else error
        )

    def _files_at(self, path: str) -> Iterator[MailFile]:
        if path == STDIN or _INHERITED.fullmatch(path):
            yield MailFile(path)
        elif not Path(path).exists() and (archive := _archive_around(path)):
            yield MailFile(archive, is_guarded=self._is_guarded, only=path.rstrip("/"))
        elif not Path(path).is_dir():
            yield MailFile(path, is_guarded=self._is_guarded)
        else:
            try:
                if self._is_guarded:
                    real_directory(path)
            except (FilterdError, OSError) as error:
                self._report(path, error)
            else:
                yield from self._walk(path, Path(path).name in ("cur", "new"))

    def _walk(self, folder: str, holds_deliveries: bool = False) -> Iterator[MailFile]:
        try:
            with os.scandir(folder) as listing:
                listed = sorted(
                    (e.name, e.is_dir(follow_symlinks=False), e.is_file()) for e in listing
                )
        except OSError as error:
            self._report(folder, error)
            return
        prefix = folder.rstrip("/") + "/"
        folders = [name for name, is_folder, _ in listed if is_folder]
        has_cur = "cur" in folders
        has_maildirs = any(is_maildir(Path(prefix + name)) for name in folders)
        for name, _, is_file in listed:
            if not is_file or names.is_bookkeeping(name, has_cur or has_maildirs):
                continue
            if names.is_deleted(name, holds_deliveries) and not self._with_deleted:
                self.omitted["deleted"] += 1
            else:
                yield MailFile(prefix + name, holds_deliveries, self._is_guarded)
        if has_cur:
            # new/ is listed first, so a message that moves on to cur/ cannot slip between the two.
            new = list(self._walk(prefix + "new", True)) if "new" in folders else []
            yield from self._walk(prefix + "cur", True)
            yield from new
            folders = [name for name in folders if name not in ("cur", "new")]
        for name in sorted(folders, key=lambda name: name != "new"):
            if has_cur and name in ("tmp", "sieve"):
                continue
            if names.is_bookkeeping_folder(prefix + name) and not names.is_bookkeeping_folder(
                folder
            ):
                continue
            if name[0] != "." or is_maildir(Path(prefix + name)):
                yield from self._walk(prefix + name)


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


def is_maildir(folder: Path) -> bool:
    return (folder / "cur").is_dir() or (folder / "new").is_dir()


def _open(file: MailFile, folder: str) -> AbstractContextManager[IO[bytes]]:
    if file.path == STDIN:
        return nullcontext(sys.stdin.buffer)
    path = os.path.join(folder, file.path)  # noqa: PTH118 (a Path for each of a million is slow)
    return open_guarded(path) if file.is_guarded else open(path, "rb")  # noqa: PTH123


def _archive_around(path: str) -> str | None:
    """The file that a path leads through, as the source of a message in an archive does."""
    while path := path.rpartition("/")[0]:
        if Path(path).is_file():
            return path
    return None
