"""Files that appear whole or not at all, and never in another file's place unasked."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from filterd.errors import FilterdError

PARTIAL_PREFIX = ".filterd-"


@contextmanager
def new_file(path: Path, overwrite: bool = False, is_state: bool = False) -> Iterator[IO[bytes]]:
    """A file readable by its owner alone, which takes its name once it is synced to disk."""
    _check_free(path, overwrite)
    try:
        descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=PARTIAL_PREFIX)
    except OSError as error:
        raise FilterdError(f"cannot write {path}: {error.strerror}") from error
    partial = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            if is_state:
                inherit_owner(partial)
            yield file
            file.flush()
            os.fsync(descriptor)
        _check_free(path, overwrite)
        partial.replace(path)
        sync_folder(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def make_private_folder(folder: Path) -> None:
    """With its missing parents, all synced, so that a crash cannot take away what is put in it."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        inherit_owner(folder)
        sync_folder(folder.parent)


def inherit_owner(path: Path) -> None:
    """What root makes in a service's state directory must stay usable by that service."""
    if os.geteuid() == 0:
        owner = path.parent.stat()
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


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
