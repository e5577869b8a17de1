"""Held mail: one file a message, which is a line of JSON and then the message's exact bytes.

One file means one atomic rename, so a crash leaves a message either whole or absent.
"""

import fcntl
import json
import os
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Self

from filterd.errors import FilterdError
from filterd.files import PARTIAL_PREFIX, make_private_folder, new_file, sync_folder
from filterd.schema import SchemaError, build
from filterd.verdict import Verdict

FORMAT = 1

_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{10}")
_ID_TIME = "%Y%m%d-%H%M%S"
_PATH = re.compile(r'\s*(?:<((?:"(?:[^"\\]|\\.)*"|[^>])*)>|(\S*))')
_ABANDONED_SECONDS = 86_400


@dataclass(frozen=True)
class Envelope:
    """Where a message was going: to SMTP recipients, or into a maildir."""

    mail_from: str = "<>"  # as it followed "MAIL FROM:", parameters included
    rcpt_to: tuple[str, ...] = ()  # each as it followed "RCPT TO:"
    relay: str | None = None  # the next hop, where the server that held it knew one
    maildir: str | None = None
    file_name: str | None = None  # in that maildir

    @property
    def sender(self) -> str:
        return address_in(self.mail_from)

    @property
    def recipients(self) -> list[str]:
        return [self.maildir] if self.maildir else list(map(address_in, self.rcpt_to))


@dataclass(frozen=True)
class Held:
    format: int
    id: str
    arrived: float
    size: int
    envelope: Envelope
    score: float
    points: float
    reasons: tuple[str, ...]
    author: str
    subject: str

    @property
    def held_since(self) -> float:
        """Later than `arrived` for old mail that the watcher took from a maildir."""
        return datetime.strptime(self.id[:15], _ID_TIME).replace(tzinfo=UTC).timestamp()

    @classmethod
    def new(cls, raw: bytes, envelope: Envelope, verdict: Verdict, arrived: float | None) -> Self:
        arrived = time.time() if arrived is None else arrived
        name = f"{datetime.now(UTC):{_ID_TIME}}-{secrets.token_hex(5)}"
        found = (verdict.score, verdict.points, tuple(map(str, verdict.reasons)))
        return cls(
            FORMAT, name, arrived, len(raw), envelope, *found, verdict.sender, verdict.subject
        )


def address_in(argument: str) -> str:
    """The address in what follows "MAIL FROM:" or "RCPT TO:"."""
    found = _PATH.match(argument)
    return (found[1] or found[2] or "") if found else ""


def split_path(argument: str, start: int) -> tuple[str, list[str]]:
    """A MAIL or RCPT argument up to the end of the path at `start`, and its parameters."""
    found = _PATH.match(argument, start)
    end = found.end() if found else start
    return argument[:end], argument[end:].split()


class Quarantine:
    def __init__(self, state_directory: Path) -> None:
        self.folder = state_directory / "quarantine"

    def hold(
        self, raw: bytes, envelope: Envelope, verdict: Verdict, arrived: float | None = None
    ) -> Held:
        """Returns once the message is on disk. Blocks, so daemons call it in a thread."""
        held = Held.new(raw, envelope, verdict, arrived)
        make_private_folder(self.folder)
        self.rewrite(held, raw)
        return held

    def rewrite(self, held: Held, raw: bytes) -> None:
        with new_file(self.folder / held.id, overwrite=True, is_state=True) as file:
            file.writelines((json.dumps(asdict(held)).encode(), b"\n", raw))

    def entries(
        self, on_error: Callable[[FilterdError], None], ids: Sequence[str] = ()
    ) -> Iterator[Held]:
        """Those with the given IDs, or else all, oldest first."""
        paths = [self._existing(name) for name in dict.fromkeys(ids)]
        if not ids and self.folder.exists():
            paths = sorted(path for path in self.folder.iterdir() if _ID.fullmatch(path.name))
        for path in paths:
            try:
                with suppress(FileNotFoundError), path.open("rb") as file:
                    yield _read_heading(path, file)
            except FilterdError as error:
                on_error(error)

    @contextmanager
    def open(self, name: str) -> Iterator[tuple[Held, bytes]]:
        """A message, locked so that two releases at once cannot deliver it twice."""
        path = self._existing(name)
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not os.path.samestat(os.fstat(file.fileno()), self._existing(name).stat()):
                raise FilterdError(f"{name} has just been changed by another command: try again")
            held, raw = _read_heading(path, file), file.read()
            if len(raw) != held.size:
                raise FilterdError(f"{path} is damaged: it has {len(raw)} of {held.size} bytes")
            yield held, raw

    def delete(self, name: str) -> None:
        self._existing(name).unlink()
        sync_folder(self.folder)

    def sweep(self) -> None:
        """Remove what a crash left half written. No sender was told that it had been accepted."""
        for path in self.folder.glob(f"{PARTIAL_PREFIX}*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()

    def _existing(self, name: str) -> Path:
        if not _ID.fullmatch(name) or not (self.folder / name).exists():
            raise FilterdError(f"there is no message {name!r} in {self.folder}")
        return self.folder / name


def _read_heading(path: Path, file: IO[bytes]) -> Held:
    try:
        heading = json.loads(file.readline())
        if isinstance(heading, dict) and heading.get("format", FORMAT) != FORMAT:
            raise FilterdError(
                f"{path} has format {heading['format']}, and this filterd reads format {FORMAT}"
            )
        return build(Held, heading)
    except (ValueError, SchemaError) as error:
        raise FilterdError(f"{path} is damaged: {error}") from error
