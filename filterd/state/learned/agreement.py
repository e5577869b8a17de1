"""The site learns what several users say of one sender or one text, while nobody disagrees."""

from collections import defaultdict
from collections.abc import Collection

from filterd.state.database import Database
from filterd.state.learned.lessons import Lessons
from filterd.state.learned.tables import COLUMNS, Row

_EXAMPLES = 10  # of each agreement, the latest


def follow_votes(
    database: Database, site: Lessons, votes: Collection[tuple[int, int]], needed: int
) -> None:
    """`votes` are the senders and wordings of which some user's lessons have changed."""
    _follow(database, site, votes, needed)
    # A lesson that has lost one reason may still have the other.
    _follow(database, site, site.votes.copy(), needed)


def _follow(
    database: Database, site: Lessons, votes: Collection[tuple[int, int]], needed: int
) -> None:
    agreed: list[Row] = []
    lapsed: set[int] = set()
    for position, column in enumerate(("sender", "wording")):
        subjects = {vote[position] for vote in votes} - {0}
        voters: defaultdict[int, dict[str, int]] = defaultdict(dict)
        query = (
            f"SELECT {column}, label, count(DISTINCT CASE WHEN source = 'told' THEN owner END)"
            f" FROM lessons WHERE source <> 'agreed' AND {column} IN (...) GROUP BY {column}, label"
        )
        for subject, label, count in database.run_among(query, subjects):
            voters[subject][label] = count
        for subject in subjects:
            if len(voters[subject]) == 1 and max(voters[subject].values()) >= needed:
                agreed += _examples_of(database, column, subject)
            else:
                lapsed.add(subject)
    query = "SELECT key FROM lessons WHERE agreed_on IN (...)"
    site.remove([key for (key,) in database.run_among(query, lapsed)])
    site.add(agreed, is_correction=False)


def _examples_of(database: Database, column: str, subject: int) -> list[Row]:
    told = f"{column} = ? AND source = 'told'"
    query = f"SELECT {COLUMNS} FROM lessons WHERE {told} ORDER BY number DESC LIMIT ?"
    return [
        Row._make(row)._replace(source="agreed", agreed_on=subject)
        for row in database.run(query, subject, _EXAMPLES)
    ]
