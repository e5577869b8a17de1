"""Finding the files of one maildir that have come and gone since the ledger last heard of them."""

import os
import re
import time
from collections.abc import Callable, Collection, Iterable
from itertools import chain, islice
from pathlib import Path

from filterd.frontends.filing.context import Problems
from filterd.frontends.filing.steps import URGENCY, Place
from filterd.mailboxes.folders import role_of
from filterd.mailboxes.maildir import Entry, Maildir
from filterd.mailboxes.maildir_layout import PARTS, Location
from filterd.mailboxes.maildir_names import FileName
from filterd.state.fingerprints import name_hash
from filterd.state.ledger import Records, State

_Stamp = tuple[int, int]

_UNSETTLED, _MISSING = (-1, -1), (0, 0)
_CLOCK_TICK_SECONDS = 2  # a directory can change twice within one tick of its timestamp
_GMAIL_VIEW = re.compile(r"\.?\[G(?:oogle )?mail\]", re.IGNORECASE)  # "All Mail" and the like
_ROWS_AT_ONCE = 5000


class Survey:
    """Lists only the folders that have changed. Mail that is flagged as deleted counts as gone."""

    def __init__(self, location: Location, records: Records, problems: Problems) -> None:
        self.places: dict[str, Place] = {}
        self.started = self.surveyed = 0.0
        self._location, self._records, self._problems = location, records, problems
        self._stamps: dict[str, _Stamp] = {}
        self._arrivals: dict[str, dict[int, Entry]] = {}
        self._postponed: dict[tuple[str, int], Entry] = {}

    @property
    def has_arrivals(self) -> bool:
        return any(self._arrivals.values())

    @property
    def is_current(self) -> bool:
        """Whether a survey would find nothing to do. This is all that an idle maildir costs."""
        stamps = self._stamps
        is_unchanged = all(self._stamp(path) == stamp for path, stamp in stamps.items())
        return bool(stamps) and is_unchanged and not self._postponed

    def everything(
        self, maildir: Maildir, junk_name: str | None, watch: Callable[[Collection[str]], None]
    ) -> None:
        now, before, self._stamps = time.time(), self._stamps, {}
        directories = maildir.directories()
        self._note_folders(directories, junk_name)
        # Watches come before listings, to leave no gap. A Junk folder may be only half made yet.
        busy = [x for x in directories if (self.places.get(x) or _place_of(x)) in ("inbox", "junk")]
        watch({"", *busy, *chain.from_iterable(map(_parts_of, busy))})
        if any(name not in self.places for name in busy):
            directories = maildir.directories()
            self._note_folders(directories, junk_name)
        # Directories that hold folders are stamped after their listing, so only settled ones count.
        stamps = {path: self._settled_stamp(path, now) for path in directories}
        started = self._records.started
        for folder in self.places:
            own = {path: self._settled_stamp(path, now) for path in _parts_of(folder)}
            stamps |= dict.fromkeys(own, _UNSETTLED)
            with self._problems.contained():
                if _UNSETTLED in own.values() or not own.items() <= before.items():
                    self._compare(maildir, folder, is_first=started is None)
                stamps |= own
        for folder in self._records.folders() - self.places.keys() if stamps != before else ():
            self._records.depart(folder, self._records.names_in(folder))
        if started is None:
            self._records.start(now)
        for (folder, name), entry in self._postponed.items():
            self._arrivals.setdefault(folder, {}).setdefault(name, entry)
        self._arrivals = {f: own for f, own in self._arrivals.items() if own and f in self.places}
        self._postponed, self._stamps = {}, stamps
        self.started, self.surveyed = started or now, now

    def hinted(self, maildir: Maildir, paths: Iterable[str]) -> bool:
        """Look at single files. False if that is not enough, as junk may have changed places."""
        is_enough = True
        for path in paths:
            directory, _, file_name = path.rpartition("/")
            folder, _, part = directory.rpartition("/")
            if folder not in self.places or part not in PARTS or file_name.startswith("."):
                continue
            entry = Entry(folder, part, FileName.parse(file_name))
            name = name_hash(entry.name)
            row = self._records.row(folder, name)
            try:
                status = None if "T" in entry.name.flags else maildir.status(entry)
            except OSError:
                return False
            if not (row and row.is_present):
                if status:
                    self._arrivals.setdefault(folder, {})[name] = entry
                    is_enough &= self.places[folder] == "inbox"
            elif not status:
                is_enough &= self.places[folder] != "junk" and row.state is not State.JUNK
            elif row.state is State.KEPT and row.note not in ("", str(status.st_size)):
                self._records.forget(folder, name)  # it was judged while still being written
                self._arrivals.setdefault(folder, {})[name] = entry
        return is_enough

    def _note_folders(self, directories: dict[str, bool], junk_name: str | None) -> None:
        folders = [name for name, is_folder in directories.items() if is_folder]
        self.places = {folder: _place_of(folder, junk_name) for folder in folders}
        self.places[self._location.inbox] = "inbox"

    def take(self, most: int) -> list[Entry]:
        taken: list[Entry] = []
        for folder in sorted(self._arrivals, key=lambda f: URGENCY[self.places.get(f, "neutral")]):
            waiting = self._arrivals[folder]
            taken += [waiting.pop(name) for name in list(islice(waiting, most - len(taken)))]
            if not waiting:
                del self._arrivals[folder]
        return [entry for entry in taken if entry.folder in self.places]

    def put_back(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._arrivals.setdefault(entry.folder, {})[name_hash(entry.name)] = entry

    def postpone(self, entry: Entry) -> None:
        """Until the next survey of everything."""
        self._postponed[entry.folder, name_hash(entry.name)] = entry

    def distrust(self) -> None:
        """Have the next survey list every folder."""
        self._stamps = {}

    def _compare(self, maildir: Maildir, folder: str, is_first: bool) -> None:
        if is_first:
            self._take_stock(maildir, folder)
        recorded = self._records.names_in(folder)
        arrivals, missing = {}, set(recorded)
        for _ in range(2):  # a listing can miss a file that is being renamed
            for entry in maildir.entries(folder):
                if "T" not in entry.name.flags:
                    if (name := name_hash(entry.name)) in recorded:
                        missing.discard(name)
                    else:
                        arrivals[name] = entry
            if not missing:
                break
        self._records.depart(folder, missing)
        self._arrivals[folder] = arrivals

    def _take_stock(self, maildir: Maildir, folder: str) -> None:
        """Record what was read or filed before our time. Junk is then read, to know it again."""
        place = self.places[folder]
        entries = (e for e in maildir.entries(folder) if place != "inbox" or "S" in e.name.flags)
        state = State.JUNK if place == "junk" else State.UNJUDGED
        while names := [name_hash(entry.name) for entry in islice(entries, _ROWS_AT_ONCE)]:
            self._records.add_unread(folder, names, state, is_present=place != "junk")

    def _stamp(self, path: str) -> _Stamp:
        try:
            status = os.lstat(f"{self._location.root}/{path}")
        except OSError:
            return _MISSING
        return status.st_ino, status.st_ctime_ns

    def _settled_stamp(self, path: str, now: float) -> _Stamp:
        stamp = self._stamp(path)
        return stamp if stamp[1] / 1e9 < now - _CLOCK_TICK_SECONDS else _UNSETTLED


def _parts_of(folder: str) -> list[str]:
    return [f"{folder}/{part}".lstrip("/") for part in PARTS]


def _place_of(folder: str, junk_name: str | None = None) -> Place:
    role = role_of(Path(folder), junk_name)
    if role == "junk":
        return "junk"
    return "ordinary" if role == "ordinary" and not _GMAIL_VIEW.match(folder) else "neutral"
