"""Delivering a quarantined message after all. It bypasses the filter, so is not caught again."""

import asyncio
import logging
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from filterd.addresses import Address
from filterd.config import Config
from filterd.errors import FilterdError, cause_of
from filterd.frontends.smtp.data import with_crlf
from filterd.frontends.smtp.next_hop import NextHop, NextHopError
from filterd.frontends.smtp.transaction import Transaction
from filterd.frontends.watch.disposal import ownership_in
from filterd.mail.splice import spliced
from filterd.mailboxes.maildir import Entry, Maildir
from filterd.mailboxes.maildir_layout import locate
from filterd.mailboxes.maildir_names import FileName
from filterd.pipeline import Pipeline
from filterd.state.fingerprints import Fingerprint, content_hash, name_hash
from filterd.state.learned.tables import Source
from filterd.state.ledger import Ledger, Records, State
from filterd.state.quarantine import Quarantine
from filterd.state.quarantined import Quarantined
from filterd.submission import Envelope, address_in
from filterd.users import Users
from filterd.verdict import verdict_headers

log = logging.getLogger(__name__)


class Release(NamedTuple):
    delivered: list[str]  # addresses, or the maildir
    refused: dict[str, str]  # why it stays quarantined for each of the others
    leftover: str | None = None  # why it is still in the quarantine for those who have it


async def release(
    quarantine: Quarantine,
    config: Config,
    name: str,
    recipient: str | None = None,
    relay: Address | None = None,
    pipeline: Pipeline | None = None,
    source: Source = "told",
) -> Release:
    """To all its recipients, or those that match `recipient`. With a `pipeline` they learn it."""
    with quarantine.open(name) as (heading, raw):
        quarantine.check_size(entry := quarantine.entry_in(name, heading), len(raw))
        envelope = entry.envelope
        submission = replace(entry.submission(raw), relays=config.trusted_relays)
        if envelope.maildir:
            maildir = await asyncio.to_thread(_put_back, entry, raw, config)
            served: list[str] = []
            result, user = Release([envelope.maildir], {}), next(iter(envelope.addressees), None)
            lessons = [replace(submission, user=user, maildir=maildir)]
        else:
            wanted = tuple(
                to for to in envelope.rcpt_to if quarantine.is_for(recipient, address_in(to))
            )
            relay = relay or (
                Address.parse(envelope.relay) if envelope.relay else config.proxy.relay
            )
            _note_release(quarantine, name, raw)
            refusals = await _reinject(replace(envelope, rcpt_to=wanted), raw, relay, config)
            served = [to for to in wanted if to not in refusals]
            refused = {address_in(to): cause for to, cause in refusals.items()}
            result = Release(list(map(address_in, served)), refused)
            users = dict.fromkeys(map(Users(config).of_address, result.delivered))
            lessons = [replace(submission, user=user) for user in users if user]
        try:
            quarantine.drop_recipients(entry, raw, served)
        except (FilterdError, OSError) as error:
            result = result._replace(leftover=cause_of(error))
    try:
        if pipeline:
            for lesson in lessons:
                await pipeline.learning.learn([lesson], "ham", source)
    except FilterdError as error:
        log.warning("%s is released, but was not learned: %s", name, error)
    return result


def _note_release(quarantine: Quarantine, name: str, raw: bytes) -> None:
    """Before it goes, since a watcher may see it at once."""
    try:
        quarantine.note_release(with_crlf(raw))
    except (FilterdError, OSError) as error:
        log.warning("a watcher may take %s for spam again: %s", name, cause_of(error))


async def _reinject(
    envelope: Envelope, raw: bytes, relay: Address, config: Config
) -> dict[str, str]:
    """Why each recipient that did not get it did not."""
    next_hop = NextHop(replace(config.proxy, relay=relay))
    transaction, refusals = Transaction(next_hop, {}), {}
    try:
        reply = await transaction.mail(f"FROM:{envelope.mail_from}")
        for recipient in envelope.rcpt_to if reply.is_positive else ():
            if not (answer := await transaction.rcpt(f"TO:{recipient}")).is_positive:
                refusals[recipient] = str(answer)
        if transaction.accepted:
            # Marked as ham, or the recipient's rules would file it as junk.
            headers = verdict_headers(0, ["RELEASED"], config.required_points)
            own = None if config.dns.enabled is False else config.own_authserv_id
            reply = await transaction.data(*spliced(with_crlf(raw), headers, None, own))
        if reply.is_positive:
            return refusals
        cause = str(reply)
    except NextHopError as error:
        cause = f"next hop {next_hop.address}: {error}"
    finally:
        transaction.abort()
        next_hop.close()
    return dict.fromkeys(envelope.rcpt_to, cause) | refusals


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
