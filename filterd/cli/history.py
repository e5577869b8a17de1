"""`filterd history`"""

import json
from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from typing import Any

import click

from filterd.cli.options import (
    Settings,
    address_filter_option,
    require_state,
    time_options,
    with_settings,
)
from filterd.display import column
from filterd.errors import FilterdError
from filterd.state.history import History
from filterd.state.history.rows import OUTCOMES, VERDICTS, Query, Row
from filterd.times import iso_time, local_time
from filterd.verdict import shown

_ROWS_OF_A_TABLE = 50
_HEADINGS = f"{'TIME':16}  {'OUTCOME':11}  {'VERDICT':9}  POINTS  {'FROM':26}  {'TO':26}  SUBJECT"


@click.command()
@click.option("--search", metavar="WORDS", default="", help="In the subject, addresses or IDs.")
@address_filter_option("--recipient", help="An address, a domain or a maildir.")
@address_filter_option("--sender", help="An address or domain, in the envelope or From.")
@click.option("--verdict", type=click.Choice(VERDICTS), help="Only these.")
@click.option("--outcome", type=click.Choice(OUTCOMES), help="Only these.")
@click.option("--test", metavar="NAME", help="A test or rule that fired.")
@time_options
@click.option("--totals", is_flag=True, help="Count them, by verdict and outcome.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="[default: 50 in a table]")
@click.option("--format", "form", type=click.Choice(["table", "jsonl"]), default="table")
@with_settings
def history(
    settings: Settings, search: str, totals: bool, limit: int | None, form: str, **filters: Any
) -> None:
    """Say what became of each message, the latest first."""
    config, query = settings.load(), Query(search, **filters)
    require_state(config)
    with closing(History(config)) as store:
        if not (config.history.enabled or store.latest(Query(), 1)):
            raise FilterdError("history.enabled is false, so none is kept")
        if totals:
            _print_totals(sorted(store.totals(query).items()), form)
        elif form == "jsonl":
            for row in islice(store.all(query), limit):
                print(json.dumps(_fields(row)))
        else:
            _print_table(store.all(query), limit or _ROWS_OF_A_TABLE)


def _fields(row: Row) -> dict[str, Any]:
    known = {
        name: it if it != "" or name == "sender" else None for name, it in row._asdict().items()
    }
    return {"from" if name == "author" else name: it for name, it in known.items()} | {
        "time": iso_time(row.time),
        "from": row.author,
        "subject": row.subject,
        "message_id": row.message_id,
        "reasons": list(map(str, row.reasons)),
        "tests": [reason.name for reason in row.reasons],
    }


def _print_table(rows: Iterable[Row], most: int) -> None:
    count = 0
    for count, row in enumerate(rows, 1):
        if count == 1:
            print(_HEADINGS)
        if count > most:
            print(f"the latest {most}; there are more for a higher --limit")
            return
        points = "" if row.points is None else shown(row.points)
        people = (row.author or row.sender or "", " ".join(row.recipients))
        cells = (local_time(row.time), f"{row.outcome:11}", f"{row.verdict:9}", f"{points:>6}")
        print(
            *cells, *(column(it, 26) for it in people), column(row.subject, 50).rstrip(), sep="  "
        )
    print(f"{count} found")


def _print_totals(totals: list[tuple[tuple[str, str], int]], form: str) -> None:
    for (verdict, outcome), count in totals:
        if form == "jsonl":
            print(json.dumps({"verdict": verdict, "outcome": outcome, "count": count}))
        else:
            print(f"{count:>9}  {verdict:9}  {outcome}")
    if form == "table":
        print(f"{sum(count for _, count in totals):>9}  in all")
