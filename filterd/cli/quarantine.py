"""`filterd quarantine`"""

import asyncio
import functools
import json
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import click

from filterd.addresses import Address
from filterd.classifier import Classifier
from filterd.cli.options import ADDRESS, Failures, Settings, with_settings
from filterd.config import Config
from filterd.display import column, printable
from filterd.errors import FilterdError
from filterd.frontends.smtp.next_hop import NextHop
from filterd.frontends.smtp.release import send_on
from filterd.mail.message import read_message
from filterd.mail.mime import parse_mailbox
from filterd.state.quarantine import Held, Quarantine, address_in

_DATE = click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S"])


@click.group()
def quarantine() -> None:
    """List, show, release and delete held mail."""


@dataclass
class Selection:
    """The held messages that a command's IDs and filters pick out."""

    config: Config
    failures: Failures
    ids: tuple[str, ...]
    recipient: str | None
    sender: str | None
    since: datetime | None
    before: datetime | None

    @property
    def store(self) -> Quarantine:
        return Quarantine(self.config.state_directory)

    def require_a_choice(self, everything: bool) -> None:
        if not (
            everything or self.ids or self.recipient or self.sender or self.since or self.before
        ):
            raise click.UsageError("give an ID, a filter, or --all")

    def __iter__(self) -> Iterator[Held]:
        for held in self.store.entries(self.failures, self.ids):
            senders = (held.envelope.sender, parse_mailbox(held.author.encode(errors="replace"))[1])
            if (
                any(_matches(self.recipient, address) for address in held.envelope.recipients)
                and any(_matches(self.sender, address) for address in senders)
                and (not self.since or held.arrived >= self.since.timestamp())
                and (not self.before or held.arrived < self.before.timestamp())
            ):
                yield held


def _matches(wanted: str | None, address: str) -> bool:
    """A whole address, or a domain. Never a fragment: ann@ must not release joann@'s mail."""
    address = address.lower()
    return not wanted or wanted.lower().strip("@<>") in (address, address.rpartition("@")[2])


def _selecting(command: Callable[..., None]) -> Callable[..., None]:
    @click.argument("ids", metavar="[ID]...", nargs=-1)
    @click.option("--recipient", metavar="ADDRESS", help="An address, a domain or a maildir.")
    @click.option("--sender", metavar="ADDRESS", help="An address or domain, in envelope or From.")
    @click.option("--since", type=_DATE, metavar="DATE", help="Arrived on or after, local time.")
    @click.option("--before", type=_DATE, metavar="DATE", help="Arrived before, local time.")
    @with_settings
    @functools.wraps(command)
    def run(settings: Settings, **options: Any) -> None:
        chosen = [options.pop(name) for name in ("ids", "recipient", "sender", "since", "before")]
        selection = Selection(settings.load(), Failures(), *chosen)
        command(selection, **options)
        selection.failures.exit_if_any()

    return run


def _row(held: Held) -> dict[str, Any]:
    return {
        "id": held.id,
        "arrived": datetime.fromtimestamp(held.arrived).astimezone().isoformat(timespec="seconds"),
        "sender": held.envelope.sender,
        "recipients": held.envelope.recipients,
        "from": held.author,
        "subject": held.subject,
        "size": held.size,
        "score": held.score,
        "points": held.points,
        "reasons": held.reasons,
    }


@quarantine.command("list")
@click.option("--format", "form", type=click.Choice(["table", "jsonl"]), default="table")
@_selecting
def list_held(selection: Selection, form: str) -> None:
    """List held messages, oldest first."""
    count = 0
    for count, row in enumerate(map(_row, selection), 1):
        if form == "jsonl":
            print(json.dumps(row))
            continue
        if count == 1:
            print(f"{'ID':26}  {'ARRIVED':16}  POINTS  {'SENDER':26}  {'RECIPIENTS':26}  SUBJECT")
        people = (column(text, 26) for text in (row["sender"] or "<>", " ".join(row["recipients"])))
        cells = (row["id"], row["arrived"][:16], f"{row['points']:6.1f}", *people)
        print(*cells, column(row["subject"], 50).rstrip(), sep="  ")
    if form == "table":
        print(f"{count} held")


