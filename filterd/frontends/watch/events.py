"""File system events, as hints of where to look. Nothing else touches watchdog.

On Linux this uses the private layer under watchdog's observer, and watchdog is pinned for that
reason. The observer takes a thread for each directory, and holds events back for half a second
whenever a file is moved away, which is what we do with spam.
"""

import errno
import os
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from watchdog.events import FileSystemEvent, FileSystemEventHandler

from filterd.errors import FilterdError
from filterd.mailboxes.maildir_layout import PARTS

if sys.platform == "linux":
    from watchdog.observers import inotify_c as inotify

# Takes a file's path within the maildir, or None for "look everywhere". Called from other threads.
Hint = Callable[[str | None], None]


class Events(Protocol):
    def watch(self, root: str, directories: Collection[str], hint: Hint) -> None:
        """Watch these directories of a maildir, and no others. Repeat it to renew the watches."""
        ...

    def close(self) -> None: ...


def open_events() -> Events:
    return InotifyEvents() if sys.platform == "linux" else PortableEvents()


class PortableEvents:
    """watchdog's observer for this system, with a thread for each maildir."""

    def __init__(self) -> None:
        from watchdog.observers import Observer

        self._observer = Observer()
        self._observer.start()
        self._cancel: dict[str, Callable[[], None]] = {}

    def watch(self, root: str, directories: Collection[str], hint: Hint) -> None:
        if directories and root not in self._cancel:
            watch = self._observer.schedule(_Handler(root, hint), root, recursive=True)
            self._cancel[root] = lambda: self._observer.unschedule(watch)
        elif not directories:
            with suppress(KeyError):
                self._cancel.pop(root)()

    def close(self) -> None:
        self._observer.stop()


class _Handler(FileSystemEventHandler):
    def __init__(self, root: str, hint: Hint) -> None:
        self._prefix, self._hint = root + "/", hint

    def on_any_event(self, event: FileSystemEvent) -> None:
        if event.event_type in ("created", "moved", "deleted", "closed"):
            for path in map(os.fsdecode, filter(None, (event.src_path, event.dest_path))):
                self._hint(None if event.is_directory else path.removeprefix(self._prefix))


@dataclass
class _Watch:
    directory: str
    inode: int
    hint: Hint
    descriptor: "inotify.WatchDescriptor | None" = None

    @property
    def holds_mail(self) -> bool:
        return self.directory.rpartition("/")[2] in PARTS

    @property
    def key(self) -> "inotify.CallbackId":
        return inotify.CallbackId(id(self))

    @property
    def mask(self) -> "inotify.Mask":
        flags = inotify.InotifyConstants
        for_folders = flags.IN_CREATE | flags.IN_MOVE | flags.IN_ONLYDIR | flags.IN_DONT_FOLLOW
        for_mail = flags.IN_DELETE | flags.IN_CLOSE_WRITE if self.holds_mail else 0
        return inotify.Mask(for_folders | for_mail)

    def on_event(self, event: "inotify.InotifyEvent") -> None:
        if event.is_directory:
            self.hint(None)
        elif self.holds_mail:
            self.hint(f"{self.directory}/{os.fsdecode(event.name)}")

    def on_watch_deleted(self, wd: "inotify.WatchDescriptor") -> None:
        self.descriptor = None
        self.hint(None)

    def on_queue_overflow(self) -> None:
        self.hint(None)

    on_events_lost = on_queue_overflow


class InotifyEvents:
    def __init__(self) -> None:
        self._inotify = inotify.InotifyFD()
        self._inotify.start()
        self._watches: dict[str, dict[str, _Watch]] = {}

    def watch(self, root: str, directories: Collection[str], hint: Hint) -> None:
        inodes = {directory: _inode(f"{root}/{directory}") for directory in directories}
        watches = self._watches.setdefault(root, {})
        for directory, watch in list(watches.items()):
            descriptor = watch.descriptor
            if descriptor is None or inodes.get(directory) != watch.inode or watch.hint != hint:
                del watches[directory]
                if descriptor is not None:
                    self._inotify.remove_callbacks([(descriptor, watch.key)])
        # Parents first: what does not exist at its turn then causes an event when it is made.
        for directory in sorted(inodes.keys() - watches.keys()):
            if inode := _inode(f"{root}/{directory}"):
                self._add(root, _Watch(directory, inode, hint))
        if not directories:
            del self._watches[root]

    def close(self) -> None:
        self._inotify.stop()

    def _add(self, root: str, watch: _Watch) -> None:
        path = os.fsencode(f"{root}/{watch.directory}")
        try:
            descriptor = self._inotify.add_callback(path, watch.mask, watch, watch.key)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise FilterdError(
                    "some maildirs are only rescanned: raise fs.inotify.max_user_watches"
                ) from error
        else:
            watch.descriptor = descriptor if descriptor >= 0 else None  # not permitted
            self._watches[root][watch.directory] = watch


def _inode(path: str) -> int | None:
    try:
        return os.lstat(path).st_ino
    except OSError:  # the survey reports it
        return None
