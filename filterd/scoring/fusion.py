"""Adding the evidence up. Each piece is a number of points, and a point is a unit of log-odds."""

from filterd.checks.facts import FACTS
from filterd.mail.limits import Depth
from filterd.mail.message import Message
from filterd.scoring.bundle import Manifest
from filterd.verdict import REQUIRED_POINTS, Picture, Reason, log_odds_of

_MOST_PICTURE_POINTS_BESIDE_TEXT = 1.5
_WORDS_OF_A_NOTE = 6
_ANOMALY_POINTS = 3.0
# What was not read is not taken for innocent, but a slow machine must not convict by itself.
_PICTURES_UNREAD = Reason(
    "PICTURES_UNREAD", _MOST_PICTURE_POINTS_BESIDE_TEXT, "its pictures were too costly to read"
)
BODY_UNREAD = Reason("BODY_UNREAD", 3.0, "its body could not be read as a mail client shows it")


class Fusion:
    def __init__(self, manifest: Manifest, threshold: float | None) -> None:
        self._weights = manifest.fusion
        # Points, less this, are log-odds. It puts the threshold at the usual five points.
        self.even_points = REQUIRED_POINTS - log_odds_of(threshold or manifest.threshold)
        # A picture alone reaches the model's own threshold exactly when it reaches its network's.
        self._picture_threshold = manifest.image.threshold
        self._model_threshold = log_odds_of(manifest.threshold) + self.even_points

    def reasons(
        self, message: Message, text_log_odds: float, facts: list[str], pictures: list[Picture]
    ) -> list[Reason]:
        points = self.even_points + self._weights.bias + self._weights.text * text_log_odds
        if points >= REQUIRED_POINTS:
            reasons = [Reason("TEXT_SPAM", points, "the wording reads like spam")]
        elif points > self.even_points - 1:
            reasons = [Reason("TEXT_UNSURE", points, "the wording could be spam or good mail")]
        else:
            reasons = [Reason("TEXT_HAM", points, "the wording reads like good mail")]
        for fact in facts:
            if weight := self._weights.facts.get(fact):
                reasons.append(Reason(fact, weight, FACTS[fact].description))
        scores = [picture.log_odds for picture in pictures if picture.log_odds is not None]
        if scores and (added := self._picture_points(message, max(scores), points)) > 0.05:
            reasons.append(Reason("PICTURE_SPAM", added, "a picture looks like spam"))
        for test, detail in dict(reversed(message.anomalies)).items():  # the first of each kind
            reasons.append(Reason(test, _ANOMALY_POINTS, f"it has {detail}"))
        if message.depth < Depth.NO_PICTURES:
            reasons.append(BODY_UNREAD)
        elif message.depth is Depth.NO_PICTURES and pictures:
            reasons.append(_PICTURES_UNREAD)
        return reasons

    def _picture_points(self, message: Message, log_odds: float, text_points: float) -> float:
        """Beside a text, a picture only tips the balance. With no text, it is the message."""
        margin = log_odds - self._picture_threshold
        beside_text = min((margin + 1) / 2, _MOST_PICTURE_POINTS_BESIDE_TEXT)
        words = max(len(message.body[:200].split()), len(message.body[:200].encode()) // 12)
        wordless = max(1 - words / _WORDS_OF_A_NOTE, 0)
        alone = self._model_threshold + margin - text_points if margin > -2 else 0
        return max(beside_text, wordless * alone)
