"""Finding what has come into an account's folders, and what has left them."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from filterd.config import Account
from filterd.errors import FilterdError
from filterd.frontends.filing.context import Problems
from filterd.frontends.filing.steps import URGENCY, Place
from filterd.mailboxes.imap.connection import Connection, RefusedError, Status
from filterd.mailboxes.imap.folders import INBOX, Folder, Folders
from filterd.state.imap_ledger import AccountRecords, Mark, uid_in

_NAMES_AT_ONCE = 2000


class Survey:
    """For one connection."""

    def __init__(
        self, connection: Connection, account: Account, records: AccountRecords, problems: Problems
    ) -> None:
        self.connection, self.records, self.account = connection, records, account
        self.places: dict[str, Place] = {}
        self.marks: dict[str, Mark] = {}
        self._problems = problems
        self._statuses: dict[str, Status] = {}

    @property
    def inbox_size(self) -> int:
        return self._statuses[INBOX].messages

    def everything(self) -> None:
        records = self.records
        self.folders = Folders(self.connection, self.account.junk_folder)
        self.places = {it.name: place for it in self.folders.all.values() if (place := _place(it))}
        self.marks = records.marks()
        for folder in self.marks.keys() - self.places.keys():
            records.abandon(folder)
            del self.marks[folder]
        started = time.time()
        for folder in self.places:
            self.look_at(folder)
        if records.started is None:
            records.start(started)

    def inbox_and_junk(self) -> None:
        """Junk comes last, so that whatever has gone from there to the inbox is seen to have."""
        self.marks = self.records.marks()
        self.look_at(INBOX)
        # A list, as each must be looked at. What has left Junk may be in any folder.
        if any([self.look_at(it) for it, place in self.places.items() if place == "junk"]):  # noqa: C419
            self.everything()

    def look_at(self, folder: str) -> bool:
        """Gives whether any mail has left it."""
        before = self._statuses.get(folder)
        with self._containing(folder):
            ask = self.connection.open if folder == INBOX else self.connection.status
            status, mark = ask(folder), self.marks.get(folder)
            if mark != status[:2]:
                status = self._queue_new(folder, mark, status)
            self._statuses[folder] = status
            has_shrunk = not before or _gone(status) != _gone(before)
            if has_shrunk and self.places[folder] == "junk":
                self.find_departures(folder)
            return has_shrunk
        return folder in self._statuses and self._statuses.pop(folder) is not None

    def queue_read_mail(self) -> None:
        """That which was left alone in the inbox."""
        self.records.forget_unjudged(INBOX)
        self.connection.reopen(INBOX, self.marks[INBOX].validity)
        for uids in self.connection.uids(1, "SEEN UNDELETED"):
            self.records.enqueue(INBOX, uids, URGENCY["inbox"], is_stock=False)

    def find_departures(self, folder: str) -> None:
        above = -1
        while names := self.records.present_names(folder, above, _NAMES_AT_ONCE):
            self.confirm((folder, name) for name in names)
            above = names[-1]

    def confirm(self, rows: Iterable[tuple[str, int]]) -> None:
        """Of the messages with these folders and names, note any that have gone."""
        by_folder = defaultdict[str, dict[int, int]](dict)
        for folder, name in rows:
            if (mark := self.marks.get(folder)) and (uid := uid_in(name, folder, mark.validity)):
                by_folder[folder][uid] = name
        for folder, names in by_folder.items():
            with self._containing(folder):
                if self.connection.open(folder).validity == self.marks[folder].validity:
                    gone = names.keys() - self.connection.still_there(names)
                    self.records.depart(folder, [names[uid] for uid in gone])

    def _queue_new(self, folder: str, mark: Mark | None, status: Status) -> Status:
        records, place = self.records, self.places[folder]
        is_first_start = not mark and records.started is None
        if mark and (mark.validity != status.validity or mark.next_uid > status.next_uid):
            records.abandon(folder)
            mark = None
        # Of what was there before our time, only unread mail is judged, and only junk is noted.
        if not is_first_start or place in ("inbox", "junk"):
            opened = status if folder == INBOX else self.connection.open(folder)
            if opened.validity != status.validity:
                return self._queue_new(folder, mark, opened)
            status = opened
            criteria = "UNDELETED UNSEEN" if is_first_start and place == "inbox" else "UNDELETED"
            for uids in self.connection.uids(mark.next_uid if mark else 1, criteria):
                records.enqueue(folder, uids, URGENCY[place], is_stock=not mark)
        self.marks[folder] = Mark(status.validity, status.next_uid)
        records.mark(folder, self.marks[folder])
        return status

    @contextmanager
    def _containing(self, folder: str) -> Iterator[None]:
        """One folder that cannot be opened costs the others nothing."""
        try:
            yield
        except RefusedError as error:
            if folder == INBOX:
                raise
            path = self.folders.all[folder].path
            self._problems.report(FilterdError(f"{self.account.name}: {path}: {error}"))


def _gone(status: Status) -> tuple[int, int]:
    return status.validity, status.next_uid - status.messages


def _place(folder: Folder) -> Place | None:
    """None for one in which nothing that happens can mean anything."""
    if folder.name == INBOX:
        return "inbox"
    if folder.is_view or folder.role in ("trash", "drafts"):
        return None
    return folder.role if folder.role in ("junk", "ordinary") else "neutral"
