"""Raw messages in, verdicts out. Every front end scores through this."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from filterd.checks.authentication_results import authenticate
from filterd.checks.domains import Popularity, suffix_lists
from filterd.checks.facts import find_facts
from filterd.config import Config
from filterd.learning.features import Example
from filterd.learning.lessons import Label, Lesson, lesson
from filterd.learning.model import LocalModel
from filterd.mail.message import Message, read_message
from filterd.policy import Policy
from filterd.scoring.bundle import Bundle
from filterd.scoring.engine import OnnxNetwork
from filterd.scoring.evidence import Evidence
from filterd.scoring.fusion import Fusion
from filterd.scoring.pictures import Picture, PictureScorer
from filterd.scoring.text import Accelerator, TextScorer, text_encoder
from filterd.scoring.tokens import Hashes, network_text, tokenize
from filterd.state.lessons import LearnedState
from filterd.verdict import Reason, Verdict, probability


class Classifier:
    """A loaded model with its settings. Use it from one thread at a time."""

    def __init__(
        self,
        config: Config | None = None,
        *,
        gpu: Accelerator | None = None,
        local: LocalModel | None = None,
    ) -> None:
        """`local` stands in for what the state directory has learned."""
        self.config = config = config or Config()
        bundle = Bundle(config.model)
        self.threshold = config.threshold or bundle.manifest.threshold
        self.learned = LearnedState(config.state_directory)
        self._text = TextScorer(text_encoder(bundle), OnnxNetwork(bundle, "text"), gpu)
        side, image = bundle.manifest.image.side, OnnxNetwork(bundle, "image")
        self._pictures = PictureScorer(side, image, gpu)
        self._popularity = Popularity(*bundle.arrays("domains.npz", "established", "brands"))
        self._fusion = Fusion(bundle.manifest, config.threshold)
        self._policy = Policy(config.allow, config.block)
        self._trusted_ids = frozenset(name.lower() for name in config.trusted_authserv_ids)
        self._anchors = bundle.arrays("anchors.npz", "features", "ends", "signs")
        bundle.verify_the_rest()
        self._local = local
        self.manifest = bundle.manifest
        # Load what is lazy now, so that errors show at once and forked workers share the result.
        suffix_lists()
        self.classify([b"Subject: warm up\n\n"])
        image({"pixels": np.zeros((1, side, side, 3), np.uint8)})

    def classify(self, raws: Sequence[bytes], local: LocalModel | None = None) -> list[Verdict]:
        """A verdict for each message, perhaps by someone else's `local` model."""
        local = local or self._local or self.learned.model()
        return [self._verdict(*pair, local) for pair in zip(raws, self.examine(raws), strict=True)]

    def examine(self, raws: Sequence[bytes]) -> list[Evidence]:
        messages = [read_message(raw) for raw in raws]
        tokens = tokenize([network_text(message) for message in messages])
        text = self._text.log_odds(tokens).tolist()
        pictures = self._pictures.score([message.pictures for message in messages])
        return list(map(self._evidence, messages, tokens.words_by_text(), text, pictures))

    def lessons(self, raws: Sequence[bytes], label: Label) -> list[Lesson]:
        return [lesson(evidence, label) for evidence in self.examine(raws)]

    def teach(self, lessons: Sequence[Lesson], state: LearnedState | None = None) -> Counter[str]:
        features, ends, signs = self._anchors
        anchors = [
            Example(b"anchor %d" % number, int(signs[number]), 0.0, own)
            for number, own in enumerate(np.split(features, ends[:-1]))
        ]
        return (state or self.learned).teach(lessons, anchors, self.config.learning.max_messages)

    def word_points(self, message: Message) -> dict[str, float]:
        """What each word adds to the points for the wording."""
        weights = self._text.word_weights(network_text(message))
        scale = self.manifest.fusion.text
        return {word: weight * scale for word, weight in weights.items()}

    def _evidence(
        self, message: Message, words: Hashes, text: float, pictures: list[Picture]
    ) -> Evidence:
        authentication = authenticate(message, self._trusted_ids)
        qr_links = [link for picture in pictures for link in picture.qr_links]
        facts = find_facts(message, qr_links, authentication, self._popularity)
        reasons = self._fusion.reasons(message, text, facts, pictures)
        return Evidence(message, words, text, pictures, authentication, facts, reasons)

    def _verdict(self, raw: bytes, evidence: Evidence, local: LocalModel) -> Verdict:
        message, reasons = evidence.message, evidence.reasons
        learned = 0 if local.is_empty else local.points(evidence.features())
        if learned > 0:
            reasons.append(Reason("LEARNED_SPAM", learned, "it is like spam that you taught"))
        elif learned < 0:
            reasons.append(Reason("LEARNED_HAM", learned, "it is like good mail that you taught"))
        if ruling := self._policy.ruling(raw, message, evidence.authentication):
            reasons.append(ruling)
        reasons.sort(key=lambda reason: -abs(reason.points))
        points = evidence.points
        return Verdict(
            probability(points - self._fusion.shift),
            points,
            probability(evidence.text_log_odds),
            reasons,
            evidence.pictures,
            message.header("message-id"),
            message.header("from"),
            message.subject,
        )
