"""The `filterd` command."""

import ctypes
import gc
import importlib
import io
import logging
import os
import signal
import sys
from typing import cast

import click

from filterd.display import printable
from filterd.errors import FilterdError, cause_of

_DAEMONS = "proxy lmtp milter spamd watch imap web serve".split()
_COMMANDS = [
    "scan",
    "explain",
    "learn",
    *_DAEMONS,
    *"pipe history quarantine backup restore doctor evaluate train".split(),
]
# Imports make no garbage. Daemons and workers, which live long, then collect more often.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"filterd.cli.{cmd_name}")
        return cast(click.Command, getattr(module, cmd_name))


@click.group(cls=_LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="filterd")
def filterd() -> None:
    """A spam filter that reads the text and the pictures."""


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return "filterd: " + printable(record.message)


def _return_large_blocks() -> None:
    """Left alone, glibc comes to keep as much freed memory as the largest picture ever took,
    and a heap of its own for each thread."""
    trim_threshold, mmap_threshold, most_arenas = -1, -3, -8  # from malloc.h
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(mmap_threshold, 2 << 20)
        mallopt(trim_threshold, 8 << 20)
        mallopt(most_arenas, 1)


def _clean_up_on_signals() -> None:
    """By unwinding, as Ctrl-C does, so that no half-written file or folder is left behind."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands
            signal.signal(number, lambda number, _: sys.exit(128 + number))


def _command() -> str:
    return next((word for word in sys.argv if word in _COMMANDS), "")


def _is_not_a_stop(record: logging.LogRecord) -> bool:
    """A signal's exception lands in whichever task is running, and asyncio reports that task."""
    return not (record.exc_info and isinstance(record.exc_info[1], KeyboardInterrupt | SystemExit))


def _flush_output() -> None:
    """Now, so that a failure is an error like any other and not noise at exit."""
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        error.filename = "standard output"
        raise


def main() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if not getattr(sys, name):  # closed, and a file of ours must not take its number
            wrong_way = os.O_WRONLY if mode == "r" else os.O_RDONLY  # so that using it still fails
            setattr(sys, name, os.fdopen(os.open(os.devnull, wrong_way), mode))
    _return_large_blocks()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    _clean_up_on_signals()
    if _command() in _DAEMONS:  # a reload that is asked for during the start must wait, not kill
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    # NumPy's idle thread pool costs start-up time, and makes forking unsafe.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # never shown
    logging._srcfile = None  # the documented way to skip finding the caller
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    log = logging.getLogger("filterd")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.getLogger("asyncio").addFilter(_is_not_a_stop)
    try:
        try:
            filterd(prog_name="filterd")
        finally:
            _flush_output()
    except ImportError as error:
        log.error("%s", error)
        # A delivery agent takes any other status of `pipe` to mean "bounce it".
        sys.exit(os.EX_TEMPFAIL if _command() == "pipe" else 1)
    except SystemExit as error:
        if error.code == click.UsageError.exit_code and _command() == "pipe":
            log.error("nothing was filtered")
            sys.exit(os.EX_TEMPFAIL)
        raise
    except (FilterdError, OSError) as error:
        if not isinstance(error, BrokenPipeError):  # whoever was reading has seen enough
            log.error("%s", cause_of(error))
        sys.exit(1)
