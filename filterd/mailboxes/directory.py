"""Working in directories that someone else controls, perhaps as root.

Each step of a path is opened from the one before it and may not be a link, so nothing that their
owner renames or plants meanwhile can lead anywhere else.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, Self

from filterd.errors import FilterdError

_LISTABLE = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_PASSABLE = _LISTABLE | getattr(os, "O_PATH", 0)  # needs no permission to read
_WARY = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY  # a FIFO must not hang us
_MOST_LINKS = 40


class Ownership(NamedTuple):
    user: int
    group: int
    mode: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode))

    def apply(self, descriptor: int) -> None:
        try:
            os.fchown(descriptor, self.user, self.group)
        except PermissionError:
            if self.user != os.geteuid():  # else it is only a group that we are not in
                raise
        os.fchmod(descriptor, self.mode)


class Directory:
    path: str
    descriptor: int

    def __init__(self, path: str, parent: "Directory | None" = None) -> None:
        """`path` is absolute, or else relative to `parent`."""
        self.path = f"{parent.path}/{path}".rstrip("/") if parent else path
        steps = [step for step in path.split("/") if step] or ["."]
        descriptor = os.dup(parent.descriptor) if parent else os.open("/", _PASSABLE)
        with self._naming(""):
            for number, step in enumerate(steps, 1):
                outer = descriptor
                try:
                    flags = _LISTABLE if number == len(steps) else _PASSABLE
                    descriptor = os.open(step, flags, dir_fd=outer)
                except NotADirectoryError as error:
                    error.strerror = "not a directory, and links are not followed"
                    raise
                finally:
                    os.close(outer)
        self.descriptor = descriptor

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    @property
    def ownership(self) -> Ownership:
        return Ownership.of(os.fstat(self.descriptor))

    def names(self) -> list[str]:
        return os.listdir(self.descriptor)  # noqa: PTH208 (a Path has no descriptor)

    def subdirectories(self) -> list[str]:
        with os.scandir(self.descriptor) as listing:
            return [entry.name for entry in listing if entry.is_dir(follow_symlinks=False)]

    def status(self, name: str) -> os.stat_result | None:
        with self._naming(name), suppress(FileNotFoundError):
            return os.stat(name, dir_fd=self.descriptor, follow_symlinks=False)
        return None

    def open(self, name: str, flags: int = os.O_RDONLY) -> int:
        """The descriptor of a regular file."""
        with self._naming(name):
            self._check(name, os.stat(name, dir_fd=self.descriptor, follow_symlinks=False))
            descriptor = os.open(name, flags | _WARY, dir_fd=self.descriptor)
            try:
                self._check(name, os.fstat(descriptor))
            except (FilterdError, OSError):
                os.close(descriptor)
                raise
            return descriptor

    def read(self, name: str, most: int) -> tuple[bytes, os.stat_result]:
        """The start of a regular file."""
        with self._naming(name), os.fdopen(self.open(name), "rb") as file:
            status = os.fstat(file.fileno())
            return file.read(min(most, status.st_size)), status

    def append(self, name: str, content: bytes) -> None:
        flags = os.O_WRONLY | os.O_APPEND
        with self._naming(name), os.fdopen(self.open(name, flags), "ab") as file:
            file.write(content)

    def write(self, name: str, content: bytes, owner: Ownership, mtime_ns: int | None) -> None:
        """A new file, synced to disk."""
        with self._naming(name):
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(os.open(name, flags, 0o600, dir_fd=self.descriptor), "wb") as file:
                try:
                    file.write(content)
                    file.flush()
                    owner._replace(mode=owner.mode & 0o777).apply(file.fileno())
                    if mtime_ns is not None:
                        os.utime(file.fileno(), ns=(mtime_ns, mtime_ns))
                    os.fsync(file.fileno())
                except OSError:
                    self.remove(name)
                    raise

    def make(self, name: str, owner: Ownership) -> None:
        with self._naming(name):
            os.mkdir(name, 0o700, dir_fd=self.descriptor)
            with Directory(name, self) as made:
                try:
                    owner.apply(made.descriptor)
                except OSError:
                    os.rmdir(name, dir_fd=self.descriptor)
                    raise

    def rename(self, name: str, target: "Directory", new_name: str) -> None:
        with self._naming(name):
            os.rename(name, new_name, src_dir_fd=self.descriptor, dst_dir_fd=target.descriptor)

    def remove(self, name: str) -> bool:
        """Whether it was there."""
        with self._naming(name), suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self.descriptor)
            return True
        return False

    def sync(self) -> None:
        os.fsync(self.descriptor)

    def _check(self, name: str, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode):
            raise FilterdError(f"{self.path}/{name}: not a regular file")
        if status.st_nlink > 1 and not os.geteuid():
            owner = self.ownership
            is_roots_alone = owner.user == 0 and not owner.mode & (stat.S_IWGRP | stat.S_IWOTH)
            if status.st_uid != owner.user and not is_roots_alone:
                raise FilterdError(f"{self.path}/{name}: a hard link to another user's file")

    @contextmanager
    def _naming(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            error.filename = f"{self.path}/{name}".rstrip("/")
            raise


def reach(path: str) -> Directory:
    """The directory at `path`, through links too. Root follows a user's only to what is theirs."""
    absolute = Path(path).absolute()
    with suppress(OSError):
        return Directory(str(absolute))  # most paths have no link
    real, link_owners = _resolve(absolute)
    with ExitStack() as closing:
        directory = closing.enter_context(Directory(str(real)))
        _check_links(path, link_owners, directory.ownership.user)
        closing.pop_all()
    return directory


def real_directory(path: str) -> Path:
    """Where `reach` would lead, for a directory that we may be unable to open."""
    real, link_owners = _resolve(Path(path).absolute())
    _check_links(path, link_owners, real.stat().st_uid)
    return real


def open_guarded(path: str) -> IO[bytes]:
    """A file for root to read. It may be a link, a pipe or a device only if root put it there."""
    for _ in range(_MOST_LINKS):
        parent, name = os.path.split(path)
        with reach(parent) as directory:
            status = directory.status(name)
            is_roots = status and status.st_uid == directory.ownership.user == 0
            if not (status and is_roots) or stat.S_ISREG(status.st_mode):
                return os.fdopen(directory.open(name), "rb")
            if not stat.S_ISLNK(status.st_mode):
                flags = os.O_RDONLY | os.O_NOFOLLOW
                return os.fdopen(os.open(name, flags, dir_fd=directory.descriptor), "rb")
            path = str(Path(directory.path, os.readlink(name, dir_fd=directory.descriptor)))
    raise FilterdError(f"{path}: too many links")


def _check_links(path: str, link_owners: set[int], owner: int) -> None:
    if os.geteuid() == 0 and link_owners - {0, owner}:
        raise FilterdError(f"{path}: a user's link leads to a directory that is not theirs")


def _resolve(path: Path) -> tuple[Path, set[int]]:
    """The path without links, and the users who could have chosen where its links lead."""
    real, owners, links = Path("/"), set(), 0
    steps = list(reversed(path.parts))
    while steps:
        step = steps.pop()
        following = real.parent if step == ".." else real / step
        if not following.is_symlink():
            real = following
        elif (links := links + 1) > _MOST_LINKS:
            raise FilterdError(f"{path}: too many links")
        else:
            owners |= {following.lstat().st_uid, real.stat().st_uid}
            steps += reversed(following.readlink().parts)
    return real, owners
