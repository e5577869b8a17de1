"""The SQLite files in the state directory: what was learned, and the watcher's ledger."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from filterd.doctor.findings import Finding, Level, counted, user_name
from filterd.errors import FilterdError
from filterd.state.database import check_integrity
from filterd.state.lessons import FILE_NAME, LearnedState, maildir_state


def check_databases(folder: Path) -> Iterator[Finding]:
    """`folder` is the state directory's absolute path."""
    shared = folder / FILE_NAME
    if not shared.exists():
        yield Finding(Level.OK, "learned", "nothing yet from `filterd learn`")
    elif fault := _learned_fault(shared):
        yield fault
    else:
        changed = time.strftime("%Y-%m-%d", time.localtime(shared.stat().st_mtime))
        yield Finding(Level.OK, "learned", f"intact, and last changed on {changed}")
    outcomes = list(map(_learned_fault, sorted(maildir_state(folder, "/").rglob(FILE_NAME))))
    if intact := outcomes.count(None):
        yield Finding(Level.OK, "learned", f"intact for {counted(intact, 'maildir')}")
    yield from filter(None, outcomes)
    for ledger in folder.glob("watch/*.sqlite"):
        try:
            if os.access(ledger, os.R_OK):
                check_integrity(ledger, has_log=True)
        except FilterdError as error:
            advice = (
                "Restore it from a backup. If you move it away instead, the watcher forgets which "
                "mail it has judged."
            )
            yield Finding(Level.FAULT, "state", str(error), advice)


def _learned_fault(path: Path) -> Finding | None:
    if not os.access(path, os.R_OK):
        text = f"{user_name()} cannot read {path}"
        return Finding(Level.FAULT, "learned", text, "Run as the user who owns it.")
    try:
        LearnedState(path.parent).reload()
        check_integrity(path)  # scoring reads only the weights, and not the examples
    except FilterdError as error:
        advice = "Restore it from a backup, or move it away and learn again."
        return Finding(Level.FAULT, "learned", str(error), advice)
    return None
