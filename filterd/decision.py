"""What to do with a scored message. The front ends carry it out, each in its own protocol."""

from dataclasses import dataclass
from typing import Literal

from filterd.config import Actions
from filterd.verdict import Verdict, verdict_headers

Action = Literal["deliver", "quarantine", "reject", "defer"]


@dataclass(frozen=True, slots=True)
class Decision:
    action: Action
    verdict: Verdict | None  # None if scoring failed
    subject_prefix: str | None = None

    @property
    def headers(self) -> list[tuple[str, str]]:
        return self.verdict.headers() if self.verdict else verdict_headers(0, ["UNSCANNED"])


def decide(verdict: Verdict | None, actions: Actions) -> Decision:
    if verdict is None:
        return Decision("defer" if actions.on_failure == "defer" else "deliver", None)
    action: Action = "deliver"
    if actions.reject_points is not None and verdict.points >= actions.reject_points:
        action = "reject"
    elif actions.quarantine_points is not None and verdict.points >= actions.quarantine_points:
        action = "quarantine"
    return Decision(action, verdict, actions.subject_prefix if verdict.is_spam else None)
