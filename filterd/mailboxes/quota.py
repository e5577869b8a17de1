"""The Maildir++ quota file, to which each change adds a line of "BYTES MESSAGES"."""

import logging
from contextlib import suppress

from filterd.errors import FilterdError
from filterd.mailboxes.directory import Directory

log = logging.getLogger(__name__)

FILE_NAME = "maildirsize"


def add(root: Directory, size: int, count: int) -> None:
    """The mail has changed by now, so a failure is only logged. A server recounts in time.

    The file is never made here: its first line holds the limits, which only the server knows.
    """
    try:
        with suppress(FileNotFoundError), _top(root) as top:
            if (status := top.status(FILE_NAME)) and status.st_size:
                top.append(FILE_NAME, b"%d %d\n" % (size, count))
    except (FilterdError, OSError) as error:
        log.warning("the quota was not updated: %s", error)


def _top(root: Directory) -> Directory:
    """A Maildir++ folder that serves as the inbox, such as .INBOX, counts in its parent."""
    parent, _, name = root.path.rpartition("/")
    is_folder = name.startswith(".") and root.status("maildirfolder") and not root.status(FILE_NAME)
    return Directory(parent) if is_folder else Directory("", root)
