"""A backup: a tar file of a state directory, whichever database the state was in.

It can be made while daemons run, and restored into either kind of database.
"""

import hashlib
import io
import json
import shutil
import tarfile
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from filterd.config import Config
from filterd.errors import DamagedError, FilterdError, FormatError
from filterd.files import make_private_folder, new_file
from filterd.state.access import Access
from filterd.state.database import Database
from filterd.state.imap_ledger import ImapLedger
from filterd.state.learned import Learned, contacts
from filterd.state.learned.learner import Learner, rows_of
from filterd.state.learned.models import Models
from filterd.state.learned.tables import SCHEMA, TABLES
from filterd.state.ledger import Ledger
from filterd.state.link import Link, sqlite_path
from filterd.state.quarantine import Quarantine
from filterd.state.quarantine_storage import MissingError, Stored
from filterd.state.quarantined import ID
from filterd.state.sender_lists import Entry, SenderLists
from filterd.state.sqlite import check_integrity

FORMAT = 1
OnError = Callable[[FilterdError], None]

# The last holds a checksum, since tar has none, and a file cut between members looks whole.
_OPENING, _END = "filterd-backup", "sha256"
_LISTS, _SECRETS = "lists.json", "console.json"
_LEARNED = sqlite_path(Path(), SCHEMA).name
_LEDGERS = {kind.file: kind for kind in (Ledger, ImapLedger)}
_WAIT_SECONDS = 300


def back_up(config: Config, file: IO[bytes], on_error: OnError) -> Counter[str]:
    """Counts the "lessons" and the "quarantined". One part that is damaged costs no other."""
    counts, digest = Counter[str](), hashlib.sha256()

    def add(name: str, content: bytes) -> None:
        member = tarfile.TarInfo(name)
        member.size, member.mode, member.mtime = len(content), 0o600, int(time.time())
        archive.addfile(member, io.BytesIO(content))
        digest.update(name.encode())
        digest.update(content)

    with tarfile.open(fileobj=file, mode="w|") as archive:
        add(_OPENING, b"%d\n" % FORMAT)
        with closing(Quarantine(config)) as quarantine:
            for name in quarantine.names():
                with suppress(MissingError), quarantine.open(name) as stored:
                    add(f"quarantine/{name}", b"".join(stored))
                    counts["quarantined"] += 1
                    with _contained(on_error):
                        quarantine.whole_entry(name, stored)
        for name, kind in _LEDGERS.items():
            if (config.state_directory / name).exists():
                with _contained(on_error), closing(kind(config.state_directory, True)) as it:
                    add(name, it.as_bytes())
        with _contained(on_error), closing(SenderLists(config)) as lists:
            add(_LISTS, json.dumps(lists.entries()).encode())
        with _contained(on_error), closing(Access(config)) as access:
            add(_SECRETS, json.dumps(access.secrets()).encode())
        with _contained(on_error):
            lessons, counts["lessons"] = _lessons_as_file(config)
            add(_LEARNED, lessons)
        add(_END, digest.hexdigest().encode())
    return counts


def restore(config: Config, path: Path, replaces_lessons: bool, on_error: OnError) -> Counter[str]:
    """Adds to what is there. Counts the "lessons" and the "quarantined" that were missing."""
    _check(path)
    counts: Counter[str] = Counter()
    has_lessons = False
    with closing(Quarantine(config)) as quarantine:
        present = set(quarantine.names())
        for name, file in _members(path):
            folder, _, held = name.partition("/")
            if name == _LEARNED:
                has_lessons = True
                if replaces_lessons:
                    _set_aside_if_damaged(config)
                with _contained(on_error, "; --replace puts the backup's in its place"):
                    counts["lessons"] = _restore_lessons(config, file, replaces_lessons)
            elif name == _LISTS and (entries := json.load(file)):
                with _contained(on_error), closing(SenderLists(config)) as lists:
                    lists.take_over(map(Entry._make, entries))
            elif name == _SECRETS and (secrets := json.load(file)):
                with _contained(on_error), closing(Access(config)) as access:
                    access.take_over(secrets)
            elif name in _LEDGERS and not (ledger := config.state_directory / name).exists():
                make_private_folder(ledger.parent)
                with new_file(ledger, is_state=True) as copy:
                    shutil.copyfileobj(file, copy)
            elif folder == "quarantine" and ID.fullmatch(held):
                stored = Stored(file.readline(), file.read())
                with _contained(on_error, " in the backup"):
                    if held not in present:
                        quarantine.storage.write(held, stored)
                        counts["quarantined"] += 1
                        quarantine.whole_entry(held, stored)
                    else:
                        counts["quarantined"] += quarantine.repair(held, stored)
        if counts["quarantined"]:
            quarantine.update_index()
    if not has_lessons:
        on_error(DamagedError(f"{path} lacks the lessons, which were damaged when it was made"))
    return counts


