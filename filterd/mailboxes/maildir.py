"""Reading and changing one user's maildir while mail programs use it too.

A message file is never written to. It is renamed, or a whole new one is delivered.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple, Self

from filterd.errors import FilterdError
from filterd.files import PARTIAL_PREFIX
from filterd.mailboxes import compression, dovecot, quota, unreadable
from filterd.mailboxes.directory import Directory, Ownership
from filterd.mailboxes.maildir_layout import PARTS, Location
from filterd.mailboxes.maildir_names import FileName

_DEEPEST_FOLDER = 12
_NOT_FOLDERS = frozenset({*PARTS, "tmp"})


class Entry(NamedTuple):
    folder: str  # relative to the root
    part: str  # "new" or "cur"
    name: FileName

    @property
    def directory(self) -> str:
        return f"{self.folder}/{self.part}".lstrip("/")

    def __str__(self) -> str:
        return f"{self.directory}/{self.name}"


class Content(NamedTuple):
    raw: bytes
    status: os.stat_result
    is_whole: bool

    @property
    def is_readable(self) -> bool:
        is_known = self.raw.startswith((*compression.COMPRESSED, *unreadable.UNREADABLE))
        return not is_known and not unreadable.is_binary(self.raw)


class Maildir:
    """Keeps the directories that it has used open, so it is for one short spell of work."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._closing = ExitStack()
        self._root = self._closing.enter_context(Directory(location.root))
        self._opened = {"": self._root}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    @property
    def ownership(self) -> Ownership:
        return self._open(self.location.inbox).ownership

    def directories(self) -> dict[str, bool]:
        """Every directory that is or may hold a folder, and whether it is one."""
        return dict(self._walk("", 0)) | {self.location.inbox: True}

    def folders(self) -> list[str]:
        return [name for name, is_folder in self.directories().items() if is_folder]

    def entries(self, folder: str) -> Iterator[Entry]:
        for part in PARTS:  # in this order, so that mail on its way to cur/ is not missed
            try:
                with Directory(f"{folder}/{part}".lstrip("/"), self._root) as directory:
                    names = directory.names()
            except FileNotFoundError:
                if folder == self.location.inbox:
                    raise
                continue
            yield from (Entry(folder, part, FileName.parse(n)) for n in names if n[0] != ".")

    def find(self, folder: str, unique: str) -> Entry | None:
        return next((entry for entry in self.entries(folder) if entry.name.unique == unique), None)

    def identity_of(self, folder: str) -> str:
        """Which a rename of the folder keeps."""
        return f"in {os.lstat(f'{self.location.root}/{folder}/cur').st_ino}"

    def status(self, entry: Entry) -> os.stat_result | None:
        return self._open(entry.directory).status(str(entry.name))

    def read(self, entry: Entry, most: int) -> Content:
        directory, name = self._open(entry.directory), str(entry.name)
        raw, status = directory.read(name, most)
        is_whole = len(raw) == status.st_size
        if method := compression.method_of(raw):
            # A damaged file stays as it is, and so counts as unreadable.
            with os.fdopen(directory.open(name), "rb") as file, suppress(FilterdError):
                raw = compression.decompressed(file, method, name).read(most + 1)
                raw, is_whole = raw[:most], len(raw) <= most
        return Content(raw, status, is_whole)

    def destination(self, entry: Entry, folder: str) -> Entry:
        """A free place for a message in another folder, where its flags mean the same."""
        flags = dovecot.translate_flags(entry.name, self._open(entry.folder), self._open(folder))
        target = Entry(folder, entry.part, entry.name.without_uid()._replace(flags=flags))
        if self._part(folder, entry.part).status(str(target.name)):
            return with_fresh_name(target)
        return target

    def move(self, entry: Entry, target: Entry) -> None:
        source = self._open(entry.directory)
        source.rename(str(entry.name), self._open(target.directory), str(target.name))

    def deliver(self, entry: Entry, raw: bytes, owner: Ownership, mtime_ns: int) -> None:
        """Returns once the message is on disk."""
        staging, target = self._part(entry.folder, "tmp"), self._part(entry.folder, entry.part)
        staging.remove(partial := PARTIAL_PREFIX + entry.name.unique)
        staging.write(partial, raw, owner, mtime_ns)
        is_repeated = target.status(str(entry.name)) is not None
        staging.rename(partial, target, str(entry.name))
        if not is_repeated:
            quota.add(self._root, len(raw), 1)
        target.sync()

    def remove(self, entry: Entry) -> bool:
        """Whether it was still there under that name."""
        status = self.status(entry)
        if not (status and self._open(entry.directory).remove(str(entry.name))):
            return False
        quota.add(self._root, -(entry.name.size or status.st_size), -1)
        return True

    def create_folder(self, folder: str) -> None:
        """It appears whole and subscribed, or not at all."""
        owner, parent = self.ownership, self._root
        *ancestors, name = folder.split("/")
        for ancestor in ancestors:
            with suppress(FileExistsError):
                parent.make(ancestor, owner)
            parent = self._closing.enter_context(Directory(ancestor, parent))
        if parent.status(name):
            self._part(folder, "cur")  # an empty directory will do, and a link is refused
        if not self.location.inbox or self._root.status("subscriptions"):
            dovecot.subscribe(self._root, folder)
        if parent.status(name):
            for part in _NOT_FOLDERS:
                self._part(folder, part)
            return
        staging = self._part(self.location.inbox, "tmp")
        staging.make(partial := PARTIAL_PREFIX + secrets.token_hex(8), owner)
        with Directory(partial, staging) as made:
            for part in _NOT_FOLDERS:
                made.make(part, owner)
            if folder.startswith("."):
                made.write("maildirfolder", b"", owner._replace(mode=owner.mode & 0o666), None)
            made.sync()
        staging.rename(partial, parent, name)
        parent.sync()

    def _open(self, path: str) -> Directory:
        if path not in self._opened:
            self._opened[path] = self._closing.enter_context(Directory(path, self._root))
        return self._opened[path]

    def _part(self, folder: str, part: str) -> Directory:
        """Made if need be, as copying a maildir may drop its empty directories."""
        path = f"{folder}/{part}".lstrip("/")
        if path not in self._opened and not self._open(folder).status(part):
            with suppress(FileExistsError):
                self._open(folder).make(part, self.ownership)
        return self._open(path)

    def _walk(self, path: str, depth: int, bare_levels: int = 0) -> Iterator[tuple[str, bool]]:
        try:
            with Directory(path, self._root) as directory:
                children = set(directory.subdirectories())
        except (FileNotFoundError, NotADirectoryError):
            return
        except PermissionError:
            yield path, True  # so that listing it fails, and says why
            return
        is_folder = not children.isdisjoint(PARTS)
        yield path, is_folder
        # A folder's parent, such as "[Gmail]", may hold no mail itself. Other trees are not ours.
        bare_levels = 0 if is_folder or not path else bare_levels + 1
        if depth < _DEEPEST_FOLDER and bare_levels < 3:
            for child in sorted(children - _NOT_FOLDERS):
                yield from self._walk(f"{path}/{child}".lstrip("/"), depth + 1, bare_levels)


def with_fresh_name(entry: Entry) -> Entry:
    unique = f"{entry.name.unique[:100]}.R{secrets.token_hex(4)}"
    return entry._replace(name=entry.name._replace(unique=unique))
