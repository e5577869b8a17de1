"""`filterd quarantine`"""

import asyncio
import functools
import json
import logging
import math
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import click

from filterd.addresses import Address
from filterd.cli.options import (
    ADDRESS,
    Failures,
    Settings,
    address_filter_option,
    require_state,
    time_options,
    with_settings,
)
from filterd.config import Config
from filterd.display import column, printable
from filterd.errors import DamagedError, FilterdError
from filterd.mail.limits import Depth
from filterd.state.deletion import delete_all
from filterd.state.history import History
from filterd.state.quarantine import Quarantine
from filterd.state.quarantine_index import Search
from filterd.state.quarantined import ID, Quarantined, is_older
from filterd.submission import Submission
from filterd.times import iso_time
from filterd.verdict import shown

log = logging.getLogger(__name__)

_BY = "the command line"


@click.group()
def quarantine() -> None:
    """List, show, release and delete quarantined mail, and tell users of it."""


@dataclass
class Selection:
    """The messages that a command's IDs and filters pick out."""

    config: Config
    store: Quarantine
    failures: Failures
    ids: tuple[str, ...]
    search: Search

    def require_a_choice(self, everything: bool) -> None:
        if not (everything or self.ids or self.search):
            raise click.UsageError("give an ID, a filter, or --all")

    def names(self) -> list[str]:
        return self.store.names(self.search, self.ids)


def _id(text: str) -> str:
    if not ID.fullmatch(text):
        raise ValueError(f"{text!r} is not an ID")
    return text


def _days(text: str) -> float:
    if not 0 <= (days := float(text)) < math.inf:
        raise ValueError(f"{text!r} is not a number of days")
    return days


def _store(config: Config) -> Quarantine:
    require_state(config)
    store, state = Quarantine(config), config.state_directory
    if not (store.is_shared or store.folder.path.exists()):
        log.warning("%s has never had a quarantine: is it the daemon's state directory?", state)
    return store


def _selecting(command: Callable[..., None]) -> Callable[..., None]:
    @click.argument("ids", metavar="[ID]...", nargs=-1)
    @address_filter_option("--recipient", help="An address, a domain or a maildir.")
    @address_filter_option("--sender", help="An address or domain, in the envelope or From.")
    @time_options
    @with_settings
    @functools.wraps(command)
    def run(settings: Settings, **options: Any) -> None:
        ids = options.pop("ids")
        search = Search(*map(options.pop, ("recipient", "sender", "since", "before")))
        config = settings.load()
        with closing(_store(config)) as store:
            command(selection := Selection(config, store, Failures(), ids, search), **options)
        selection.failures.exit_if_any()

    return run