def _check(path: Path) -> None:
    members, is_whole = _members(path), False
    name, file = next(members, ("", io.BytesIO()))
    if name != _OPENING:
        raise DamagedError(f"{path} is not a backup of filterd")
    if (opening := file.read(20)) != b"%d\n" % FORMAT:
        raise FormatError(path, opening.decode(errors="replace").strip(), FORMAT)
    digest = hashlib.sha256(name.encode() + opening)
    with suppress(tarfile.TarError, EOFError):
        for name, file in members:
            is_whole = name == _END and file.read(100) == digest.hexdigest().encode()
            digest.update(name.encode(errors="replace"))
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    if not is_whole:
        raise DamagedError(f"{path} is not a whole backup of filterd: it is cut short or changed")


def _set_aside_if_damaged(config: Config) -> None:
    if not config.database and (path := sqlite_path(config.state_directory, SCHEMA)).exists():
        try:
            check_integrity(path.absolute())
        except DamagedError:
            path.replace(f"{path}.damaged")


@contextmanager
def _contained(on_error: OnError, advice: str = "") -> Iterator[None]:
    try:
        yield
    except DamagedError as error:
        on_error(DamagedError(f"{error}{advice}"))


def _lessons_as_file(config: Config) -> tuple[bytes, int]:
    """And how many there are."""
    with _scratch() as folder, closing(_link_in(folder)) as link, closing(Learned(config)) as it:
        with it.learner.link.reading() as source, link.writing() as copy, copy.transaction():
            if source:
                _copy_tables(source, copy)
            ((count,),) = copy.run("SELECT count(*) FROM lessons")
        return link.path.read_bytes(), count


def _copy_tables(source: Database, copy: Database) -> None:
    with source.transaction():  # so that no lesson comes between them
        for table in TABLES:
            if rows := source.run(f"SELECT * FROM {table}"):
                copy.run_many(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)


def _restore_lessons(config: Config, file: IO[bytes], replaces: bool) -> int:
    count = "SELECT count(*) FROM lessons"
    with (
        _scratch() as folder,
        closing(_link_in(folder)) as link,
        closing(Learned(config)) as learned,
    ):
        with link.path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
        with link.writing() as source, learned.learner.transaction() as database:
            for table in TABLES if replaces else ():
                database.run(f"DELETE FROM {table}")
            ((before,),) = database.run(count)
            _take_over(source, database, learned.learner)
            return max(int(database.run(count)[0][0] - before), 0)


def _take_over(source: Database, database: Database, learner: Learner) -> None:
    database.run_many(
        "INSERT INTO maildirs VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        source.run("SELECT * FROM maildirs"),
    )
    query = "SELECT owner, revision, anchors, anchor_strengths FROM owners"
    for owner, revision, *anchors in source.run(query):
        weights = Models(0).load(source, owner, revision).as_sparse()
        learner.take_over(owner, rows_of(source, owner), weights, *anchors)
    sightings = source.run("SELECT * FROM contacts")
    contacts.remember(database, list(map(contacts.Sighting._make, sightings)))
    learner.follow_votes(source.run("SELECT DISTINCT sender, wording FROM lessons"))


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Nothing is unpacked by the name that the file gives it."""
    try:
        with tarfile.open(path, "r|*") as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield member.name, file
    except (tarfile.TarError, EOFError) as error:
        raise DamagedError(f"{path} is not a whole backup of filterd: {error}") from error


def _link_in(folder: Path) -> Link:
    return Link(Config(state_dir=folder), SCHEMA, _WAIT_SECONDS)


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="filterd-") as folder:
        yield Path(folder)
