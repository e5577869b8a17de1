"""Deleting quarantined mail on somebody's word, of which the history keeps a note."""

from collections.abc import Callable, Iterable

from filterd.config import Config
from filterd.errors import FilterdError, cause_of
from filterd.state.history import note_fates
from filterd.state.history.rows import Row, fate
from filterd.state.quarantine import Quarantine
from filterd.state.quarantine_index import Search


def delete_all(
    quarantine: Quarantine,
    config: Config,
    names: Iterable[str],
    search: Search,
    by: str | None,
    on_error: Callable[[FilterdError], None],
) -> int:
    """Gives how many went. `by` is None for expiry, which is not worth a row for each."""
    count, rows = 0, list[Row]()
    for name in names:
        try:
            gone = quarantine.discard(name, search)
        except (FilterdError, OSError) as error:
            on_error(FilterdError(cause_of(error)))
            continue
        count += gone is not None
        if by and gone and gone[0]:
            rows.append(fate(gone[0], "deleted", gone[1], by))
    note_fates(config, rows)
    return count
