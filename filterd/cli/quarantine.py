"""`filterd quarantine`"""

import asyncio
import functools
import json
import logging
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import click

from filterd.addresses import Address
from filterd.cli.options import ADDRESS, Failures, Settings, with_settings
from filterd.config import Config
from filterd.display import column, printable
from filterd.errors import DamagedError, FilterdError, cause_of
from filterd.mail.limits import Depth
from filterd.mail.message import read_message
from filterd.mail.mime import parse_mailbox
from filterd.runtime.pool import run_once
from filterd.state.quarantine import Quarantine, Quarantined, is_match, is_older
from filterd.submission import Submission, address_in
from filterd.verdict import shown

log = logging.getLogger(__name__)

_DATE = click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S"])


@click.group()
def quarantine() -> None:
    """List, show, release and delete quarantined mail."""


@dataclass
class Selection:
    """The messages that a command's IDs and filters pick out."""

    config: Config
    store: Quarantine
    failures: Failures
    ids: tuple[str, ...]
    recipient: str | None
    sender: str | None
    since: datetime | None
    before: datetime | None

    @property
    def has_filter(self) -> bool:
        return bool(self.recipient or self.sender or self.since or self.before)

    def require_a_choice(self, everything: bool) -> None:
        if not (everything or self.ids or self.has_filter):
            raise click.UsageError("give an ID, a filter, or --all")

    def holds(self, entry: Quarantined) -> bool:
        return (
            any(is_match(self.recipient, address) for address in entry.envelope.recipients)
            and (not self.sender or _is_from(self.sender, entry))
            and (not self.since or entry.arrived >= self.since.timestamp())
            and (not self.before or entry.arrived < self.before.timestamp())
        )

    def __iter__(self) -> Iterator[Quarantined]:
        return filter(self.holds, self.store.entries(self.failures, self.ids))


def _is_from(sender: str, entry: Quarantined) -> bool:
    if (
        sender == "<>"
    ):  # mail that was taken from a maildir has no envelope sender, but is no bounce
        return not (entry.envelope.sender or entry.envelope.maildir)
    author = parse_mailbox(entry.author.encode(errors="replace"))[1]
    return is_match(sender, entry.envelope.sender) or is_match(sender, author)


def _address_filter(text: str) -> str:
    """An unset shell variable must not select everyone's mail. <> is the sender of a bounce."""
    if text != "<>" and not text.strip("@<>/ \t"):
        raise ValueError(f"{text!r} is no address or domain")
    return text.strip()


def _days(text: str) -> float:
    if not 0 <= (days := float(text)) < math.inf:
        raise ValueError(f"{text!r} is not a number of days")
    return days


def _store(config: Config) -> Quarantine:
    """An empty answer from the wrong directory would pass for "nothing was caught"."""
    store, state = Quarantine(config.state_directory), config.state_directory
    if not state.is_dir():
        raise FilterdError(f"there is no state directory {state}")
    if not store.folder.exists():
        log.warning("%s has never had a quarantine: is it the daemon's state directory?", state)
    return store


def _selecting(command: Callable[..., None]) -> Callable[..., None]:
    address = functools.partial(click.option, type=_address_filter, metavar="ADDRESS")

    @click.argument("ids", metavar="[ID]...", nargs=-1)
    @address("--recipient", help="An address, a domain or a maildir.")
    @address("--sender", help="An address or domain, in the envelope or From.")
    @click.option("--since", type=_DATE, metavar="DATE", help="Arrived on or after, local time.")
    @click.option("--before", type=_DATE, metavar="DATE", help="Arrived before, local time.")
    @with_settings
    @functools.wraps(command)
    def run(settings: Settings, **options: Any) -> None:
        chosen = [options.pop(name) for name in ("ids", "recipient", "sender", "since", "before")]
        config = settings.load()
        selection = Selection(config, _store(config), Failures(), *chosen)
        command(selection, **options)
        selection.failures.exit_if_any()

    return run


def _row(entry: Quarantined) -> dict[str, Any]:
    return {
        "id": entry.id,
        "arrived": datetime.fromtimestamp(entry.arrived).astimezone().isoformat(timespec="seconds"),
        "sender": entry.envelope.sender,
        "recipients": entry.envelope.recipients,
        "from": entry.author,
        "subject": entry.subject,
        "size": entry.size,
        "score": entry.score,
        "points": entry.points,
        "reasons": entry.reasons,
    }


@quarantine.command("list")
@click.option("--format", "form", type=click.Choice(["table", "jsonl"]), default="table")
@_selecting
def list_messages(selection: Selection, form: str) -> None:
    """List quarantined messages, oldest first."""
    count = 0
    for count, entry in enumerate(selection, 1):
        row = _row(entry)
        if form == "jsonl":
            print(json.dumps(row))
            continue
        if count == 1:
            print(f"{'ID':26}  {'ARRIVED':16}  POINTS  {'SENDER':26}  {'RECIPIENTS':26}  SUBJECT")
        sender = entry.author if entry.envelope.maildir else entry.envelope.sender or "<>"
        people = (column(text, 26) for text in (sender, " ".join(row["recipients"])))
        cells = (row["id"], row["arrived"][:16], f"{shown(row['points']):>6}", *people)
        print(*cells, column(row["subject"], 50).rstrip(), sep="  ")
    if form == "table":
        print(f"{count} quarantined")


