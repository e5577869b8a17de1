"""Mail to users: what is newly held for them, and the link to their page."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from email.message import EmailMessage
from email.policy import SMTP, SMTPUTF8
from email.utils import formatdate, make_msgid

from filterd.addresses import Address, Mailbox
from filterd.config import Config
from filterd.display import printable
from filterd.dns.names import is_within
from filterd.errors import ConfigError, FilterdError
from filterd.release import send_unfiltered
from filterd.state.access import Access
from filterd.state.database import Database, Schema
from filterd.state.link import Link
from filterd.state.quarantine import Quarantine
from filterd.state.quarantined import Quarantined
from filterd.submission import Envelope
from filterd.times import local_time
from filterd.users import Users, is_maildir

log = logging.getLogger(__name__)

SCHEMA = Schema(
    "digests", 1, ("CREATE TABLE digested (owner TEXT, id TEXT, PRIMARY KEY (owner, id))",)
)

_WAIT_SECONDS = 120
_MOST_LISTED, _LONGEST_TEXT = 100, 150
# What a mail program would make a link of.
_LINK_PARTS = re.compile(r"(?<=\w)[.。．｡](?=\w[\w.])|:(?=//)|(?<=[A-Za-z]):(?=\S)|\\(?=\\)")


def check_settings(config: Config) -> None:
    if not config.web.url:
        raise ConfigError("a digest links to the console: set web.url to where browsers reach it")
    if not config.own_domains:
        raise ConfigError("digests go only to addresses in own_domains, and there are none")


def user_for(address: str, config: Config) -> str | None:
    """The user who may be written to about an address or a maildir."""
    user = Users(config).of(address)
    try:
        is_plain = not is_maildir(user) and Mailbox.parse(user).name == user
    except ValueError:
        return None
    # Postfix relays a%elsewhere@mine and elsewhere!a@mine for a client that it trusts.
    is_plain = is_plain and not {"%", "!"} & set(user)
    domain = user.rpartition("@")[2]
    return (
        user if is_plain and any(is_within(domain, it.name) for it in config.own_domains) else None
    )


def link_for(user: str, config: Config) -> str:
    with closing(Access(config)) as access:
        return f"{config.web.base_url}/link/{access.link_token(user, config.web.link_days)}"


def send_digests(
    quarantine: Quarantine,
    config: Config,
    recipient: str | None,
    relay: Address | None,
    is_dry_run: bool,
    on_error: Callable[[FilterdError], None],
) -> Iterator[tuple[str, int]]:
    """Each user who is told, and of how many. One who cannot be is told the next time."""
    check_settings(config)
    with closing(Link(config, SCHEMA, _WAIT_SECONDS)) as link:
        for user, held in _by_user(quarantine, config, on_error).items():
            if not quarantine.is_for(recipient, user):
                continue
            if is_dry_run:
                with link.reading() as database:
                    new = _untold(database, user, held)
            else:
                try:
                    new = _tell(link, quarantine, config, user, held, relay)
                except FilterdError as error:
                    on_error(error)
                    continue
            if new:
                yield user, len(new)


def send_link(quarantine: Quarantine, config: Config, user: str) -> None:
    opening = "Somebody asked for the link to your page. If it was not you, there is nothing to do."
    _send(quarantine, config, user, "Your link to the spam filter", opening, [], None)


def _by_user(
    quarantine: Quarantine, config: Config, on_error: Callable[[FilterdError], None]
) -> dict[str, dict[str, Quarantined]]:
    by_address = defaultdict[str, dict[str, Quarantined]](dict)
    for entry in quarantine.entries(quarantine.names(), on_error):
        for address in entry.envelope.addressees or entry.envelope.recipients:
            by_address[address][entry.id] = entry
    by_user = defaultdict[str, dict[str, Quarantined]](dict)
    for address, held in by_address.items():
        if user := user_for(address, config):
            by_user[user] |= held
        else:
            log.warning("%s gets no digest: it is no plain address in own_domains", address)
    return by_user


def _untold(
    database: Database | None, user: str, held: dict[str, Quarantined]
) -> list[Quarantined]:
    rows = database.run("SELECT id FROM digested WHERE owner = ?", user) if database else []
    return [held[name] for name in sorted(held.keys() - {name for (name,) in rows})]


def _tell(
    link: Link,
    quarantine: Quarantine,
    config: Config,
    user: str,
    held: dict[str, Quarantined],
    relay: Address | None,
) -> list[Quarantined]:
    """Within a transaction, so that two hosts do not both, and a crash repeats it at worst."""
    with link.writing() as database, database.transaction():
        if new := _untold(database, user, held):
            count = f"{len(new):,} message{'s' * (len(new) > 1)}"
            opening = f"The spam filter has held back {count} for you since it last wrote."
            _send(quarantine, config, user, f"{count} held as spam", opening, _listing(new), relay)
            database.run("DELETE FROM digested WHERE owner = ?", user)
            database.run_many("INSERT INTO digested VALUES (?, ?)", ((user, it) for it in held))
    return new


def _listing(entries: list[Quarantined]) -> list[str]:
    blocks = [
        f"From:    {_inert(it.author)}\nSubject: {_inert(it.subject)}\n"
        f"Arrived: {local_time(it.arrived)}"
        for it in sorted(entries, key=lambda entry: entry.points)[:_MOST_LISTED]
    ]
    more = [f"Your page lists the other {len(entries) - len(blocks):,}."] * (
        len(entries) > len(blocks)
    )
    return ["Those most like good mail come first.", *blocks, *more]


def _inert(text: str) -> str:
    """On one line, and with nothing to click: a digest must not deliver a spam's link."""
    if len(text := printable(text[: 10 * _LONGEST_TEXT])) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT - 61]}…{text[-60:]}"
    return _LINK_PARTS.sub(r"[\g<0>]", text)


def _send(
    quarantine: Quarantine,
    config: Config,
    user: str,
    subject: str,
    opening: str,
    rest: list[str],
    relay: Address | None,
) -> None:
    sender = config.digest.sender
    author = sender.name if sender else f"postmaster@{config.own_domains[0].name}"
    mail = EmailMessage(SMTP if user.isascii() else SMTPUTF8)
    mail["From"], mail["To"], mail["Subject"] = f"Spam filter <{author}>", user, subject
    mail["Date"] = formatdate(localtime=True)
    mail["Message-ID"] = make_msgid(domain=author.rpartition("@")[2])
    mail["Auto-Submitted"] = "auto-generated"  # RFC 3834 5: no vacation reply may quote the link
    invitation = (
        f"To read or release what is held, open your page:\n{link_for(user, config)}\n"
        f"The link works for {config.web.link_days:g} days, for anyone who has it. "
        "Do not pass it on."
    )
    mail.set_content("\n\n".join((opening, invitation, *rest)) + "\n", cte="quoted-printable")
    envelope = Envelope("<>" if user.isascii() else "<> SMTPUTF8", (f"<{user}>",))
    for cause in send_unfiltered(quarantine, config, envelope, bytes(mail), relay).values():
        raise FilterdError(f"nothing was sent to {user}: {cause}")
