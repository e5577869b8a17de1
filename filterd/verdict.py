"""What filterd makes of one message, and its form as mail headers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from filterd.identity import Identity

REQUIRED_POINTS = 5.0  # where a model's own threshold lies, and the default of required_points
_MOST_STARS = 50


class Reason(NamedTuple):
    name: str  # never holds "yes": Sieve rules look for that word in X-Spam-Status
    points: float
    description: str

    def __str__(self) -> str:
        return f"{self.description} ({self.points:+.1f})"


@dataclass(slots=True)
class Picture:
    format: str
    size: tuple[int, int] | None = None
    log_odds: float | None = None
    unscored_because: str | None = None
    qr_links: tuple[str, ...] = ()
    pixels_decoded: int = 0
    is_excessive: bool = False  # built to be costly


@dataclass(slots=True)
class Verdict:
    points: float  # the sum of the reasons' points, each of which is a unit of log-odds
    reasons: list[Reason]  # largest first
    required_points: float
    even_points: float  # at which spam and good mail are equally likely
    text_score: float
    pictures: list[Picture]
    message_id: str
    sender: str
    subject: str
    is_complete: bool = True  # or else some of it could not be read within its budget
    domains: tuple[
        str, ...
    ] = ()  # of its sender and links, if there is a DNS list to ask about them
    identity: Identity = Identity()
    rules: tuple[str, ...] = ()  # the names of those that fired, in their order

    @property
    def is_spam(self) -> bool:
        return self.points >= self.required_points

    @property
    def label(self) -> str:
        return "spam" if self.is_spam else "ham"

    @property
    def score(self) -> float:
        """From 0 to 1: how likely it is spam, if spam and ham arrive equally often."""
        return probability(self.points - self.even_points)

    @property
    def image_score(self) -> float | None:
        scored = [picture.log_odds for picture in self.pictures if picture.log_odds is not None]
        return probability(max(scored)) if scored else None

    @property
    def tests(self) -> list[str]:
        return [reason.name for reason in self.reasons]

    @property
    def shown_points(self) -> str:
        return shown(self.points)

    def plus(self, findings: Sequence[Reason]) -> "Verdict":
        reasons = largest_first([*self.reasons, *findings])
        return replace(self, points=sum(reason.points for reason in reasons), reasons=reasons)

    def headers(self) -> list[tuple[str, str]]:
        return verdict_headers(self.points, self.tests, self.required_points)


def largest_first(reasons: list[Reason]) -> list[Reason]:
    return sorted(reasons, key=lambda reason: -abs(reason.points))


def verdict_headers(
    points: float, tests: list[str], required_points: float = REQUIRED_POINTS
) -> list[tuple[str, str]]:
    """ASCII, with nothing copied from the message. A folded value holds a newline."""
    is_spam, score = points >= required_points, shown(points)
    folded = ",\n\t".join(",".join(tests[at : at + 3]) for at in range(0, len(tests), 3))
    status = f"{'Yes' if is_spam else 'No'}, score={score} required={required_points:.1f}"
    return [
        # Only on spam, as SpamAssassin writes it: spamass-milter takes any such header for a yes.
        *[("X-Spam-Flag", "YES")] * is_spam,
        ("X-Spam-Score", score),
        ("X-Spam-Level", "*" * min(int(points), _MOST_STARS)),
        ("X-Spam-Status", f"{status} tests={folded}"),
    ]


def shown(points: float) -> str:
    """Rounded down, so that ham never shows the required points."""
    return f"{math.floor(points * 10) / 10:.1f}"


def probability(log_odds: float) -> float:
    # Past 20 the odds are squeezed, or floats would round the surest verdicts into ties at 1.
    if (excess := abs(log_odds) - 20) > 0:
        log_odds = math.copysign(20 + math.log1p(excess), log_odds)
    return 1 / (1 + math.exp(-log_odds))


def log_odds_of(score: float) -> float:
    return math.log(score / (1 - score))
