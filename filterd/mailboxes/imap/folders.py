"""An account's own folders, and what each is for: by its special use (RFC 6154), or its name."""

from pathlib import Path
from typing import NamedTuple

from filterd.mailboxes import imap_utf7
from filterd.mailboxes.folders import Role, is_main_junk, role_of
from filterd.mailboxes.imap.connection import Connection

INBOX = "INBOX"

_ROLES: dict[str, Role] = {
    "\\junk": "junk",
    "\\sent": "sent",
    "\\trash": "trash",
    "\\drafts": "drafts",
}
_VIEWS = frozenset({"\\all", "\\flagged", "\\important"})
_NOT_FOLDERS = frozenset({"\\noselect", "\\nonexistent"})


class Folder(NamedTuple):
    name: str  # as the server spells it
    path: str  # as people do, with slashes
    role: Role
    attributes: frozenset[str]

    @property
    def is_view(self) -> bool:
        """Of mail that is filed elsewhere, as Gmail's All Mail and Starred are."""
        return not _VIEWS.isdisjoint(self.attributes)


class Folders:
    def __init__(self, connection: Connection, junk_name: str | None) -> None:
        own, foreign = connection.prefixes()
        self._prefix, self._delimiter, self._junk_name = next(iter(own), ""), "/", junk_name
        self.all = {INBOX: Folder(INBOX, INBOX, "ordinary", frozenset())}
        for name, delimiter, attributes in connection.list_folders():
            if name.upper() == INBOX:
                self._delimiter = delimiter or "/"
            elif not (name.startswith(tuple(foreign)) or attributes & _NOT_FOLDERS):
                spelt = name.replace(delimiter or "/", "/")
                by_use = (role for use, role in _ROLES.items() if use in attributes)
                role = next(by_use, None) or role_of(Path(spelt.strip("/")))
                self.all[name] = Folder(name, imap_utf7.decode(spelt), role, attributes)
        if junk_name and (junk := self.named(junk_name)):
            self.all[junk.name] = junk._replace(role="junk")

    def named(self, path: str) -> Folder | None:
        """With either delimiter, with or without the prefix, and failing that in any case."""
        wanted = imap_utf7.decode(self._spelt(path))
        found = [
            (name != wanted, folder)
            for folder in self.all.values()
            for whole in [imap_utf7.decode(folder.name)]
            for name in (whole, whole.removeprefix(self._prefix))
            if name.casefold() == wanted.casefold()
        ]
        return min(found, key=lambda it: it[0])[1] if found else None

    @property
    def junk(self) -> Folder | None:
        """Where new spam goes."""
        if self._junk_name:
            return self.named(self._junk_name)
        marked = (it for it in self.all.values() if "\\junk" in it.attributes)
        called = (it for it in self.all.values() if is_main_junk(Path(it.path)))
        return next(marked, None) or next(called, None)

    @property
    def name_for_junk(self) -> str:
        """For an account that has no such folder."""
        return self._prefix + self._spelt(self._junk_name or "Junk").removeprefix(self._prefix)

    def _spelt(self, path: str) -> str:
        return imap_utf7.encode(path.strip("/").replace("/", self._delimiter))
