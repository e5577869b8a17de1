"""What a check has to say."""

import os
import pwd
from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    SKIPPED = "-"
    WARNING = "warning"
    FAULT = "FAULT"  # filterd would not work as it is configured


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str
    advice: str = ""


def fault_if(is_needed: bool) -> Level:
    """Trouble with something that is not in use is only worth a warning."""
    return Level.FAULT if is_needed else Level.WARNING


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def user_name(uid: int | None = None) -> str:
    uid = os.geteuid() if uid is None else uid
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
