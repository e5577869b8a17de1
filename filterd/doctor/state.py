"""The state directory, with the quarantine in it."""

import os
import shlex
import shutil
import stat
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from filterd.config import Config
from filterd.doctor.databases import check_learned, check_ledger, check_others
from filterd.doctor.findings import Finding, Level, counted, fault_if, user_name
from filterd.errors import FilterdError, cause_of
from filterd.state.learned.tables import SCHEMA
from filterd.state.link import sqlite_path
from filterd.state.quarantine import Quarantine
from filterd.state.quarantined import is_older

_MOST_NAMED = 5


def check_state(config: Config) -> Iterator[Finding]:
    folder = config.state_directory.absolute()
    # Unlike Path.exists, this does not raise when a parent may not be entered.
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    advice = f"Run as the user who owns it, or give --state-dir a folder of {user_name()}'s own."
    if not nearest.is_dir():
        text = f"{nearest} is not a folder"
        yield Finding(Level.FAULT, "state", text, "Move it away, or change state_dir.")
    elif not os.access(nearest, os.X_OK):
        yield Finding(Level.FAULT, "state", f"{user_name()} may not enter {nearest}", advice)
    else:
        if not os.access(nearest, os.W_OK):
            text = (
                f"{user_name()} cannot write in {nearest}, so nothing can be learned or quarantined"
            )
            yield Finding(fault_if(_writes_state(config)), "state", text, advice)
        elif nearest == folder:
            yield Finding(Level.OK, "state", f"{folder} is writable")
        else:
            yield Finding(Level.OK, "state", f"{folder} will be made when it is first needed")
        yield from _room(nearest, config)
        if nearest == folder:
            yield from _permissions(folder, config)
            yield from check_ledger(folder)
            yield from check_others(config)
        if nearest == folder or config.database:
            yield from check_learned(config)
            with closing(Quarantine(config)) as quarantine:
                yield from _quarantine(quarantine, config.quarantine.keep_days)


def _quarantines(config: Config) -> bool:
    watcher_does = bool(config.watch.maildirs) and config.watch.action == "quarantine"
    return watcher_does or bool(config.all_values_of("quarantine_points"))


def _writes_state(config: Config) -> bool:
    watches = bool(config.watch.maildirs or config.imap.accounts)
    return _quarantines(config) or watches or config.spamd.allow_tell


def _room(folder: Path, config: Config) -> Iterator[Finding]:
    if (free := shutil.disk_usage(folder).free) < config.limits.message_bytes:
        text = f"only {free >> 20} MiB are free in {folder}, too few for the largest message"
        yield Finding(Level.WARNING, "state", text, "Make room, or change state_dir.")


def _permissions(folder: Path, config: Config) -> Iterator[Finding]:
    status, quoted = folder.stat(), shlex.quote(str(folder))
    if status.st_mode & stat.S_IWOTH:
        text = f"any user can change what is in {folder}"
        yield Finding(Level.WARNING, "state", text, f"chmod 700 {quoted}")
    owner = user_name(status.st_uid)
    needs = {
        sqlite_path(folder, SCHEMA): _writes_state(config),
        folder / "quarantine": _quarantines(config),
        **dict.fromkeys(folder.glob("watch/*.sqlite"), bool(config.watch.maildirs)),
    }
    for path in filter(Path.exists, needs):
        path_owner = path.stat().st_uid
        if not os.access(path, os.R_OK | os.W_OK):
            text = f"{user_name()} cannot read and write {path}"
            advice = f"chown -R {owner} {quoted} && chmod -R u+rwX {quoted}"
            yield Finding(fault_if(needs[path]), "state", text, advice)
        elif status.st_uid not in (0, path_owner):  # root can use it, but the service may not
            text = f"{path} belongs to {user_name(path_owner)}, but its folder to {owner}"
            yield Finding(Level.WARNING, "state", text, f"chown -R {owner} {quoted}")


def _quarantine(quarantine: Quarantine, keep_days: float) -> Iterator[Finding]:
    errors: list[Exception] = []
    overdue = 0
    try:
        total = len(names := sorted(quarantine.storage.names()))
        for entry in quarantine.entries(names, errors.append):
            overdue += is_older(entry.id, keep_days)
    except FilterdError as error:
        advice = "Until it can be reached, what would be quarantined is delivered as spam."
        yield Finding(Level.FAULT, "quarantine", str(error), advice)
        return
    except OSError as error:
        advice = f"It must be a folder that {user_name()} can read and write, with its files."
        yield Finding(Level.FAULT, "quarantine", cause_of(error), advice)
        return
    yield Finding(
        Level.OK, "quarantine", f"{counted(total - len(errors), 'message')} quarantined and intact"
    )
    for damage in errors[:_MOST_NAMED]:
        advice = "`filterd quarantine show` gives what is left of it, and `delete` removes it."
        yield Finding(Level.FAULT, "quarantine", cause_of(damage), advice)
    if len(errors) > _MOST_NAMED:
        yield Finding(Level.FAULT, "quarantine", f"and {len(errors) - _MOST_NAMED:,} more")
    if overdue:
        text = f"{counted(overdue, 'message')} quarantined for more than {keep_days:g} days"
        advice = "Nothing is deleted until you run `filterd quarantine expire`."
        yield Finding(Level.WARNING, "quarantine", text, advice)
