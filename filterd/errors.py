"""Errors that are meant for the user's eyes. Code tells them apart by type, never by their text."""

import os


class FilterdError(Exception):
    """Something that the user can fix. The message names the cause in one line."""


class ConfigError(FilterdError):
    """The settings cannot be read, or cannot work."""


class DamagedError(FilterdError):
    """Something stored is not as filterd wrote it."""


class FormatError(FilterdError):
    """Something stored is in a format that this release does not know. It must be left alone."""

    def __init__(self, what: object, found: object, known: int) -> None:
        super().__init__(what, found, known)

    def __str__(self) -> str:
        return "{} has format {}, and this filterd reads format {}".format(*self.args)


class DatabaseError(FilterdError):
    """A database cannot be used just now."""


class DatabaseBusyError(DatabaseError):
    """Another process has it locked."""


class QuarantineError(FilterdError):
    """A message could not be stored, so it must stay with whoever has it."""


class WorkerError(FilterdError):
    """A worker gave no result: it failed, died or ran out of its budget."""


class LateError(WorkerError):
    """Its time ran out, which need not be the message's fault."""


def socket_fault(error: OSError) -> str | None:
    """In the system's words, which asyncio wraps in a tuple of the address and more."""
    return os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror


def cause_of(error: BaseException) -> str:
    """One line for a log. An unforeseen error's text might quote a message, so it is left out."""
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}"
    return str(error) if isinstance(error, FilterdError | ImportError) else type(error).__name__
