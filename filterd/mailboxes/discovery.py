"""From paths and globs to maildirs."""

import glob
import os
from collections.abc import Callable, Sequence

from filterd.errors import FilterdError
from filterd.mailboxes.maildir_layout import Location, locate


class Discovery:
    def __init__(self) -> None:
        self._located: dict[tuple[str, int, int], Location] = {}

    def find(self, patterns: Sequence[str], on_error: Callable[[Exception], None]) -> set[Location]:
        before, self._located = self._located, {}
        for pattern in patterns:
            is_matched = False
            for path in _expand(pattern):
                try:
                    status = os.lstat(path)
                    key = (path, status.st_ino, status.st_ctime_ns)
                    if location := before.get(key) or locate(path):
                        self._located[key], is_matched = location, True
                except (FilterdError, OSError) as error:
                    on_error(error)
            if not is_matched:
                on_error(_no_maildir(pattern))
        return _outermost(set(self._located.values()))


def check_patterns(patterns: Sequence[str]) -> None:
    """A glob may match later. Paths alone, none of them a maildir, are a mistake."""
    if not patterns:
        raise FilterdError("no maildir to watch: name one, or set watch.maildirs")
    if not any(map(glob.has_magic, patterns)):
        paths = [path for pattern in patterns for path in _expand(pattern)]
        if not paths or (len(paths) == 1 and not locate(paths[0])):
            raise _no_maildir(patterns[0])


def _no_maildir(pattern: str) -> FilterdError:
    return FilterdError(f"{pattern}: no maildir there (a folder with cur and new, or with INBOX)")


def _expand(pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 (Path raises for an unknown user)
    # A real name may look like a glob, as "[Gmail]" does.
    return [pattern] if os.path.lexists(pattern) else glob.glob(pattern)  # noqa: PTH207


def _outermost(locations: set[Location]) -> set[Location]:
    """A glob may match a maildir's folders too, and those are no inboxes."""
    roots = {location.root for location in locations}

    def is_inside_another(path: str) -> bool:
        while path := path.rpartition("/")[0]:
            if path in roots:
                return True
        return False

    return {location for location in locations if not is_inside_another(location.root)}
