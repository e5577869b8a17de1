"""Where quarantined messages lie: in files, or in the database that several hosts share.

Either way a message is stored durably and in one step, so a crash leaves it whole or absent.
"""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

from filterd.errors import FilterdError
from filterd.files import PARTIAL_PREFIX, make_private_folder, new_file, sync_folder
from filterd.state.link import Link
from filterd.state.quarantined import ID

if TYPE_CHECKING:
    from filterd.state.postgresql import PostgresqlDatabase

# Part 0 is the heading.
PARTS_TABLE = (
    "CREATE TABLE quarantine_parts"
    " (id TEXT, number BIGINT, content BYTEA NOT NULL, PRIMARY KEY (number, id))",
    "CREATE INDEX quarantine_parts_by_id ON quarantine_parts (id)",
)

_PART_BYTES = 1 << 20
_ABANDONED_SECONDS = 86_400


class Stored(NamedTuple):
    heading: bytes  # with its line feed
    raw: bytes


class Storage(Protocol):
    @property
    def place(self) -> str: ...

    def names(self) -> list[str]: ...

    def headings(self, names: Sequence[str]) -> dict[str, tuple[bytes, int] | OSError]:
        """With the size of what follows. Those that are not there are left out."""
        ...

    def open(self, name: str) -> AbstractContextManager[Stored]:
        """Locked against others who open it. Raises MissingError."""
        ...

    def write(self, name: str, stored: Stored) -> None: ...

    def delete(self, name: str) -> None: ...


class MissingError(FilterdError):
    def __init__(self, name: str, place: str) -> None:
        super().__init__(f"there is no message {name!r} in {place}")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.place = path, str(path)

    def names(self) -> list[str]:
        try:
            return list(filter(ID.fullmatch, os.listdir(self.path)))  # noqa: PTH208 (far faster)
        except FileNotFoundError:
            return []

    def headings(self, names: Sequence[str]) -> dict[str, tuple[bytes, int] | OSError]:
        found: dict[str, tuple[bytes, int] | OSError] = {}
        for name in names:
            try:
                with suppress(FileNotFoundError), open(f"{self.path}/{name}", "rb") as file:  # noqa: PTH123
                    heading = file.readline()
                    found[name] = heading, os.fstat(file.fileno()).st_size - len(heading)
            except OSError as error:
                found[name] = error
        return found

    @contextmanager
    def open(self, name: str) -> Iterator[Stored]:
        path = self.path / name
        while True:
            try:
                file = path.open("rb")
            except FileNotFoundError:
                raise MissingError(name, self.place) from None
            with file:
                fcntl.flock(file, fcntl.LOCK_EX)
                # Whoever had the lock may have removed it, or written it anew for fewer recipients.
                if _is_at(path, file.fileno()):
                    yield Stored(file.readline(), file.read())
                    return

    def write(self, name: str, stored: Stored) -> None:
        make_private_folder(self.path)
        with new_file(self.path / name, overwrite=True, is_state=True) as file:
            file.writelines(stored)

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)
        sync_folder(self.path)

    def sweep(self) -> None:
        """Remove what a crash left half written. No sender was told that it had been accepted."""
        for path in self.path.glob(f"{PARTIAL_PREFIX}*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()


class Table:
    def __init__(self, link: Link, place: str) -> None:
        self._link, self.place = link, place

    def names(self) -> list[str]:
        query = "SELECT string_agg(id, ' ') FROM quarantine_parts WHERE number = 0"  # far faster
        with self._link.reading() as database:
            return ((database and database.run(query)[0][0]) or "").split()

    def headings(self, names: Sequence[str]) -> dict[str, tuple[bytes, int] | OSError]:
        query = (
            "SELECT id, content, (SELECT coalesce(sum(length(content)), 0) FROM quarantine_parts"
            " WHERE id = heading.id AND number > 0)"
            " FROM quarantine_parts AS heading WHERE number = 0 AND id IN (...)"
        )
        with self._link.writing() as database:
            return {name: (line, size) for name, line, size in database.run_among(query, names)}

    @contextmanager
    def open(self, name: str) -> Iterator[Stored]:
        query = "SELECT content FROM quarantine_parts WHERE number = ? AND id = ?"
        with self._link.writing() as database, cast("PostgresqlDatabase", database).locked(name):
            parts: list[bytes] = []
            while rows := database.run(query, len(parts), name):
                parts.append(rows[0][0])
            if not parts:
                raise MissingError(name, self.place)
            yield Stored(parts[0], b"".join(parts[1:]))

    def write(self, name: str, stored: Stored) -> None:
        insert = "INSERT INTO quarantine_parts VALUES (?, ?, ?)"
        with self._link.writing() as database, database.transaction(is_exclusive=False):
            self.delete(name)
            database.run(insert, name, 0, stored.heading)
            for number, start in enumerate(range(0, len(stored.raw), _PART_BYTES), 1):
                database.run(insert, name, number, stored.raw[start : start + _PART_BYTES])

    def delete(self, name: str) -> None:
        with self._link.writing() as database:
            database.run("DELETE FROM quarantine_parts WHERE id = ?", name)


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
