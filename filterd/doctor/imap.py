"""Each IMAP account: its login, its Junk folder, and whose results its mail carries."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from filterd.config import Account, Config
from filterd.doctor.findings import Finding, Level
from filterd.doctor.trust import check_trust
from filterd.errors import FilterdError
from filterd.mailboxes.imap.connection import Connection
from filterd.mailboxes.imap.folders import INBOX, Folders
from filterd.mailboxes.imap.secret import stored_secret

_RECENT = 300
_TRACE_FIELDS = ("received", "authentication-results", "from")


def check_accounts(config: Config) -> Iterator[Finding]:
    for account in config.imap.accounts:
        try:
            with closing(Connection(account, partial(stored_secret, account))) as connection:
                yield from _account(account, connection)
                heads = _recent_heads(connection)
        except FilterdError as error:
            advice = "Check its settings. Many providers want an app password, or auth: oauth2."
            yield Finding(Level.FAULT, "imap", f"{account.name}: {error}", advice)
        else:
            yield from check_trust(heads, config.trusted_authserv_ids, config.trusted_relays)


def _account(account: Account, connection: Connection) -> Iterator[Finding]:
    folders, offered = Folders(connection, account.junk_folder), connection.capabilities
    junk = folders.junk.path if folders.junk else f"a new {account.junk_folder or 'Junk'}"
    how = "by IDLE" if "IDLE" in offered else "by polling"
    yield Finding(Level.OK, "imap", f"{account.name} is watched {how}, and spam goes to {junk}")
    if offered.isdisjoint(("MOVE", "UIDPLUS")):
        text = (
            "it has neither MOVE nor UIDPLUS, so spam also stays in the inbox, flagged as deleted"
        )
        yield Finding(Level.WARNING, "imap", text, "Have your mail program expunge the inbox.")
    if account.password_file and account.password_file.stat().st_mode & 0o004:
        text = f"any user can read {account.password_file}"
        yield Finding(Level.WARNING, "imap", text, "chmod 600 that file.")


def _recent_heads(connection: Connection) -> list[bytes]:
    connection.open(INBOX)
    recent = deque((uid for some in connection.uids(1, "UNDELETED") for uid in some), _RECENT)
    return [it.fields for it in connection.summaries(list(recent), _TRACE_FIELDS).values()]
