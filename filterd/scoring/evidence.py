"""All that the shipped model makes of a message, before local learning and policy have a say."""

from dataclasses import dataclass

from filterd.checks.authentication_results import Authentication
from filterd.mail.message import Message
from filterd.scoring.tokens import Hashes
from filterd.verdict import Picture, Reason


@dataclass(slots=True)
class Evidence:
    message: Message
    words: Hashes
    text_log_odds: float
    pictures: list[Picture]
    authentication: Authentication
    facts: list[str]
    reasons: list[Reason]

    @property
    def points(self) -> float:
        return sum(reason.points for reason in self.reasons)
