"""Events on Linux, from the layer under watchdog's observer.

The observer takes a thread for each directory, and holds events back for half a second whenever a
file is moved away, which is what we do with spam.
"""

import errno
import os
from collections.abc import Collection
from dataclasses import dataclass

from watchdog.observers.inotify_c import (
    CallbackId,
    InotifyConstants,
    InotifyEvent,
    InotifyFD,
    Mask,
    WatchDescriptor,
)

from filterd.errors import FilterdError
from filterd.frontends.watch.events import Hint
from filterd.mailboxes.maildir_layout import PARTS

_FOR_FOLDERS = Mask(
    InotifyConstants.IN_CREATE
    | InotifyConstants.IN_MOVE
    | InotifyConstants.IN_ONLYDIR
    | InotifyConstants.IN_DONT_FOLLOW
)
_FOR_MAIL = Mask(_FOR_FOLDERS | InotifyConstants.IN_DELETE | InotifyConstants.IN_CLOSE_WRITE)


@dataclass
class _Watch:
    directory: str
    inode: int
    hint: Hint
    descriptor: WatchDescriptor | None = None

    @property
    def holds_mail(self) -> bool:
        return self.directory.rpartition("/")[2] in PARTS

    def on_event(self, event: InotifyEvent) -> None:
        if event.is_directory:
            self.hint(None)
        elif self.holds_mail:
            self.hint(f"{self.directory}/{os.fsdecode(event.name)}")

    def on_watch_deleted(self, wd: WatchDescriptor) -> None:
        self.descriptor = None
        self.hint(None)

    def on_queue_overflow(self) -> None:
        self.hint(None)

    on_events_lost = on_queue_overflow


class InotifyEvents:
    def __init__(self) -> None:
        self._inotify = InotifyFD()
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
                    self._inotify.remove_callbacks([(descriptor, CallbackId(id(watch)))])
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
        mask = _FOR_MAIL if watch.holds_mail else _FOR_FOLDERS
        try:
            descriptor = self._inotify.add_callback(path, mask, watch, CallbackId(id(watch)))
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
