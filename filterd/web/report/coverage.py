"""What a scan was asked to read, and what of that it did not read."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from filterd.mailboxes.sources import STDIN, is_imap_url
from filterd.web.report.text import shortened

_MOST_NAMED = 100
_LONGEST_LINE = 1024


class Coverage:
    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._failures: list[str] = []
        self._failure_count = 0
        self.read_in_part = 0
        self.omitted: Mapping[Any, int] = {}

    def add_failure(self, error: Exception) -> None:
        self._failure_count += 1
        if len(self._failures) < _MOST_NAMED:
            self._failures.append(shortened(str(error), _LONGEST_LINE))

    def data(self) -> dict[str, Any]:
        paths = [_name(path) for path in self._paths[:_MOST_NAMED]]
        return {
            "paths": {"named": paths, "total": len(self._paths)},
            "failures": {"named": self._failures, "total": self._failure_count},
            "omitted": list(self.omitted.items()),
            "readInPart": self.read_in_part,
        }


def _name(path: str) -> str:
    """In full, as the page will be read away from the folder that the scan ran in."""
    if path == STDIN:
        return "standard input"
    return shortened(path if is_imap_url(path) else str(Path(path).absolute()), _LONGEST_LINE)
