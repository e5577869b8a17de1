"""Reading an account, or one of its folders, for a scan or for learning. It changes nothing."""

import logging
import re
import time
from array import array
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TypeVar
from urllib.parse import unquote

from filterd.config import Account, Config
from filterd.errors import FilterdError
from filterd.mailboxes import mbox
from filterd.mailboxes.folders import Role
from filterd.mailboxes.formats import StoredMessage
from filterd.mailboxes.imap.connection import Connection, ImapError, LoginError, RefusedError
from filterd.mailboxes.imap.folders import Folder, Folders
from filterd.mailboxes.imap.secret import SecretError, asked_secret, stored_secret
from filterd.mailboxes.tally import Tally
from filterd.schema import SchemaError

log = logging.getLogger(__name__)

T = TypeVar("T")

_URL = re.compile(r"(imaps?)://([^/]+)@(?:\[([^\]/]+)\]|([^:/@]+))(?::(\d{1,5}))?(?:/(.*))?", re.I)
_AT_ONCE, _BYTES_AT_ONCE = 500, 4 << 20
_TRIES, _LONGEST_PAUSE_SECONDS = 8, 600


@dataclass(frozen=True)
class ImapSource:
    account: Account
    secret: Callable[[], str]
    url: str  # of the account
    folder: str | None  # None for all
    most_bytes: int
    roles: Collection[Role] | None = None  # of the folders that are wanted, if not of all
    criteria: str = "ALL"

    def __str__(self) -> str:
        return f"{self.url}/{self.folder}" if self.folder else self.url

    def ask_for_secret(self) -> None:
        """If it is not stored, and before a progress bar has the terminal."""
        if not self.account.has_secret:
            self.secret()

    def filed_as(self, role: Role, criteria: str = "ALL") -> "ImapSource":
        return replace(self, roles=[role], criteria=criteria)

    def messages(self, tally: Tally, with_deleted: bool) -> Iterator[StoredMessage]:
        """A message's position is its UID."""
        reader = _Reader(self, tally)
        try:
            for folder in reader.ask(self._folders):
                try:
                    yield from reader.messages(folder, with_deleted)
                except RefusedError as error:
                    tally.on_error(FilterdError(f"{self.url}/{folder.path}: {error}"))
        except (ImapError, SecretError) as error:
            raise FilterdError(f"{self}: {error}") from None
        finally:
            reader.close()

    def _folders(self, connection: Connection) -> list[Folder]:
        folders = Folders(connection, self.account.junk_folder)
        listed = list(folders.all.values())
        if self.folder:
            if not (folder := folders.named(self.folder)):
                paths = ", ".join(it.path for it in listed[:30])
                raise FilterdError(f"{self}: there is no such folder among {paths}")
            listed = [folder]
        elif self.roles or "X-GM-EXT-1" not in connection.capabilities:
            listed = [it for it in listed if not it.is_view]
        elif everything := [it for it in listed if "\\all" in it.attributes]:
            # Gmail shows a message under each of its labels, and archived mail under none.
            listed = everything + [it for it in listed if it.role in ("junk", "trash")]
        return [it for it in listed if not self.roles or it.role in self.roles]


def source_at(url: str, config: Config) -> ImapSource:
    """imaps://USER@HOST[:PORT][/FOLDER]. An account that the config has is reached as it says."""
    found = _URL.fullmatch(url)
    if found and int(found[5] or 1) not in range(1, 65_536):
        raise FilterdError(f"{found[5]} is not a port")
    if not found or ":" in found[2]:  # which may be a password, so it is not repeated
        raise FilterdError("write an account as imaps://USER@HOST or imaps://USER@HOST/FOLDER")
    user, host, port = unquote(found[2]), (found[3] or found[4]).lower(), int(found[5] or 0)
    for account in config.imap.accounts:
        if (account.user, account.server.host) == (user, host) and port in (0, account.server.port):
            break
    else:
        try:
            account = Account(host, user, port or None)
        except SchemaError as error:
            raise FilterdError(str(error).removeprefix("imap.accounts: ")) from None
        if found[1].lower() == "imap":
            account = replace(account, tls="never" if account.server.is_local else "starttls")
    return ImapSource(
        account,
        partial(stored_secret if account.has_secret else _asked_once, account),
        url[: found.start(6) - 1] if found[6] is not None else url,
        unquote(found[6] or "").strip("/") or None,
        config.limits.message_bytes,
    )


