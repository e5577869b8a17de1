"""What a worker makes of a message. It is the same for every recipient, and needs no state."""

from collections.abc import Sequence
from typing import NamedTuple

from filterd.learning.lessons import Likeness
from filterd.rules.syntax import Trait
from filterd.verdict import Reason, Verdict


class Senders(NamedTuple):
    """The addresses in From. Any can block, but only one that all programs read alike can allow."""

    addresses: tuple[str, ...] = ()
    is_plain: bool = False


class Assessment(NamedTuple):
    verdict: Verdict  # before learning, lists and rules have a say
    impersonation: str | None = None  # the test that convicts it
    likeness: Likeness | None = None  # if it was asked for
    senders: Senders = Senders()
    traits: Sequence[Trait] = ()  # of those that rules ask about
    needs_ocr: bool = False  # which was put off, so it has the verdict of an install without

    def plus(self, findings: Sequence[Reason]) -> "Assessment":
        return self._replace(verdict=self.verdict.plus(findings)) if findings else self
