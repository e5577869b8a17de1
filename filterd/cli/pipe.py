"""`filterd pipe`

Every failure exits with 75, which asks the caller to keep the message and try again. The message is
written out as well, because a careless recipe delivers the output without looking at the status.
"""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import click

from filterd.cli.options import PATH, Settings, with_settings
from filterd.config import Config
from filterd.decision import decide
from filterd.errors import FilterdError
from filterd.mail.splice import spliced
from filterd.mailboxes.mbox import starts_mbox
from filterd.mailboxes.sources import is_maildir
from filterd.state.quarantine import Envelope, Quarantine
from filterd.verdict import Verdict

log = logging.getLogger(__name__)

HELD = 99  # to getmail and qmail, "taken care of: do not deliver"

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
    help=f"Hold what the actions would quarantine or reject, and exit with {HELD}. "
    "A release delivers it to this maildir.",
)
@with_settings
def pipe(settings: Settings, quarantine_for: Path | None) -> None:
    """Copy one message from standard input to standard output, with X-Spam headers.

    After a failure the message comes out unchanged, and the exit status is 75.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    raw = _read_input()
    try:
        tagged, status = _filter(raw, settings.load(), quarantine_for)
    except (Exception, KeyboardInterrupt) as error:
        _give_up(error, raw)
    try:
        _write_output(tagged)
    except (OSError, KeyboardInterrupt) as error:
        _give_up(error)
    sys.exit(status)


def _filter(raw: bytes, config: Config, maildir: Path | None) -> tuple[Pieces, int]:
    if maildir and not is_maildir(maildir):
        raise FilterdError(f"{maildir} is not a maildir")
    verdict = None
    try:
        verdict = asyncio.run(_score(raw, config))
    except Exception as error:
        log.warning("scoring failed: %s", _cause(error))
    decision = decide(verdict, config.actions)
    if decision.action == "defer":
        raise FilterdError("deferred, as actions.on_failure asks")
    tagged = spliced(raw, decision.headers, decision.subject_prefix)
    if not (maildir and verdict and decision.action in ("quarantine", "reject")):
        return tagged, os.EX_OK
    # Mail that reaches a pipe has been accepted. To refuse it would bounce it to a forged sender.
    message = raw.partition(b"\n")[2] if starts_mbox(raw) else raw
    envelope = Envelope(maildir=str(maildir.resolve()))
    Quarantine(config.state_directory).hold(message, envelope, verdict)
    return tagged, HELD


async def _score(raw: bytes, config: Config) -> Verdict:
    """In a worker, so that a crash or a hang in native code cannot take the message with it."""
    # Imported here, so that a broken runtime is one more way for scoring to fail.
    from filterd.classifier import Classifier
    from filterd.runtime.workers import Workers

    workers = Workers(Classifier(replace(config, workers=1)))
    try:
        return (await workers.run(Classifier.classify, [raw], config.actions.deadline_seconds))[0]
    finally:
        await workers.close()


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
    if isinstance(error, FilterdError | OSError | ImportError):
        return str(error)
    # The text of any other might quote the message.
    return "interrupted" if isinstance(error, KeyboardInterrupt) else type(error).__name__