_asked_once = cache(asked_secret)


class _Reader:
    """It goes on where it was when a connection drops or the server asks for a pause."""

    def __init__(self, source: ImapSource, tally: Tally) -> None:
        self._source, self._tally = source, tally
        self._connection: Connection | None = None
        self._has_connected = False

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def ask(self, question: Callable[[Connection], T], tries: int = 1) -> T:
        try:
            if not self._connection:
                self._connection = Connection(self._source.account, self._source.secret)
                self._has_connected = True
            return question(self._connection)
        except ImapError as error:
            is_passing = self._has_connected or error.pause_seconds
            if isinstance(error, LoginError | RefusedError) or not is_passing or tries == _TRIES:
                raise
            if (pause := max(error.pause_seconds, 0.05 * 2**tries)) > _LONGEST_PAUSE_SECONDS:
                raise
            log.warning("%s: %s; going on in %.1f s", self._source, error, pause)
        self.close()
        time.sleep(pause)
        return self.ask(question, tries + 1)

    def messages(self, folder: Folder, with_deleted: bool) -> Iterator[StoredMessage]:
        name = f"{self._source.url}/{folder.path}"
        validity, uids = self.ask(partial(self._listing, folder))

        def in_folder(question: Callable[[Connection], T]) -> T:
            def ask(connection: Connection) -> T:
                connection.reopen(folder.name, validity)
                return question(connection)

            return self.ask(ask)

        def bodies(sizes: dict[int, int]) -> dict[int, bytes]:
            if len(sizes) > 1:
                with suppress(RefusedError):
                    return in_folder(lambda it: it.bodies(sizes, self._source.most_bytes))
                return {uid: raw for it in sizes.items() for uid, raw in bodies(dict([it])).items()}
            try:
                return in_folder(lambda it: it.bodies(sizes, self._source.most_bytes))
            except RefusedError as error:
                self._tally.on_error(FilterdError(f"{name}: UID {min(sizes)}: {error}"))
                return {}

        for first in range(0, len(uids), _AT_ONCE):
            some = uids[first : first + _AT_ONCE].tolist()
            summaries, sizes = in_folder(partial(Connection.summaries, uids=some)), {}
            for uid, summary in summaries.items():
                if summary.is_deleted and not with_deleted:
                    self._tally.omitted["deleted"] += 1
                elif summary.size > self._source.most_bytes:
                    cause = f"{name}: UID {uid} is larger than limits.message_bytes"
                    self._tally.on_error(FilterdError(cause))
                else:
                    sizes[uid] = summary.size
            for share in shares_of(sizes):
                for uid, raw in bodies(share).items():
                    separator = mbox.separator_at(summaries[uid].delivered)
                    yield StoredMessage(name, uid, raw, separator)

    def _listing(self, folder: Folder, connection: Connection) -> tuple[int, "array[int]"]:
        status, uids = connection.open(folder.name), array("I")
        for some in connection.uids(1, self._source.criteria):
            uids.extend(some)
        return status.validity, uids


def shares_of(sizes: dict[int, int], most: int = _AT_ONCE) -> Iterator[dict[int, int]]:
    """Each is as much as should be in memory at once."""
    share, total = {}, 0
    for uid, size in sizes.items():
        share[uid], total = size, total + size
        if total >= _BYTES_AT_ONCE or len(share) == most:
            yield share
            share, total = {}, 0
    yield from [share] if share else []
