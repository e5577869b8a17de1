"""Adding the evidence up. Each piece is a number of points, and a point is a unit of log-odds."""

from filterd.checks.facts import FACTS
from filterd.mail.attachments.document import Unread
from filterd.mail.limits import Depth
from filterd.mail.message import Message
from filterd.scoring.bundle import Manifest
from filterd.scoring.evidence import ScoredDocument
from filterd.scoring.picture_points import lead_as_message, tipping_points
from filterd.verdict import REQUIRED_POINTS, Picture, Reason, log_odds_of

# The text network learned from mail, where bills and legal wording are mostly bait. So a document
# needs more to convict than a body does, and so do the words in a picture that looks ordinary.
_DOCUMENT_DISCOUNT = 1.0
_MOST_PICTURE_DISCOUNT = 6.0
_RETURNED_DISCOUNT = 3.0  # what comes back in a bounce is mostly the user's own mail
_DOUBTFUL_PICTURE = 2.0  # further below the threshold, the text has the say
_ANOMALY_POINTS = 3.0
# What was not read is not taken for innocent, but a slow machine must not convict by itself.
_TOO_COSTLY = Reason(
    "ATTACHMENT_UNREAD", 1.5, "its attachments or pictures were too costly to read"
)
_UNREAD = {
    Unread.TOO_COSTLY: _TOO_COSTLY,
    Unread.OVER_LIMIT: Reason(
        "ATTACHMENT_UNREAD", 1.5, "attachments or pictures pass a limit, and are not read"
    ),
    Unread.ENCRYPTED: Reason("ATTACHMENT_ENCRYPTED", 1.0, "an attachment needs a password"),
    Unread.DAMAGED: Reason("ATTACHMENT_UNREAD", 0.5, "an attachment is too damaged to read"),
}
_CONTENT_TESTS = frozenset(
    "TEXT_SPAM TEXT_UNSURE TEXT_HAM ATTACHMENT_SPAM ATTACHMENT_UNSURE PICTURE_SPAM "
    "PICTURE_TEXT_SPAM PICTURE_TEXT_UNSURE".split()
)
NOT_LAID_OUT = Reason("BODY_UNREAD", 3.0, "its body could not be read as a mail client shows it")
_ONLY_HEADERS = NOT_LAID_OUT._replace(description="its body could not be read at all")


class Fusion:
    def __init__(self, manifest: Manifest, threshold: float | None) -> None:
        self._weights = manifest.fusion
        # Points, less this, are log-odds. It puts the threshold at the usual five points.
        self.even_points = REQUIRED_POINTS - log_odds_of(threshold or manifest.threshold)
        # A picture alone reaches the model's own threshold exactly when it reaches its network's.
        self._picture_threshold = manifest.image.threshold
        self._model_threshold = log_odds_of(manifest.threshold) + self.even_points

    def wording_points(self, log_odds: float) -> float:
        return self.even_points + self._weights.bias + self._weights.text * log_odds

    def total(self, wording_points: float, facts: list[str]) -> float:
        wording = wording_points - self.even_points
        return wording_points + sum(self._weights.of_fact(fact, wording) for fact in facts)

    def excusable(self, reasons: list[Reason]) -> float:
        """What a sender whom the site knows is excused, unless they have been already."""
        if any(reason.name == "SENDER_VERIFIED" for reason in reasons):
            return 0
        content = sum(it.points for it in reasons if it.name in _CONTENT_TESTS)
        return self._weights.excuse(content - self.even_points)

    def document_points(self, scored: ScoredDocument) -> float | None:
        """What its wording is worth in the body's place. None if it reads like good mail."""
        if not scored.wording:
            return None
        points = self.wording_points(scored.wording.log_odds) - _DOCUMENT_DISCOUNT
        if scored.document.is_returned:
            points -= _RETURNED_DISCOUNT
        if scored.picture and scored.picture.log_odds is not None:
            shortfall = self._picture_threshold - scored.picture.log_odds
            points -= min(max(shortfall, 0), _MOST_PICTURE_DISCOUNT)
        return points if points > self.even_points - 1 else None

    def reasons(
        self,
        message: Message,
        text_log_odds: float,
        facts: list[str],
        pictures: list[Picture],
        documents: list[ScoredDocument],
        deciding: ScoredDocument | None,
    ) -> list[Reason]:
        points = self.wording_points(text_log_odds)
        if points >= REQUIRED_POINTS:
            reasons = [Reason("TEXT_SPAM", points, "the wording reads like spam")]
        elif points > self.even_points - 1:
            reasons = [Reason("TEXT_UNSURE", points, "the wording could be spam or good mail")]
        elif points > 0:  # they include even_points, which mildly good wording does not cancel
            description = "the wording leans to good mail, but too little to take points off"
            reasons = [Reason("TEXT_HAM", points, description)]
        else:
            reasons = [Reason("TEXT_HAM", points, "the wording reads like good mail")]
        if deciding and (instead := self.document_points(deciding) or points) > points:
            reasons.append(_document_reason(deciding, instead, instead - points))
            points = instead
        if deciding and deciding.picture:
            pictures = pictures[: len(message.pictures)]  # a scan must not count twice
        if (
            pictures
            and (added := self._picture_points(message, pictures, documents, points)) > 0.05
        ):
            reasons.append(Reason("PICTURE_SPAM", added, "a picture looks like spam"))
            points += added
        for fact in facts:
            if weight := self._weights.of_fact(fact, points - self.even_points):
                reasons.append(Reason(fact, weight, FACTS[fact].description))
        for test, detail in dict(reversed(message.anomalies)).items():  # the first of each kind
            reasons.append(Reason(test, _ANOMALY_POINTS, f"it has {detail}"))
        if message.depth < Depth.NO_ATTACHMENTS:
            reasons.append(_ONLY_HEADERS if message.depth is Depth.HEADERS else NOT_LAID_OUT)
        elif message.depth is Depth.NO_ATTACHMENTS and pictures:
            reasons.append(_TOO_COSTLY)
        elif message.documents:
            causes = {document.unread for document in message.documents}
            reasons += [reason for cause, reason in _UNREAD.items() if cause in causes][:1]
        return reasons

    def _picture_points(
        self,
        message: Message,
        pictures: list[Picture],
        documents: list[ScoredDocument],
        text_points: float,
    ) -> float:
        """The message's own come first. The rest, from documents, only ever tip the balance: to
        the picture network, a clean page of print looks much like spam."""
        read = {id(it.picture): it.wording.log_odds for it in documents if it.wording}
        points = [0.0]
        for number, picture in enumerate(pictures):
            if picture.log_odds is None:
                continue
            margin = picture.log_odds - self._picture_threshold
            points.append(tipping_points(margin))
            lead = lead_as_message(margin, read.get(id(picture)), message)
            if number < len(message.pictures) and lead > -_DOUBTFUL_PICTURE:
                points.append(self._model_threshold + lead - text_points)
        return max(points)


def _document_reason(scored: ScoredDocument, points: float, added: float) -> Reason:
    test, place = (
        ("PICTURE_TEXT", "a picture") if scored.picture else ("ATTACHMENT", "an attachment")
    )
    if points >= REQUIRED_POINTS:
        return Reason(f"{test}_SPAM", added, f"the wording in {place} reads like spam")
    return Reason(f"{test}_UNSURE", added, f"the wording in {place} could be spam or good mail")
