"""How much has been learned, and for whom."""

from dataclasses import dataclass, field
from datetime import datetime

from filterd.state.database import Database


@dataclass
class Overview:
    """Of one user, or the site."""

    ham: int = 0
    spam: int = 0
    sent: int = 0
    agreed: int = 0  # of those, how many the site has from its users
    trapped: int = 0
    correspondents: int = 0
    kept_senders: int = 0
    changed: datetime | None = None
    maildirs: list[str] = field(default_factory=list)


def overviews(database: Database) -> dict[str, Overview]:
    found: dict[str, Overview] = {}

    def add(owner: str, name: str | None, count: int) -> None:
        if name:
            own = found.setdefault(owner, Overview())
            setattr(own, name, getattr(own, name) + count)

    query = "SELECT owner, label, source, count(*) FROM lessons GROUP BY owner, label, source"
    for owner, label, source, count in database.run(query):
        add(owner, label, count)
        add(owner, {"agreed": "agreed", "trap": "trapped"}.get(source), count)
    for owner, kind, count in database.run(
        "SELECT owner, kind, count(*) FROM contacts GROUP BY owner, kind"
    ):
        add(owner, {"correspondent": "correspondents", "kept": "kept_senders"}.get(kind), count)
    for owner, revision in database.run("SELECT owner, revision FROM owners"):
        found.setdefault(owner, Overview()).changed = datetime.fromtimestamp(
            revision / 1e6
        ).astimezone()
    for maildir, owner in database.run("SELECT maildir, owner FROM maildirs ORDER BY maildir"):
        if owner in found:
            found[owner].maildirs.append(maildir)
    return dict(sorted(found.items()))
