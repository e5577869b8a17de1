"""`filterd learn --status`"""

import json
from dataclasses import asdict

from filterd.display import printable
from filterd.state.learned import Learned
from filterd.state.learned.overview import Overview, overviews
from filterd.users import SITE

_COUNTS = {
    "HAM": "ham",
    "SPAM": "spam",
    "SENT": "sent",
    "CORRESPONDENTS": "correspondents",
    "KEPT SENDERS": "kept_senders",
}


def print_status(learned: Learned, user: str | None, form: str) -> None:
    with learned.reading() as database:
        found = overviews(database) if database else {}
    learned.recall.refresh()
    if user:
        name = learned.recall.user_named(user)
        found = {name: found.get(name, Overview())}
    else:
        found = {SITE: Overview()} | found
    if form == "jsonl":
        for owner, overview in found.items():
            changed = overview.changed and overview.changed.isoformat(timespec="seconds")
            print(json.dumps({"user": owner or None} | asdict(overview) | {"changed": changed}))
        return
    print(*(f"{title:>6}" for title in _COUNTS), f"{'CHANGED':16}", "FOR", sep="  ")
    for owner, overview in found.items():
        counts = (f"{getattr(overview, name):>{max(len(it), 6)}}" for it, name in _COUNTS.items())
        changed = f"{overview.changed:%Y-%m-%d %H:%M}" if overview.changed else ""
        print(*counts, f"{changed:16}", printable(_whose(owner, overview)), sep="  ")


def _whose(owner: str, overview: Overview) -> str:
    notes = list(overview.maildirs)
    if overview.agreed:
        notes.append(f"{overview.agreed} from users who agree")
    if overview.trapped:
        notes.append(f"{overview.trapped} from traps")
    return (owner or "the site") + (f" ({', '.join(notes)})" if notes else "")
