"""Delivering a quarantined message after all. It bypasses the filter, so is not caught again."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from filterd.addresses import Address
from filterd.config import Config
from filterd.errors import FilterdError, cause_of
from filterd.frontends.smtp.data import with_crlf
from filterd.frontends.smtp.next_hop import NextHop, NextHopError, Reply
from filterd.frontends.smtp.transaction import Transaction
from filterd.frontends.watch.disposal import ownership_in
from filterd.mail.splice import spliced
from filterd.mailboxes.maildir import Entry, Maildir
from filterd.mailboxes.maildir_layout import locate
from filterd.mailboxes.maildir_names import FileName
from filterd.runtime.learning import Learning
from filterd.state.fingerprints import Fingerprint, content_hash, name_hash
from filterd.state.history import note_fates
from filterd.state.history.rows import fate
from filterd.state.learned.tables import Source
from filterd.state.ledger import Ledger, Records, State
from filterd.state.quarantine import Quarantine
from filterd.state.quarantined import Quarantined
from filterd.submission import Envelope, Submission, address_in
from filterd.users import Users
from filterd.verdict import verdict_headers

log = logging.getLogger(__name__)


class Release(NamedTuple):
    delivered: list[str]  # addresses, or the maildir
    failures: list[str]  # why it is still in the quarantine, for anyone
    lessons: list[Submission]


async def release_all(
    quarantine: Quarantine,
    config: Config,
    entries: Sequence[Quarantined],
    by: str,
    recipient: str | None = None,
    relay: Address | None = None,
    learning: Learning | None = None,
) -> AsyncIterator[tuple[str, Release]]:
    """To all their recipients, or those that match `recipient`. With `learning` they learn it."""
    recipients = {to for entry in entries for to in entry.envelope.recipients}
    users = {Users(config).of(to) for to in recipients if quarantine.is_for(recipient, to)}
    # One command that releases to many users is not many users agreeing.
    source: Source = "released" if len(users) > 1 else "told"
    for name in (entry.id for entry in entries):
        try:
            # In a thread, since it waits for the message's lock and holds it throughout.
            result = await asyncio.to_thread(
                _release, quarantine, config, name, by, recipient, relay
            )
        except (FilterdError, OSError) as error:
            result = Release([], [f"{name} is not released: {cause_of(error)}"], [])
        try:
            if learning:
                for lesson in result.lessons:
                    await learning.learn([lesson], "ham", source)
        except FilterdError as error:
            log.warning("%s is released, but was not learned: %s", name, error)
        yield name, result


def _release(
    quarantine: Quarantine,
    config: Config,
    name: str,
    by: str,
    recipient: str | None,
    relay: Address | None,
) -> Release:
    with quarantine.open(name) as stored:
        entry, raw = quarantine.whole_entry(name, stored), stored.raw
        envelope = entry.envelope
        submission = replace(entry.submission(raw), relays=config.trusted_relays)
        served: list[str] = []
        if envelope.maildir:
            maildir, user = _put_back(entry, raw, config), next(iter(envelope.addressees), None)
            lessons = [replace(submission, user=user, maildir=maildir)]
            result = Release([envelope.maildir], [], lessons)
        else:
            wanted = tuple(
                to for to in envelope.rcpt_to if quarantine.is_for(recipient, address_in(to))
            )
            if not wanted:
                raise FilterdError(f"it is no longer held for {recipient}")
            relay = relay or (Address.parse(envelope.relay) if envelope.relay else None)
            refusals = send_unfiltered(
                quarantine, config, replace(envelope, rcpt_to=wanted), raw, relay
            )
            served = [to for to in wanted if to not in refusals]
            delivered = list(map(address_in, served))
            users = dict.fromkeys(map(Users(config).of_address, delivered))
            result = Release(
                delivered,
                [
                    f"{name} stays quarantined for {address_in(to)}: {it}"
                    for to, it in refusals.items()
                ],
                [replace(submission, user=user) for user in users if user],
            )
        try:
            quarantine.drop_recipients(entry, raw, served)
        except (FilterdError, OSError) as error:
            cause = cause_of(error)
            result.failures.append(f"{name} is delivered, but also still quarantined: {cause}")
    if result.delivered:
        note_fates(config, [fate(entry, "released", result.delivered, by)])
    return result


def send_unfiltered(
    quarantine: Quarantine, config: Config, envelope: Envelope, raw: bytes, relay: Address | None
) -> dict[str, str]:
    """Gives why each recipient that did not get it did not. It blocks."""
    try:  # before it goes, since a watcher may see it at once
        quarantine.note_release(with_crlf(raw))
    except (FilterdError, OSError) as error:
        log.warning("a watcher may take the message for spam: %s", cause_of(error))
    return asyncio.run(_reinject(envelope, raw, relay, config))


async def _reinject(
    envelope: Envelope, raw: bytes, relay: Address | None, config: Config
) -> dict[str, str]:
    next_hop = NextHop(config.way_past_filter(relay), speaks_either=True)
    transaction = Transaction(next_hop, {})
    answers: dict[str, Reply | NextHopError] = {}
    try:
        if not (reply := await transaction.mail(f"FROM:{envelope.mail_from}")).is_positive:
            return dict.fromkeys(envelope.rcpt_to, str(reply))
        replies = {to: await transaction.rcpt(f"TO:{to}") for to in dict.fromkeys(envelope.rcpt_to)}
        answers |= replies
        if accepted := [to for to, reply in replies.items() if reply.is_positive]:
            # Marked as ham, or the recipient's rules would file it as junk.
            headers = verdict_headers(0, ["RELEASED"], config.required_points)
            own = None if config.dns.enabled is False else config.own_authserv_id
            last = await transaction.data(*spliced(with_crlf(raw), headers, None, own))
            answers |= zip(accepted, last, strict=True)
    except NextHopError as error:
        answers = dict.fromkeys(envelope.rcpt_to, error)
    finally:
        transaction.abort()
        next_hop.close()
    return {
        to: str(it) if isinstance(it, Reply) else f"next hop {next_hop.address}: {it}"
        for to, it in answers.items()
        if not (isinstance(it, Reply) and it.is_positive)
    }


def _put_back(quarantined: Quarantined, raw: bytes, config: Config) -> str:
    """Durably, and as a rescue, which the watcher never judges again. Gives the maildir's top."""
    path = quarantined.envelope.maildir
    if not path or not (location := locate(path)):
        raise FilterdError(f"{path} is no longer a maildir")
    old_name = FileName.parse(quarantined.envelope.file_name or "")
    # Dovecot complains if a name comes back that it has seen go.
    name = old_name.for_new_file(f"{int(quarantined.arrived)}.R{quarantined.id[-10:]}.filterd", raw)
    entry = Entry(location.inbox, "cur" if name.flags else "new", name)
    fingerprint = Fingerprint(name_hash(name), 0, content_hash(raw))
    with closing(Ledger(config.state_directory)) as ledger, Maildir(location) as maildir:
        ledger.run("PRAGMA synchronous = FULL")
        records = Records(ledger, location.root)
        original = records.row(location.inbox, name_hash(old_name))
        owner = (original and ownership_in(original.note)) or maildir.ownership._replace(mode=0o600)
        is_repeated = records.row(entry.folder, fingerprint.name) is not None
        records.expect(entry.folder, fingerprint, State.RESCUED)
        if not (is_repeated and maildir.find(entry.folder, name.unique)):
            maildir.deliver(entry, raw, owner, round(quarantined.arrived * 1e6) * 1000)
    return location.root
