"""The outcome for one message, and its form as mail headers."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from filterd.scoring.pictures import Picture

REQUIRED_POINTS = 5.0
_MOST_STARS = 50


class Reason(NamedTuple):
    name: str  # never holds "yes": Sieve rules look for that word in X-Spam-Status
    points: float
    description: str

    def __str__(self) -> str:
        return f"{self.description} ({self.points:+.1f})"


@dataclass(slots=True)
class Verdict:
    score: float
    """From 0 to 1: how likely it is spam, if spam and ham arrive equally often."""
    points: float
    """The sum of the reasons' points: the score's log-odds, shifted to put the threshold at 5."""
    text_score: float
    reasons: list[Reason]
    pictures: list[Picture]
    message_id: str
    sender: str
    subject: str

    @property
    def is_spam(self) -> bool:
        return self.points >= REQUIRED_POINTS

    @property
    def label(self) -> str:
        return "spam" if self.is_spam else "ham"

    @property
    def image_score(self) -> float | None:
        scored = [picture.log_odds for picture in self.pictures if picture.log_odds is not None]
        return probability(max(scored)) if scored else None

    @property
    def shown_points(self) -> str:
        return _shown(self.points)

    def headers(self) -> list[tuple[str, str]]:
        return verdict_headers(self.points, [reason.name for reason in self.reasons])


def verdict_headers(points: float, tests: list[str]) -> list[tuple[str, str]]:
    """ASCII, with nothing copied from the message. A folded value holds a newline."""
    is_spam, shown = points >= REQUIRED_POINTS, _shown(points)
    folded = ",\n\t".join(",".join(tests[at : at + 3]) for at in range(0, len(tests), 3))
    status = (
        f"{'Yes' if is_spam else 'No'}, score={shown} required={REQUIRED_POINTS} tests={folded}"
    )
    return [
        # Only on spam, as SpamAssassin writes it: spamass-milter takes any such header for a yes.
        *[("X-Spam-Flag", "YES")] * is_spam,
        ("X-Spam-Score", shown),
        ("X-Spam-Level", "*" * min(int(points), _MOST_STARS)),
        ("X-Spam-Status", status),
    ]


def _shown(points: float) -> str:
    """Rounded down, so that ham never shows 5.0."""
    return f"{math.floor(points * 10) / 10:.1f}"


def probability(log_odds: float) -> float:
    # Past 20 the odds are squeezed, or floats would round the surest verdicts into ties at 1.
    if (excess := abs(log_odds) - 20) > 0:
        log_odds = math.copysign(20 + math.log1p(excess), log_odds)
    return 1 / (1 + math.exp(-log_odds))


def log_odds_of(score: float) -> float:
    return math.log(score / (1 - score))
