"""Taking over format 1: a file for the site, and one for each maildir under `maildirs/`.

Each is taken over in one transaction, and doing so twice changes nothing. None is deleted.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import numpy as np

from filterd.errors import DamagedError, FilterdError, FormatError
from filterd.files import open_private
from filterd.learning.model import Sparse
from filterd.state.database import Schema
from filterd.state.learned.learner import Learner
from filterd.state.learned.tables import Row, decoding
from filterd.state.sqlite import SqliteDatabase
from filterd.users import SITE

_SCHEMA = Schema("learned", 1, ())
_FILE, _PENDING, _DONE = "learned.sqlite", "learned.sqlite.pending", "learned.sqlite.format-1"
# The folder itself is never touched, as it may also hold mail.
_MAILDIRS, _MAILDIRS_DONE = "maildirs", "maildirs.converted"
_SENT_MARGIN = 3.0
_WAIT_SECONDS = 30


def is_waiting(directory: Path) -> bool:
    return (
        (directory / _PENDING).exists()
        or _has_maildirs(directory)
        or is_format_1(directory / _FILE)
    )


def migrate(directory: Path, learner: Learner) -> list[FilterdError]:
    """Gives the errors of files that are damaged, which hold up no other."""
    with _locked(directory):
        if is_format_1(directory / _FILE):  # its name is needed for the new format
            (directory / _FILE).rename(directory / _PENDING)
        errors = take_over_all(directory, learner)
        if (directory / _PENDING).exists():
            free = (directory / (_DONE + f".{it}" * bool(it)) for it in count())
            (directory / _PENDING).rename(next(path for path in free if not path.exists()))
        if _has_maildirs(directory):
            os.close(open_private(directory / _MAILDIRS_DONE))
    return errors


def _has_maildirs(directory: Path) -> bool:
    return (directory / _MAILDIRS).is_dir() and not (directory / _MAILDIRS_DONE).exists()


def take_over_all(directory: Path, learner: Learner | None) -> list[FilterdError]:
    """Without changing the files. With no `learner`, they are only checked."""
    of_site = [it for it in (directory / _FILE, directory / _PENDING) if is_format_1(it)]
    top, errors = directory / _MAILDIRS, list[FilterdError]()
    for path in (*of_site, *sorted(top.rglob(_FILE) if _has_maildirs(directory) else ())):
        try:
            rows, weights = _read(path)
        except (DamagedError, FormatError) as error:
            errors.append(error)
            continue
        if learner and path in of_site:
            learner.take_over(SITE, rows, weights)
        elif learner:
            owner = learner.owner_of_maildir(f"/{path.parent.relative_to(top)}")
            learner.take_over(owner, rows, weights)
    return errors


def _read(path: Path) -> tuple[list[Row], Sparse]:
    with SqliteDatabase(path, _SCHEMA, "read", _WAIT_SECONDS) as database, decoding(database):
        if not database.is_set_up:
            return [], Sparse()
        masked = [feature for (feature,) in database.run("SELECT feature FROM own_traits")]
        rows = []
        # Those without a margin are anchors.
        query = "SELECT id, key, sign, margin, strength, features FROM examples WHERE margin > 0"
        for number, key, sign, margin, strength, stored in database.run(query):
            label = "spam" if sign > 0 else "sent" if margin == _SENT_MARGIN else "ham"
            features = np.frombuffer(stored, "<u4")
            if kept := (features[~np.isin(features, masked)] if masked else features).tobytes():
                rows.append(Row(key, number, label, margin, strength, "told", 0, 0, 0, kept))
        return rows, Sparse.from_bytes(database.run("SELECT weights FROM model")[0][0])


def is_format_1(path: Path) -> bool:
    try:
        with closing(SqliteDatabase(path, _SCHEMA, "read", _WAIT_SECONDS)) as database:
            return database.stored_format == _SCHEMA.format
    except (FileNotFoundError, NotADirectoryError, DamagedError):
        return False


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a worker that was just forked has a copy
        os.close(descriptor)
