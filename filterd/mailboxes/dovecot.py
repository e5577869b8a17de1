"""The two files of Dovecot's that moving mail must keep right: keywords and subscriptions."""

import os
import re
import socket
import string
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filterd.errors import FilterdError
from filterd.files import PARTIAL_PREFIX
from filterd.mailboxes.directory import Directory, Ownership
from filterd.mailboxes.maildir_names import FileName

_KEYWORDS, _SUBSCRIPTIONS = "dovecot-keywords", "subscriptions"
_UID_LIST, _KEYWORDS_LOCK = "dovecot-uidlist", "dovecot-uidlist.lock"
_LETTERS = string.ascii_lowercase
_MOST_BYTES, _MOST_UID_LIST_BYTES = 1 << 20, 64 << 20
_LOCK_WAIT_SECONDS, _STALE_LOCK_SECONDS = 2, 120


def parse_keywords(content: bytes) -> dict[str, bytes]:
    """What each letter stands for."""
    lines = re.findall(rb"^(\d{1,2}) (.+)$", content, re.MULTILINE)
    return {_LETTERS[int(index)]: name for index, name in lines if int(index) < len(_LETTERS)}


def translate_flags(file: FileName, source: Directory, target: Directory) -> str:
    """Flags that mean in `target` what a file's mean in `source`. New keywords are added there.

    A letter that `source` does not explain is an error, as in `target` it could mean anything.
    """
    standard = {flag for flag in file.flags if flag.isupper()}
    keywords = [flag for flag in file.flags if flag not in standard]
    meanings = _meanings(source, file) if keywords else {}
    if not keywords:
        return file.flags
    if not meanings.keys() >= set(keywords):
        raise FilterdError(
            f"{source.path}: {file.unique} is spam, but stays: its folder does not name its "
            "keywords, as with Dovecot's CONTROL=, so a move would change them"
        )
    names = [meanings[letter] for letter in keywords]
    with _dotlock(target, _KEYWORDS_LOCK):
        content = before = _read(target, _KEYWORDS)
        known = parse_keywords(content)
        letters = {name.lower(): letter for letter, name in known.items()}
        free = (letter for letter in _LETTERS if letter not in known)
        for name in names:
            if name.lower() not in letters:
                if not (letter := next(free, None)):
                    raise FilterdError(f"{target.path} has no room for another keyword")
                letters[name.lower()] = letter
                content = _with_line(content, b"%d %b" % (_LETTERS.index(letter), name))
        if content != before:
            _replace(target, _KEYWORDS, content)
    return "".join(sorted(standard | {letters[name.lower()] for name in names}))


def subscribe(root: Directory, folder: str) -> None:
    with _dotlock(root, f"{_SUBSCRIPTIONS}.lock"):
        content, line = _read(root, _SUBSCRIPTIONS), os.fsencode(folder.removeprefix("."))
        if content.startswith(b"V\t2\n"):  # the newer format parts a name's levels with tabs
            line = line.replace(b"." if folder.startswith(".") else b"/", b"\t")
        if line not in content.splitlines():
            _replace(root, _SUBSCRIPTIONS, _with_line(content, line))


def _meanings(folder: Directory, file: FileName) -> dict[str, bytes]:
    """With CONTROL=, Dovecot keeps both files elsewhere, and any here are left over from before.

    It lists a message when it gives it keywords, so a UID list without this one is not in use.
    """
    meanings = parse_keywords(_read(folder, _KEYWORDS))
    if meanings and folder.status(_UID_LIST):
        with _dotlock(folder, _KEYWORDS_LOCK):
            listed, _ = folder.read(_UID_LIST, _MOST_UID_LIST_BYTES)
            is_in_use = os.fsencode(file.unique) in listed
            return parse_keywords(_read(folder, _KEYWORDS)) if is_in_use else {}
    return meanings


def _with_line(content: bytes, line: bytes) -> bytes:
    return content + (b"\n" if content[-1:] not in b"\n" else b"") + line + b"\n"


def _read(directory: Directory, name: str) -> bytes:
    try:
        content, status = directory.read(name, _MOST_BYTES)
    except FileNotFoundError:
        return b""
    if status.st_size > _MOST_BYTES:
        raise FilterdError(f"{directory.path}/{name} is too large")
    return content


def _replace(directory: Directory, name: str, content: bytes) -> None:
    old = directory.status(name)
    directory.remove(partial := PARTIAL_PREFIX + name)
    # Dovecot reads the file again only if its time has changed by a whole second.
    mtime_ns = max(time.time_ns(), old.st_mtime_ns + 10**9 if old else 0)
    directory.write(partial, content, Ownership.of(old) if old else _for_file(directory), mtime_ns)
    directory.rename(partial, directory, name)
    directory.sync()


def _for_file(directory: Directory) -> Ownership:
    owner = directory.ownership
    return owner._replace(mode=owner.mode & 0o666)


@contextmanager
def _dotlock(directory: Directory, name: str) -> Iterator[None]:
    """It names our process, so that Dovecot need not wait for it if we are killed."""
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    holder = f"{os.getpid()}:{socket.gethostname()}".encode()
    while True:
        with suppress(FileExistsError):
            directory.write(name, holder, _for_file(directory), None)
            break
        if time.monotonic() > deadline:
            raise FilterdError(f"{directory.path}/{name} is held by another program")
        if _is_stale(directory, name):
            directory.remove(name)
        time.sleep(0.01)
    try:
        yield
    finally:
        directory.remove(name)


def _is_stale(directory: Directory, name: str) -> bool:
    with suppress(FileNotFoundError, PermissionError):
        content, status = directory.read(name, 300)
        holder = re.fullmatch(rb"(\d{1,9}):(.*)", content)
        if holder and holder[2] == socket.gethostname().encode():
            try:
                os.kill(int(holder[1]), 0)
            except ProcessLookupError:
                return True
            except PermissionError:
                pass
        return time.time() - status.st_ctime > _STALE_LOCK_SECONDS
    return False