@quarantine.command()
@click.argument("name", metavar="ID")
@click.option("--raw", "as_stored", is_flag=True, help="Write the exact bytes instead.")
@with_settings
def show(settings: Settings, name: str, as_stored: bool) -> None:
    """Show one message: its envelope, its verdict and its text. Of a damaged one, what is left."""
    if as_stored and sys.stdout.isatty():
        raise FilterdError("--raw is not safe on a terminal: send it to a file or a pager")
    config, row = settings.load(), {}
    store = _store(config)
    try:
        with store.open(name, may_be_cut=True) as (entry, raw):  # not locked while a pager waits
            row = _row(entry) | {"points": shown(entry.points)}
            store.check_size(entry, len(raw))
    except DamagedError as error:
        log.warning("%s", error)
        raw = store.remains(name)
    if as_stored:
        sys.stdout.buffer.write(raw)
        return
    row.pop("score", None)
    for key, value in row.items():
        text = "; ".join(value) if isinstance(value, list | tuple) else value
        print(printable(f"{key + ':':12}{text}"))
    body = run_once(_bodies, None, config, Submission(raw))
    print("", *map(printable, body.splitlines()), sep="\n")


def _bodies(_: None, submissions: list[Submission], *, depth: Depth) -> list[str]:
    return [read_message(submission.raw, depth).body for submission in submissions]


@quarantine.command()
@click.option("--all", "everything", is_flag=True, help="Every quarantined message.")
@click.option("--relay", type=ADDRESS, metavar="HOST:PORT", help="Not the one it was bound for.")
@_selecting
def release(selection: Selection, everything: bool, relay: Address | None) -> None:
    """Deliver quarantined messages, and learn them as good mail.

    With --recipient, only that recipient gets them, and they stay quarantined for the others.
    """
    selection.require_a_choice(everything)
    asyncio.run(_release_all(selection, relay))


async def _release_all(selection: Selection, relay: Address | None) -> None:
    # Imported here, so that the other commands start without the model's libraries.
    from filterd.classifier import Classifier
    from filterd.pipeline import Pipeline
    from filterd.release import release

    config, pipeline = selection.config, None
    try:
        pipeline = Pipeline(Classifier(config))
    except FilterdError as error:
        log.warning("releases will not be learned: %s", error)
    if not (names := [entry.id for entry in selection]):
        log.warning("no message matches, so none is released")
    for name in names:
        try:
            delivered, refused = await release(config, name, selection.recipient, relay, pipeline)
        except (FilterdError, OSError) as error:
            selection.failures(FilterdError(f"{name} is not released: {cause_of(error)}"))
            continue
        if delivered:
            print(printable(f"released {name} to {', '.join(delivered)}"))
        for to, cause in refused.items():
            selection.failures(FilterdError(f"{name} stays quarantined for {to}: {cause}"))


@quarantine.command()
@click.option("--all", "everything", is_flag=True, help="Every quarantined message.")
@_selecting
def delete(selection: Selection, everything: bool) -> None:
    """Delete quarantined messages for good.

    With --recipient, they stay quarantined for the other recipients.
    """
    selection.require_a_choice(everything)
    _delete(selection, selection.store.names(selection.ids))


@quarantine.command()
@click.option("--days", type=_days, metavar="DAYS", help="[default: quarantine.keep_days]")
@_selecting
def expire(selection: Selection, days: float | None) -> None:
    """Delete messages that have been quarantined for too long."""
    days = selection.config.quarantine.keep_days if days is None else days
    _delete(
        selection, [name for name in selection.store.names(selection.ids) if is_older(name, days)]
    )
    selection.store.sweep()


def _delete(selection: Selection, names: list[str]) -> None:
    count = 0
    for name in names:
        try:
            count += _delete_if_selected(selection, name)
        except (FilterdError, OSError) as error:
            selection.failures(FilterdError(cause_of(error)))
    print(f"{count} deleted")


def _delete_if_selected(selection: Selection, name: str) -> bool:
    store = selection.store
    try:
        with store.open(name, may_be_cut=True) as (entry, raw):
            if not selection.holds(entry):
                return False
            rcpt_to = entry.envelope.rcpt_to
            chosen = [to for to in rcpt_to if is_match(selection.recipient, address_in(to))]
            store.drop_recipients(entry, raw, chosen)
    except FileNotFoundError:  # another command was quicker
        return False
    except DamagedError:
        if selection.has_filter:  # nobody can tell whose it is
            raise
        store.delete(name)
    return True
