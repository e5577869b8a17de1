"""What a worker makes of a message. It is the same for every recipient, and needs no state."""

from collections.abc import Sequence
from typing import NamedTuple

from filterd.checks.impersonation import TESTS
from filterd.learning.lessons import Likeness
from filterd.verdict import Reason, Verdict

_CONVICTING_POINTS = 3.0  # at least


class Assessment(NamedTuple):
    verdict: Verdict  # before learning has a say
    impersonation: str | None = None  # the test that convicts it
    likeness: Likeness | None = None  # if it was asked for

    def concluded(self, findings: Sequence[Reason] = ()) -> Verdict:
        verdict = self.verdict.plus(findings) if findings else self.verdict
        test = self.impersonation
        return convicted(verdict, test, TESTS[test]) if test else verdict


def convicted(verdict: Verdict, test: str, description: str) -> Verdict:
    """It is spam whatever it says, but this alone should not get it rejected."""
    lacking = verdict.required_points - verdict.points
    return verdict.plus([Reason(test, max(lacking + 1, _CONVICTING_POINTS), description)])
