"""Finding the messages in whatever a user points at. Nothing here ever writes."""

import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Literal, NamedTuple, cast

from filterd.errors import FilterdError
from filterd.mail import headers
from filterd.mailboxes import mbox
from filterd.mailboxes.compression import GZIP_MAGIC, Gunzipped
from filterd.mailboxes.directory import open_guarded, real_directory

STDIN = "-"

OPENING_BYTES = 1 << 16
_INHERITED = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/\d+")
_MAIL_FIELDS = headers.FieldParser(
    *"from to subject date received return-path message-id mime-version content-type "
    "delivered-to".split()
)
# What mail programs keep beside the mail.
_BOOKKEEPING = re.compile(
    r"\.|dovecot|courier|maildir(?:folder|size)$|subscriptions$|Thumbs\.db$|desktop\.ini$"
    r"|(?:msgFilterRules|popstate)\.dat$|filterlog\.html$|table_of_contents$|.*\.(?:msf|lock)$"
)


class MailFile(NamedTuple):
    path: str
    in_maildir: bool = False  # so it is one message, whatever it holds
    is_guarded: bool = False  # so it may be opened only by Sources.read, which minds users' links


class StoredMessage(NamedTuple):
    source: str
    position: int
    raw: bytes
    separator: bytes = mbox.DEFAULT_SEPARATOR


def fail(error: FilterdError) -> None:
    raise error


class Sources:
    """The messages under some paths, in order. A file that cannot be read goes to `on_error`.

    With `guarded`, no user can lead root to files that are not that user's.
    """

    def __init__(
        self,
        paths: Sequence[str | Path | MailFile],
        on_error: Callable[[FilterdError], None] = fail,
        guarded: bool = False,
    ) -> None:
        self._paths = [str(path) for path in paths if not isinstance(path, MailFile)]
        self._found = [file for file in paths if isinstance(file, MailFile)]
        self.on_error = on_error
        self._is_guarded = guarded and os.geteuid() == 0
        for path in self._paths:
            if path != STDIN and not Path(path).exists():
                raise FilterdError(f"{path}: no such file or folder")

    def __iter__(self) -> Iterator[StoredMessage]:
        return self.read(self.files())

    def files(self) -> Iterator[MailFile]:
        yield from self._found
        for path in self._paths:
            yield from self._files_at(path)

    def total_bytes(self) -> int | None:
        """For a progress bar. None if that cannot be known without reading."""
        if not all(Path(path).is_file() or Path(path).is_dir() for path in self._paths):
            return None
        paths = [Path(file.path) for file in Sources(self._paths, lambda _: None).files()]
        if any(path.suffix == ".gz" for path in paths):
            return None
        return sum(path.stat().st_size for path in paths if path.exists())

    def read(self, files: Iterable[MailFile], folder: str = "") -> Iterator[StoredMessage]:
        for file in files:
            try:
                with _open(file, folder) as stream:
                    before = None if file.in_maildir else os.fstat(stream.fileno())
                    yield from _messages(file, stream)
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
                names = sorted(
                    (e.name, e.is_dir(follow_symlinks=False), e.is_file()) for e in listing
                )
        except OSError as error:
            self._report(folder, error)
            return
        prefix = folder.rstrip("/") + "/"
        folders = [name for name, is_folder, _ in names if is_folder]
        in_maildir = "cur" in folders or "new" in folders
        for name, _, is_file in names:
            if is_file and not _BOOKKEEPING.match(name):
                yield MailFile(prefix + name, holds_deliveries, self._is_guarded)
        if "cur" in folders:
            # new/ is listed first, so a message that moves on to cur/ cannot slip between the two.
            new = list(self._walk(prefix + "new", True)) if "new" in folders else []
            yield from self._walk(prefix + "cur", True)
            yield from new
            folders = [name for name in folders if name not in ("cur", "new")]
        for name in sorted(folders, key=lambda name: name != "new"):
            if in_maildir and name in ("tmp", "sieve"):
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


class _Filtered(io.RawIOBase):
    """A stream with its opening put back, and perhaps old Macintosh line ends translated."""

    def __init__(self, opening: bytes, rest: IO[bytes], cr_is_newline: bool = False) -> None:
        self._opening, self._rest, self._cr_is_newline = io.BytesIO(opening), rest, cr_is_newline

    def read(self, size: int = -1) -> bytes:
        data = self._opening.read(size)
        data += self._rest.read(size - len(data) if size >= 0 else -1)
        return data.replace(b"\r", b"\n") if self._cr_is_newline else data


def _messages(file: MailFile, stream: IO[bytes]) -> Iterator[StoredMessage]:
    opening = stream.read(OPENING_BYTES)
    if opening.startswith(GZIP_MAGIC):
        stream = cast(IO[bytes], Gunzipped(cast(IO[bytes], _Filtered(opening, stream)), file.path))
        opening = stream.read(OPENING_BYTES)
    if b"\r" in opening and b"\n" not in opening and not file.in_maildir:
        stream = cast(IO[bytes], _Filtered(opening, stream, cr_is_newline=True))
        opening = stream.read(OPENING_BYTES)
    if not file.in_maildir and mbox.starts_mbox(opening):
        for position, entry in enumerate(mbox.Reader.from_top(opening, stream)):
            yield StoredMessage(file.path, position, entry.raw, entry.separator)
    elif file.in_maildir or _starts_message(opening):
        yield StoredMessage(file.path, 0, opening + stream.read())
    elif opening.strip(b"\xef\xbb\xbf \t\r\n") or len(opening) == OPENING_BYTES:
        raise FilterdError(
            f'{file.path}: not mail: it starts with neither headers nor a "From " line'
        )


def _starts_message(opening: bytes) -> bool:
    head = headers.header_block(opening)
    fields = len(_MAIL_FIELDS.as_written(head))
    if headers.STARTS_WITH_FIELD.match(head):
        return fields >= 1
    # After a junk line one field may be chance, and a separator means an mbox with a damaged top.
    return fields >= 2 and not mbox.has_separator(opening)
