"""A connection to an IMAP server, with only the commands that cannot harm mail.

Folders are opened read-only except to move from, bodies are only peeked at, and there is neither
CLOSE nor a plain EXPUNGE, which would remove what others have flagged as deleted.
"""

import imaplib
import re
import socket
import ssl
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any, NamedTuple

from imapclient import IMAPClient

from filterd.config import Account
from filterd.errors import FilterdError, cause_of

_TIMEOUT_SECONDS = 60
_LISTED_AT_ONCE = 5000
_BACKOFF = re.compile(r"backoff time: (\d{1,9}) milliseconds", re.IGNORECASE)  # Microsoft's
_BUSY = re.compile(r"throttl|\[(?:UNAVAILABLE|INUSE|LIMIT)\]|too many|bandwidth", re.IGNORECASE)
_BUSY_SECONDS = 5


class ImapError(FilterdError):
    """The connection is no more use. The server may have asked for a pause."""

    pause_seconds = 0.0


class LoginError(ImapError):
    """Trying again at once would not help, and may lock the account."""


class RefusedError(ImapError):
    """The server said no to one command. The connection still works."""


class Status(NamedTuple):
    validity: int
    next_uid: int
    messages: int


class Summary(NamedTuple):
    flags: frozenset[str]  # in lower case
    size: int
    delivered: float
    fields: bytes

    @property
    def is_deleted(self) -> bool:
        return "\\deleted" in self.flags


