"""The SQLite files in the state directory: what was learned, and the watcher's ledger."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from filterd.doctor.findings import Finding, Level, counted, user_name
from filterd.errors import FilterdError
from filterd.frontends.watch.learners import learner_directory
from filterd.state.lessons import FILE_NAME, LearnedState

_PATIENCE_SECONDS = 60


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
    outcomes = list(map(_learned_fault, sorted(learner_directory(folder, "/").rglob(FILE_NAME))))
    if intact := outcomes.count(None):
        yield Finding(Level.OK, "learned", f"intact for {counted(intact, 'maildir')}")
    yield from filter(None, outcomes)
    for ledger in folder.glob("watch/*.sqlite"):
        if os.access(ledger, os.R_OK) and (damage := _damage(ledger, has_log=True)):
            advice = (
                "Restore it from a backup. If you move it away instead, the watcher forgets which "
                "mail it has judged."
            )
            yield Finding(Level.FAULT, "state", damage, advice)


def _learned_fault(path: Path) -> Finding | None:
    if not os.access(path, os.R_OK):
        text = f"{user_name()} cannot read {path}"
        return Finding(Level.FAULT, "learned", text, "Run as the user who owns it.")
    try:
        LearnedState(path.parent).model()
        # Scoring reads only the weights, so damage to the examples would show at the next lesson.
        damage = _damage(path)
    except FilterdError as error:
        damage = str(error)
    except (ValueError, IndexError, TypeError):
        damage = f"{path} is damaged: its weights cannot be read"
    advice = "Restore it from a backup, or move it away and teach again."
    return Finding(Level.FAULT, "learned", damage, advice) if damage else None


def _damage(path: Path, has_log: bool = False) -> str | None:
    # Even a reader would leave write-ahead log files behind. With none there, it is not in use.
    mode = "immutable=1" if has_log and not Path(f"{path}-wal").exists() else "mode=ro"
    try:
        uri = f"{path.as_uri()}?{mode}"
        with closing(sqlite3.connect(uri, timeout=_PATIENCE_SECONDS, uri=True)) as database:
            (outcome,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        outcome = str(error)
    return None if outcome == "ok" else f"{path} is damaged: {outcome}"
