"""All that the shipped model makes of a message, before local learning and policy have a say."""

from dataclasses import dataclass

from filterd.checks.authentication_results import Authentication
from filterd.learning.features import features_of, traits_of
from filterd.mail.message import Message
from filterd.scoring.pictures import Picture
from filterd.scoring.tokens import Hashes
from filterd.verdict import Reason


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

    def features(self) -> Hashes:
        return features_of(self.words, *traits_of(self.message, self.facts))