@quarantine.command()
@click.argument("name", metavar="ID")
@click.option("--raw", "as_stored", is_flag=True, help="Write the exact bytes instead.")
@with_settings
def show(settings: Settings, name: str, as_stored: bool) -> None:
    """Show one held message: its envelope, its verdict and its text."""
    with Quarantine(settings.load().state_directory).open(name) as (held, raw):
        pass  # the lock is not kept while a pager waits
    if as_stored and sys.stdout.isatty():
        raise FilterdError("--raw is not safe on a terminal: send it to a file or a pager")
    if as_stored:
        sys.stdout.buffer.write(raw)
        return
    for key, value in _row(held).items():
        shown = "; ".join(value) if isinstance(value, list | tuple) else value
        print(printable(f"{key + ':':12}{shown}"))
    print("", *map(printable, read_message(raw).body.splitlines()), sep="\n")


@quarantine.command()
@click.option("--all", "everything", is_flag=True, help="Every held message.")
@click.option("--relay", type=ADDRESS, metavar="HOST:PORT", help="Not the one it was bound for.")
@_selecting
def release(selection: Selection, everything: bool, relay: Address | None) -> None:
    """Deliver held messages, and learn them as good mail.

    With --recipient, only that recipient gets them, and they stay held for the others.
    """
    selection.require_a_choice(everything)
    classifier = Classifier(selection.config)
    for chosen in selection:
        try:
            with selection.store.open(chosen.id) as (held, raw):
                if held.envelope.maildir:
                    from filterd.frontends.watch.release import release_to_maildir

                    release_to_maildir(held, raw, classifier)
                    selection.store.delete(held.id)
                    print(printable(f"released {held.id} to {held.envelope.maildir}"))
                elif _release_by_smtp(selection, held, raw, relay):
                    classifier.teach(classifier.lessons([raw], "ham"))
        except (FilterdError, OSError) as error:
            selection.failures(FilterdError(f"{chosen.id}: {error}"))


def _release_by_smtp(selection: Selection, held: Held, raw: bytes, relay: Address | None) -> bool:
    """Whether anyone got it."""
    envelope, proxy = held.envelope, selection.config.proxy
    relay = relay or (Address.parse(envelope.relay) if envelope.relay else proxy.relay)
    wanted = tuple(to for to in envelope.rcpt_to if _matches(selection.recipient, address_in(to)))
    next_hop = NextHop(replace(proxy, relay=relay))
    refusals = asyncio.run(send_on(next_hop, replace(envelope, rcpt_to=wanted), raw))
    served = [to for to in wanted if to not in refusals]
    if not (left := tuple(to for to in envelope.rcpt_to if to not in served)):
        selection.store.delete(held.id)
    elif served:
        selection.store.rewrite(replace(held, envelope=replace(envelope, rcpt_to=left)), raw)
    if served:
        print(printable(f"released {held.id} to {', '.join(map(address_in, served))}"))
    for to, cause in refusals.items():
        selection.failures(FilterdError(f"{held.id} stays held for {address_in(to)}: {cause}"))
    return bool(served)


@quarantine.command()
@click.option("--all", "everything", is_flag=True, help="Every held message.")
@_selecting
def delete(selection: Selection, everything: bool) -> None:
    """Delete held messages for good.

    With --recipient, they stay held for the other recipients.
    """
    selection.require_a_choice(everything)
    _delete(selection)


@quarantine.command()
@click.option("--days", type=click.FloatRange(0), help="[default: quarantine.keep_days]")
@_selecting
def expire(selection: Selection, days: float | None) -> None:
    """Delete messages that have been held for too long."""
    days = selection.config.quarantine.keep_days if days is None else days
    _delete(selection, time.time() - days * 86_400)
    selection.store.sweep()


def _delete(selection: Selection, held_before: float = float("inf")) -> None:
    count, store = 0, selection.store
    for chosen in selection:
        if chosen.held_since > held_before:
            continue
        try:
            with store.open(chosen.id) as (held, raw):
                envelope = held.envelope
                left = [
                    t for t in envelope.rcpt_to if not _matches(selection.recipient, address_in(t))
                ]
                if left:
                    store.rewrite(
                        replace(held, envelope=replace(envelope, rcpt_to=tuple(left))), raw
                    )
                else:
                    store.delete(held.id)
            count += 1
        except FilterdError as error:
            selection.failures(error)
    print(f"{count} deleted")
