"""Quarantined mail: one file a message, which is a line of JSON and then the message's exact bytes.

One file means one atomic rename, so a crash leaves a message either whole or absent.
"""

import fcntl
import json
import os
import re
import secrets
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Annotated, Final, Literal, Self

from filterd.errors import DamagedError, FilterdError, FormatError, cause_of
from filterd.files import PARTIAL_PREFIX, make_private_folder, new_file, sync_folder
from filterd.schema import Between, SchemaError, build
from filterd.submission import Envelope
from filterd.verdict import Verdict

FORMAT: Final = 1

_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{10}")
_ID_TIME = "%Y%m%d-%H%M%S"
_ABANDONED_SECONDS = 86_400
_EVER = (-1e10, 1e11)  # the times that can be shown as dates


@dataclass(frozen=True)
class Quarantined:
    """A file's first line. The names of its fields are part of the format."""

    format: Literal[1]
    id: str
    arrived: Annotated[float, Between(*_EVER)]  # earlier than its ID, for old mail in a maildir
    size: int
    envelope: Envelope
    score: float
    points: float
    reasons: tuple[str, ...]
    author: str
    subject: str

    @classmethod
    def new(cls, raw: bytes, envelope: Envelope, verdict: Verdict, arrived: float) -> Self:
        name = f"{datetime.now(UTC):{_ID_TIME}}-{secrets.token_hex(5)}"
        arrived = min(max(arrived, _EVER[0]), _EVER[1])  # a user can give a file any time
        found = (verdict.score, verdict.points, tuple(map(str, verdict.reasons)))
        return cls(
            FORMAT, name, arrived, len(raw), envelope, *found, verdict.sender, verdict.subject
        )


def is_older(name: str, days: float) -> bool:
    """Whether the message with this ID has been in the quarantine for that long."""
    limit = time.strftime(_ID_TIME, time.gmtime(max(time.time() - days * 86_400, 0)))
    return name[: len(limit)] <= limit


def is_match(wanted: str | None, address: str) -> bool:
    """A whole address, or a domain. Never a fragment: ann@ must not release joann@'s mail."""
    address = address.lower()
    return wanted is None or wanted.lower().strip("@<>").rstrip("/") in (
        address,
        address.rpartition("@")[2],
    )


class Quarantine:
    def __init__(self, state_directory: Path) -> None:
        self.folder = state_directory / "quarantine"

    def add(self, raw: bytes, envelope: Envelope, verdict: Verdict) -> Quarantined:
        """Returns once the message is on disk. Blocks, so daemons call it in a thread."""
        entry = Quarantined.new(raw, envelope, verdict, time.time())
        self.write(entry, raw)
        return entry

    def write(self, entry: Quarantined, raw: bytes) -> None:
        make_private_folder(self.folder)
        with new_file(self.folder / entry.id, overwrite=True, is_state=True) as file:
            file.writelines((json.dumps(asdict(entry)).encode(), b"\n", raw))

    def names(self, ids: Sequence[str] = ()) -> list[str]:
        """The given IDs, which must exist, or else all, oldest first."""
        if ids or not self.folder.exists():
            return [self._existing(name).name for name in dict.fromkeys(ids)]
        return sorted(path.name for path in self.folder.iterdir() if _ID.fullmatch(path.name))

    def entries(
        self, on_error: Callable[[FilterdError], None], ids: Sequence[str] = ()
    ) -> Iterator[Quarantined]:
        """One whose message is cut short is given, and reported too."""
        for name in self.names(ids):
            try:
                with suppress(FileNotFoundError):
                    with (self.folder / name).open("rb") as file:
                        entry = _read_heading(self.folder / name, file)
                        size = os.fstat(file.fileno()).st_size - file.tell()
                    yield entry
                    self.check_size(entry, size)
            except (FilterdError, OSError) as error:
                on_error(FilterdError(cause_of(error)))

    @contextmanager
    def open(self, name: str, may_be_cut: bool = False) -> Iterator[tuple[Quarantined, bytes]]:
        """A message, locked so that two releases at once cannot deliver it twice."""
        with self._locked(name) as file:
            entry, raw = _read_heading(self.folder / name, file), file.read()
            if not may_be_cut:
                self.check_size(entry, len(raw))
            yield entry, raw

    def check_size(self, entry: Quarantined, size: int) -> None:
        if size != entry.size:
            path = self.folder / entry.id
            raise DamagedError(f"{path} is damaged: it has {size} of {entry.size} bytes")

    def remains(self, name: str) -> bytes:
        """What follows the first line, for a file in which that is damaged."""
        return self._existing(name).read_bytes().partition(b"\n")[2]

    def drop_recipients(self, entry: Quarantined, raw: bytes, rcpt_to: Collection[str]) -> None:
        """Inside `open`. The message goes with its last recipient."""
        left = tuple(to for to in entry.envelope.rcpt_to if to not in rcpt_to)
        if not left:
            self.delete(entry.id)
        elif rcpt_to:
            self.write(replace(entry, envelope=replace(entry.envelope, rcpt_to=left)), raw)

    def delete(self, name: str) -> None:
        self._existing(name).unlink()
        sync_folder(self.folder)

    def sweep(self) -> None:
        """Remove what a crash left half written. No sender was told that it had been accepted."""
        for path in self.folder.glob(f"{PARTIAL_PREFIX}*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()

    @contextmanager
    def _locked(self, name: str) -> Iterator[IO[bytes]]:
        with self._existing(name).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not os.path.samestat(os.fstat(file.fileno()), self._existing(name).stat()):
                raise FilterdError(f"{name} has just been changed by another command: try again")
            yield file

    def _existing(self, name: str) -> Path:
        if not _ID.fullmatch(name) or not (self.folder / name).exists():
            raise FilterdError(f"there is no message {name!r} in {self.folder}")
        return self.folder / name


def _read_heading(path: Path, file: IO[bytes]) -> Quarantined:
    try:
        heading = json.loads(file.readline())
        found = heading.get("format") if isinstance(heading, dict) else None
        if isinstance(found, int) and found > FORMAT:
            raise FormatError(path, found, FORMAT)
        # The file's name is the ID, whatever the line says, so that no other file is touched.
        return replace(build(Quarantined, heading), id=path.name)
    except (ValueError, RecursionError, SchemaError) as error:
        raise DamagedError(f"{path} is damaged: {error}") from error
