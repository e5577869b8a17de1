"""What the state asks of a database. Its statements are written once, for SQLite and PostgreSQL.

They keep to what both read alike: `?` for values, ON CONFLICT, and the types BIGINT, TEXT, BYTEA
and DOUBLE PRECISION.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

# "read" changes nothing. The last two are never stored, and start as a copy of what is, or empty.
Mode = Literal["read", "write", "scratch", "memory"]
Dialect = Literal["sqlite", "postgresql"]

_VALUES_AT_ONCE = 500


class Schema(NamedTuple):
    """Tables that belong together. In SQLite they have a file of this name."""

    name: str
    format: int
    statements: Sequence[str]
    pragmas: Sequence[str] = ()  # for each SQLite connection that writes
    own_statements: Mapping[Dialect, Sequence[str]] = {}  # for what they do not read alike

    def statements_for(self, dialect: Dialect) -> list[str]:
        return [*self.statements, *self.own_statements.get(dialect, ())]


class Database(ABC):
    """One connection, for any thread. Unless it is for reading, the schema is set up if need be."""

    name: str  # for messages, so without a password
    dialect: Dialect

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    @abstractmethod
    def is_set_up(self) -> bool:
        """Raises FormatError if it is, but in another format."""

    @property
    @abstractmethod
    def is_stale(self) -> bool:
        """Whether what it was connected to has gone or been replaced."""

    @abstractmethod
    def run(self, statement: str, *values: object) -> list[Any]: ...

    @abstractmethod
    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...

    @abstractmethod
    def transaction(self, is_exclusive: bool = True) -> AbstractContextManager[None]:
        """One inside another is part of it. Exclusive ones of a schema wait for each other."""

    @abstractmethod
    def close(self) -> None: ...

    def run_among(self, statement: str, among: Collection[object], *first: object) -> Iterator[Any]:
        """For a statement whose last values are a list of any length, written `IN (...)`."""
        rest = iter(among)
        while some := list(islice(rest, _VALUES_AT_ONCE)):
            listed = statement.replace("(...)", f"({','.join('?' * len(some))})")
            yield from self.run(listed, *first, *some)
