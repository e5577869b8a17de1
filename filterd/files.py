"""Files that appear whole or not at all, and never in another file's place unasked."""

import errno
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filterd.errors import FilterdError

PARTIAL_PREFIX = ".filterd-"


@contextmanager
def new_file(
    path: Path,
    overwrite: bool = False,
    is_state: bool = False,
    instead: Callable[[], Path | None] = lambda: None,
) -> Iterator[IO[bytes]]:
    """A file readable by its owner alone, which takes its name once it is synced to disk.

    `instead` may then give it another name in the same folder.
    """
    _check_free(path, overwrite)
    partial = path.with_name(PARTIAL_PREFIX + secrets.token_hex(8))
    try:
        try:
            descriptor, is_named = _open_partial(partial)
        except OSError as error:
            raise FilterdError(f"cannot write {path}: {error.strerror}") from error
        with os.fdopen(descriptor, "wb") as file:
            if is_state:
                _inherit_owner(descriptor, path.parent)
            yield file
            file.flush()
            os.fsync(descriptor)
            if not is_named:  # with a dir_fd, which is not used, Python has the link followed
                os.link(f"/proc/self/fd/{descriptor}", partial, src_dir_fd=descriptor)
        _check_free(path := instead() or path, overwrite)
        partial.replace(path)
        with suppress(PermissionError):  # a folder that may be written in but not read
            sync_folder(path.parent)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            error.filename = error.filename or str(path)
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def _open_partial(partial: Path) -> tuple[int, bool]:
    """Without a name where that can be done, so that not even SIGKILL leaves any of it behind."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(partial.parent, os.O_TMPFILE | os.O_WRONLY, 0o600), False
    return os.open(partial, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), True


def open_private(path: Path) -> int:
    """A descriptor of a file in a state directory, which is made, with its folders, if need be."""
    make_private_folder(path.parent)
    try:
        descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
    except FileExistsError:
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    _inherit_owner(descriptor, path.parent)
    return descriptor


def make_private_folder(folder: Path) -> None:
    """With its missing parents, all synced, so that a crash cannot take away what is put in it."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        _inherit_owner(folder, folder.parent)
        sync_folder(folder.parent)


def _inherit_owner(made: int | Path, folder: Path) -> None:
    """What root makes in a service's state directory must stay usable by that service."""
    if os.geteuid() == 0:
        owner = folder.stat()
        os.chown(made, owner.st_uid, owner.st_gid, follow_symlinks=isinstance(made, int))


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise FilterdError(f"{path} exists and is not a regular file")
    if os.path.lexists(path) and not overwrite:
        raise FilterdError(f"{path} exists; give --overwrite to replace it")
