"""`filterd pipe`

Every failure exits with 75, which asks the caller to keep the message and try again. The message is
written out as well, because a careless recipe delivers the output without looking at the status.
"""

import logging
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from filterd.cli.options import PATH, Settings, user_option, with_settings
from filterd.config import Config
from filterd.errors import FilterdError, QuarantineError, cause_of
from filterd.frontends.pipe import decide_on

log = logging.getLogger(__name__)

QUARANTINED = 99  # to getmail and qmail, "taken care of: do not deliver"

_STDIN, _STDOUT = 0, 1
Pieces = Iterable[bytes | memoryview]


class _Filter(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            _give_up(error, b"" if os.isatty(_STDIN) else _read_input())


@click.command(cls=_Filter)
@click.option(
    "--quarantine-for",
    type=PATH,
    metavar="MAILDIR",
    help=f"Quarantine what the actions would quarantine or reject, and exit with {QUARANTINED}. "
    "A release delivers it to this maildir.",
)
@user_option
@with_settings
def pipe(settings: Settings, quarantine_for: Path | None, user: str | None) -> None:
    """Copy one message from standard input to standard output, with X-Spam headers.

    After a failure the message comes out unchanged, and the exit status is 75.
    """
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    raw = _read_input()
    try:
        tagged, status = _filter(raw, settings.load(), quarantine_for, user)
    except (Exception, KeyboardInterrupt) as error:
        _give_up(error, raw)
    try:
        _write_output(tagged)
    except (OSError, KeyboardInterrupt) as error:
        _give_up(error)
    sys.exit(status)


def _filter(
    raw: bytes, config: Config, maildir: Path | None, user: str | None
) -> tuple[Pieces, int]:
    decision = decide_on(raw, config, maildir, user)
    if decision.action == "defer":
        raise FilterdError(f"deferred: {decision.error}")
    if isinstance(decision.error, QuarantineError):
        log.warning("%s; it is delivered as spam", decision.error)
    tagged = decision.spliced(raw)
    return tagged, QUARANTINED if decision.action == "quarantine" else os.EX_OK


def _read_input() -> bytes:
    try:
        os.set_blocking(_STDIN, True)  # or a pause in the input would pass for its end
        with open(_STDIN, "rb", closefd=False) as stream:
            return stream.read()
    except (OSError, MemoryError, KeyboardInterrupt) as error:
        _give_up(error)


def _write_output(pieces: Pieces) -> None:
    os.set_blocking(_STDOUT, True)
    with open(_STDOUT, "wb", closefd=False) as stream:
        stream.writelines(pieces)


def _give_up(error: BaseException, raw: bytes = b"") -> NoReturn:
    log.error("%s", _cause(error))
    with suppress(OSError, KeyboardInterrupt):
        _write_output([raw])
    sys.exit(os.EX_TEMPFAIL)


def _cause(error: BaseException) -> str:
    if isinstance(error, click.UsageError):
        return error.format_message()
    return "interrupted" if isinstance(error, KeyboardInterrupt) else cause_of(error)
