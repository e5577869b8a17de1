"""Who an address or a maildir belongs to. A user is known by their main address.

A maildir whose user cannot be told is a user by itself, and is known by its path.
"""

import os
import pwd
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from filterd.addresses import DomainName, Mailbox, ascii_domain, without_extension
from filterd.config import Config

SITE = ""  # in place of a user, for what applies to all
BOUNCES = "<>"  # in place of a sender

_LONGEST_NAME = 600
_NOT_LOCAL_PARTS = frozenset({"maildir", ".maildir", "mail", "inbox"})


class Addressee(NamedTuple):
    """One of those whom a message is for. None is "not known"."""

    address: str | None = None  # as the message was addressed
    user: str | None = None  # whose lessons and lists apply


def as_stored(name: str) -> str:
    """An address or path in one spelling, which every database can hold."""
    name = name[:_LONGEST_NAME]
    if not is_maildir(name):
        local_part, at, domain = name.lower().rpartition("@")
        name = local_part.replace('"', "") + at + ascii_domain(domain.rstrip("."))
    return name if name.isprintable() else name.encode("unicode_escape").decode()[:_LONGEST_NAME]


def is_maildir(name: str) -> bool:
    return name.startswith("/")


class Users:
    def __init__(self, config: Config) -> None:
        self._delimiters = config.recipient_delimiter
        self._users = {
            as_stored(os.path.realpath(it.name) if is_maildir(it.name) else it.name): main.name
            for user, aliases in config.aliases.items()
            for main in [Mailbox.parse(user)]
            for it in (main, *aliases)
        }
        watched = config.watch.maildirs
        self._only_maildir = os.path.realpath(watched[0]) if len(watched) == 1 else None
        self._traps = {trap.name for trap in config.learning.traps}

    def of_address(self, address: str) -> str:
        """For anything that a sender gives as a recipient, so it never names a maildir."""
        address = as_stored(address.lstrip("/"))
        bare = self.without_extension(address)
        return self._users.get(address) or self._users.get(bare) or bare

    def of_maildir(self, root: str) -> str:
        """As far as the config and its path tell."""
        if user := self._users.get(as_stored(root)):
            return user
        address = _address_in_path(root)
        return self.of_address(address) if address else as_stored(root)

    def of(self, name: str) -> str:
        return self.of_maildir(name) if is_maildir(name) else self.of_address(name)

    def by_alias(self, user: str) -> str:
        return self._users.get(user, user)

    def owner_among(self, root: str, recipients: Iterable[str]) -> str | None:
        """The user of a maildir, by whom a message in it was for.

        A user can put any message in their maildir, so the address must bear its name.
        """
        is_alone = root == self._only_maildir and not _login_of(root)
        for recipient in recipients:
            bare = self.without_extension(as_stored(recipient))
            local_part = bare.rpartition("@")[0]
            if local_part and (is_alone or local_part in _names_of(root)):
                return self.of_address(recipient)
        return None

    def names_of(self, user: str) -> set[str]:
        """With their aliases. An alias stands for itself alone."""
        return {user, *(name for name, main in self._users.items() if main == user)}

    def found_under(self, name: str) -> set[str]:
        """What a search may name an address or a maildir by: itself, its user, or its domain."""
        stored = as_stored(name)
        if not is_maildir(stored):
            # What looks like an extension may be another user's own address.
            bare = stored if stored in self._users else self.without_extension(stored)
            return {stored, bare, stored.rpartition("@")[2]}
        user = self.of_maildir(name)
        return {stored} if user == stored else {stored, *self.found_under(user)}

    def searched_as(self, wanted: str) -> set[str]:
        """Of what `found_under` gives, those that a search for it finds."""
        return self.names_of(
            wanted if wanted == BOUNCES else as_stored(wanted.strip("@<>").rstrip("/"))
        )

    def is_for(self, wanted: str | None, recipient: str) -> bool:
        return wanted is None or not self.searched_as(wanted).isdisjoint(
            self.found_under(recipient)
        )

    def is_trap(self, address: str) -> bool:
        return bool(self._traps) and not self._traps.isdisjoint(
            (as_stored(address), self.of_address(address))
        )

    def without_extension(self, address: str) -> str:
        return without_extension(address, self._delimiters)


def _login_of(root: str) -> str | None:
    """The account that owns a maildir, if that is another person's, who can rename it at will."""
    with suppress(OSError, KeyError, ValueError):
        account = pwd.getpwuid(Path(root).stat().st_uid)
        can_log_in = not account.pw_shell.endswith(("nologin", "false"))
        if can_log_in and account.pw_uid != os.geteuid() and account.pw_name != "vmail":
            return account.pw_name.lower()
    return None


@lru_cache(16_384)
def _names_of(root: str) -> list[str]:
    """What the local part of its user's address may be."""
    if login := _login_of(root):
        return [login]
    return [name for name in root.lower().split("/") if name not in _NOT_LOCAL_PARTS][-1:]


@lru_cache(16_384)
def _address_in_path(root: str) -> str | None:
    """As in /var/vmail/example.org/bob/Maildir, or /srv/mail/bob@example.org."""
    if _login_of(root):
        return None
    names = [name for name in root.lower().split("/") if name not in _NOT_LOCAL_PARTS]
    with suppress(ValueError, IndexError):
        if "@" in names[-1]:
            return Mailbox.parse(names[-1]).name
        if names[-2].rpartition(".")[2].isalpha() and names[-3] != "home":
            return Mailbox.parse(f"{names[-1]}@{DomainName.parse(names[-2]).name}").name
    return None