class Connection:
    def __init__(self, account: Account, secret: Callable[[], str]) -> None:
        self._opened: tuple[str, bool, Status] | None = None
        self._secret = secret()
        server, is_tls_at_once = account.server, account.tls == "always"
        is_tls_at_once &= server.port != 143
        with self._translating(LoginError):
            context = ssl.create_default_context(cafile=account.ca_file)
        with self._translating(ImapError):
            self._client = client = IMAPClient(
                server.host,
                server.port,
                ssl=is_tls_at_once,
                ssl_context=context,
                timeout=_TIMEOUT_SECONDS,
            )
        client.folder_encode = client.normalise_times = False
        client._imap.debug = 0  # or it writes out every message for a log that is off
        try:
            with self._translating(LoginError):
                client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if account.tls != "never" and not is_tls_at_once:
                    client.starttls(context)
                self._log_in(account)
                self.capabilities = {name.decode("latin-1") for name in client.capabilities()}
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with suppress(OSError):
            self._client.shutdown()

    def fileno(self) -> int:
        return int(self._client.socket().fileno())

    def list_folders(self) -> list[tuple[str, str, frozenset[str]]]:
        """The name as the server spells it, its delimiter, and its attributes in lower case."""
        with self._translating():
            return [
                (_text(name), _text(delimiter), frozenset(_text(it).lower() for it in attributes))
                for attributes, delimiter, name in self._client.list_folders()
            ]

    def prefixes(self) -> tuple[list[str], list[str]]:
        """Of the user's own folders, and of other people's and public ones."""
        if "NAMESPACE" not in self.capabilities:
            return [], []
        with self._translating():
            own, others, public = (
                [_text(prefix) for prefix, _ in kind or ()] for kind in self._client.namespace()
            )
        return own, [*filter(None, others + public)]

    def create(self, folder: str) -> None:
        with self._translating():
            self._client.create_folder(folder)
        with suppress(RefusedError), self._translating():
            self._client.subscribe_folder(folder)

    def status(self, folder: str) -> Status:
        if self._opened and self._opened[0] == folder:  # RFC 3501 6.3.10
            return self.open(folder)
        with self._translating():
            found = self._client.folder_status(folder, ("UIDVALIDITY", "UIDNEXT", "MESSAGES"))
            if b"UIDNEXT" in found:
                return Status(found[b"UIDVALIDITY"], found[b"UIDNEXT"], found[b"MESSAGES"])
        return self.open(folder)

    def open(self, folder: str, to_move: bool = False) -> Status:
        self._opened = None
        with self._translating():
            found = self._client.select_folder(folder, readonly=not to_move)
            count, next_uid = found[b"EXISTS"], found.get(b"UIDNEXT")
            next_uid = next_uid or max(self._client.search("*") if count else (), default=0) + 1
            self._opened = folder, to_move, Status(found[b"UIDVALIDITY"], next_uid, count)
        return self._opened[2]

    def reopen(self, folder: str, validity: int, to_move: bool = False) -> None:
        """For UIDs that were noted earlier, which under another UIDVALIDITY mean other mail."""
        if not self._opened or self._opened[0] != folder or to_move > self._opened[1]:
            self.open(folder, to_move)
        if self._opened and self._opened[2].validity != validity:
            raise ImapError("a folder was renumbered meanwhile")

    def uids(self, first: int, criteria: str) -> Iterator[list[int]]:
        """From the folder as it was opened, a few thousand at a time."""
        assert self._opened
        _, end, count = self._opened[2]
        bounds = []
        if min(end - first, count) > _LISTED_AT_ONCE:
            places = ",".join(map(str, range(_LISTED_AT_ONCE, count, _LISTED_AT_ONCE)))
            bounds = [uid for uid in self._search(places) if first < uid < end]
        for low, high in pairwise([first, *bounds, end] if count and first < end else []):
            found = self._search(f"UID {low}:{high - 1} {criteria}")
            yield [uid for uid in found if low <= uid < high]

    def still_there(self, uids: Collection[int]) -> set[int]:
        return set(self._search(f"UID {min(uids)}:{max(uids)} UNDELETED")) & set(uids)

    def summaries(self, uids: Sequence[int], fields: Sequence[str] = ()) -> dict[int, Summary]:
        """Any that have gone are left out."""
        items = ["FLAGS", "RFC822.SIZE", "INTERNALDATE"]
        items += [f"BODY.PEEK[HEADER.FIELDS ({' '.join(fields)})]"] * bool(fields)
        with self._translating():
            return {
                uid: Summary(
                    frozenset(_text(flag).lower() for flag in it[b"FLAGS"]),
                    it[b"RFC822.SIZE"],
                    date.timestamp() if (date := it[b"INTERNALDATE"]) else 0,
                    _content(it) or b"",
                )
                for uid, it in self._client.fetch(uids, items).items()
                if it.get(b"RFC822.SIZE") is not None
            }

    def bodies(self, sizes: dict[int, int], most_bytes: int) -> dict[int, bytes]:
        """By UID. One that is larger is cut short, and any that have gone are left out."""
        found: dict[int, Any] = {}
        with self._translating():
            for is_large, part in ((False, ""), (True, f"<0.{most_bytes}>")):
                uids = [uid for uid, size in sizes.items() if (size > most_bytes) == is_large]
                found |= self._client.fetch(uids, [f"BODY.PEEK[]{part}"])
        return {uid: raw for uid, it in found.items() if (raw := _content(it)) is not None}

    def move(self, uids: Sequence[int], folder: str) -> None:
        with self._translating():
            if "MOVE" in self.capabilities:
                self._client.move(uids, folder)
                return
            self._client.copy(uids, folder)
        self.remove_copied(uids)

    def remove_copied(self, uids: Sequence[int]) -> None:
        """Without UIDPLUS they stay, flagged as deleted, for a mail program to expunge."""
        with self._translating():
            self._client.delete_messages(uids, silent=True)
            if "UIDPLUS" in self.capabilities:
                self._client.uid_expunge(uids)

    def start_idling(self) -> None:
        with self._translating(ImapError):
            self._client.idle()

    def stop_idling(self) -> None:
        with self._translating(ImapError):
            self._client.idle_done()

    def _search(self, criteria: str) -> list[int]:
        with self._translating():
            return sorted(self._client.search(criteria))

    def _log_in(self, account: Account) -> None:
        client = self._client
        offered = client.capabilities()
        if account.auth == "oauth2":
            is_standard = b"AUTH=OAUTHBEARER" in offered and b"AUTH=XOAUTH2" not in offered
            log_in = client.oauthbearer_login if is_standard else client.oauth2_login
        elif b"AUTH=PLAIN" in offered or not (account.user + self._secret).isascii():
            log_in = client.plain_login
        else:  # imaplib quotes only the password
            client.login('"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", account.user)), self._secret)
            return
        log_in(account.user, self._secret)

    @contextmanager
    def _translating(self, refusal: type[ImapError] = RefusedError) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            raise LoginError(f"its certificate is not trusted: {error.verify_message}") from None
        except FileNotFoundError:
            raise LoginError("its ca_file does not exist") from None
        except (OSError, imaplib.IMAP4.abort, imaplib.IMAP4.error) as error:
            cause = cause_of(error) if isinstance(error, OSError) else _server_text(error)
            if "WRONG_VERSION_NUMBER" in cause:
                cause = "that port does not begin with TLS: try tls: starttls, or imap://"
            cause = cause.replace(self._secret, "…") if len(self._secret) > 3 else cause
            # IMAPClient reports a connection that is lost during a login as a refusal.
            is_lost = isinstance(error, OSError) or any(
                isinstance(it, imaplib.IMAP4.abort) for it in (error, error.__context__)
            )
            is_busy = _BUSY.search(cause)
            failure = (ImapError if is_lost or is_busy else refusal)(cause[:300])
            if is_busy:
                asked = _BACKOFF.search(cause)
                failure.pause_seconds = int(asked[1]) / 1000 if asked else _BUSY_SECONDS
            raise failure from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ImapError(f"its answer cannot be understood ({cause_of(error)})") from None


def _server_text(error: Exception) -> str:
    """imaplib quotes it as Python would."""
    return re.sub(r"""\[?\bb(['"])(.*)\1\]?""", r"\2", str(error))


def _content(items: dict[bytes, Any]) -> bytes | None:
    found = next((value for name, value in items.items() if name.startswith(b"BODY[")), None)
    return found if isinstance(found, bytes) else None


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value or "")
