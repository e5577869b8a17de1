"""File system events, as hints of where to look."""

import os
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Protocol

from watchdog.events import FileSystemEvent, FileSystemEventHandler

# Takes a file's path within the maildir, or None for "look everywhere". Called from other threads.
Hint = Callable[[str | None], None]


class Events(Protocol):
    def watch(self, root: str, directories: Collection[str], hint: Hint) -> None:
        """Watch these directories of a maildir, and no others. Repeat it to renew the watches."""
        ...

    def close(self) -> None: ...


def open_events() -> Events:
    if sys.platform == "linux":
        from filterd.frontends.watch.inotify import InotifyEvents

        return InotifyEvents()
    return PortableEvents()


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