def _row(entry: Quarantined) -> dict[str, Any]:
    return {
        "id": entry.id,
        "arrived": iso_time(entry.arrived),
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
@click.option("--limit", type=click.IntRange(1), metavar="N", help="At most so many.")
@click.option("--after", type=_id, metavar="ID", help="Go on from the last one of a page.")
@click.option("--newest-first", is_flag=True, help="In that order.")
@_selecting
def list_messages(
    selection: Selection, form: str, limit: int | None, after: str | None, newest_first: bool
) -> None:
    """List quarantined messages, oldest first."""
    names, count = selection.names(), 0
    if after:
        names = [name for name in names if (name < after if newest_first else name > after)]
    if newest_first:
        names.sort(reverse=True)
    for count, entry in enumerate(selection.store.entries(names[:limit], selection.failures), 1):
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
        rest = names[limit:] if limit else []
        print(
            f"{count} quarantined"
            + (f", and {len(rest)} more with --after {names[-len(rest) - 1]}" if rest else "")
        )


@quarantine.command()
@click.argument("name", metavar="ID")
@click.option("--raw", "as_stored", is_flag=True, help="Write the exact bytes instead.")
@with_settings
def show(settings: Settings, name: str, as_stored: bool) -> None:
    """Show one message: its envelope, its verdict and its text. Of a damaged one, what is left."""
    if as_stored and sys.stdout.isatty():
        raise FilterdError("--raw is not safe on a terminal: send it to a file or a pager")
    config, row = settings.load(), {}
    with closing(_store(config)) as store:
        store.share_files()
        with store.open(name) as stored:
            pass  # not locked while a pager waits
    heading, raw = stored
    try:
        row = _row(entry := store.entry_in(name, heading)) | {"points": shown(entry.points)}
        store.whole_entry(name, stored)
    except DamagedError as error:
        log.warning("%s", error)
    if as_stored:
        sys.stdout.buffer.write(raw)
        return
    row.pop("score", None)
    for key, value in row.items():
        text = "; ".join(value) if isinstance(value, list | tuple) else value
        print(printable(f"{key + ':':12}{text}"))
    print("", *map(printable, _body(config, raw).splitlines()), sep="\n")


def _body(config: Config, raw: bytes) -> str:
    # Imported here, so that `list` starts without them, and before the worker's budget starts.
    from filterd.mail import message
    from filterd.runtime.pool import run_once

    return run_once(_bodies, message.read_message, config, Submission(raw))


def _bodies(read: Callable[..., Any], submissions: list[Submission], *, depth: Depth) -> list[str]:
    return [read(submission.raw, depth).body for submission in submissions]


@quarantine.command()
@click.option("--all", "everything", is_flag=True, help="Every quarantined message.")
@click.option(
    "--relay", type=ADDRESS, metavar="HOST:PORT|unix:PATH", help="Not the one it was bound for."
)
@click.option("--learn/--no-learn", default=True, help="Whether its recipients learn it as ham.")
@_selecting
def release(selection: Selection, everything: bool, relay: Address | None, learn: bool) -> None:
    """Deliver quarantined messages, and learn them as their recipients' good mail.

    With --recipient, only that recipient gets them, and they stay quarantined for the others.
    """
    selection.require_a_choice(everything)
    asyncio.run(_release_all(selection, relay, learn))


async def _release_all(selection: Selection, relay: Address | None, learn: bool) -> None:
    # Imported here, so that the other commands start without the model's libraries.
    from filterd.classifier import Classifier
    from filterd.pipeline import Pipeline
    from filterd.release import release_all

    config, store, learning = selection.config, selection.store, None
    try:
        learning = Pipeline(Classifier(config)).learning if learn else None
    except FilterdError as error:
        log.warning("releases will not be learned: %s", error)
    names = selection.names()
    for name in (it for it in selection.ids if it not in names):
        selection.failures(
            FilterdError(f"{name} is not released, as it does not match the filters")
        )
    if not (names or selection.ids):
        log.warning("no message matches, so none is released")
    entries = list(store.entries(names, selection.failures))
    wanted = selection.search.recipient
    async for name, result in release_all(store, config, entries, _BY, wanted, relay, learning):
        if result.delivered:
            print(printable(f"released {name} to {', '.join(result.delivered)}"))
        for failure in result.failures:
            selection.failures(FilterdError(failure))


@quarantine.command()
@click.option("--all", "everything", is_flag=True, help="Every quarantined message.")
@_selecting
def delete(selection: Selection, everything: bool) -> None:
    """Delete quarantined messages for good.

    With --recipient, they stay quarantined for the other recipients.
    """
    selection.require_a_choice(everything)
    _delete(selection, selection.names(), _BY)


@quarantine.command()
@click.option("--days", type=_days, metavar="DAYS", help="[default: quarantine.keep_days]")
@_selecting
def expire(selection: Selection, days: float | None) -> None:
    """Delete messages that have been quarantined for too long, and old history."""
    days = selection.config.quarantine.keep_days if days is None else days
    _delete(selection, [name for name in selection.names() if is_older(name, days)], None)
    selection.store.folder.sweep()
    with closing(History(selection.config)) as history:
        while history.trim():
            pass


def _delete(selection: Selection, names: list[str], by: str | None) -> None:
    store, search = selection.store, selection.search
    print(f"{delete_all(store, selection.config, names, search, by, selection.failures)} deleted")


@quarantine.command()
@address_filter_option("--recipient", help="Only for this address or domain.")
@click.option("--relay", type=ADDRESS, metavar="HOST:PORT|unix:PATH", help="[default: proxy.relay]")
@click.option("--dry-run", is_flag=True, help="Say who would get one, and send nothing.")
@with_settings
def digest(settings: Settings, recipient: str | None, relay: Address | None, dry_run: bool) -> None:
    """Mail each user what is newly held for them, with a link to their page."""
    from filterd.digest import send_digests

    config, failures, count = settings.load(), Failures(), 0
    with closing(_store(config)) as store:
        for user, held in send_digests(store, config, recipient, relay, dry_run, failures):
            count += 1
            print(printable(f"{'would tell' if dry_run else 'told'} {user} of {held}"))
    print(f"{count} {'to send' if dry_run else 'sent'}")
    failures.exit_if_any()
