"""Messages in, verdicts out, a batch at a time. The pipeline and scans both score through this."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from itertools import chain, islice
from operator import attrgetter

import numpy as np

from filterd.assessment import Assessment
from filterd.budget import in_turns
from filterd.checks.domains import domain_of, suffix_rules
from filterd.checks.facts import find_facts, has_adverse, may_be_excused
from filterd.checks.identifier import Identifier
from filterd.checks.impersonation import Impersonation
from filterd.config import Config
from filterd.decision import Ruling
from filterd.learning.lessons import Label, Lesson, Likeness, lesson_of, likeness_of
from filterd.mail.anomalies import Anomaly
from filterd.mail.attachments.document import Document, unread_pictures
from filterd.mail.limits import Depth
from filterd.mail.message import Message, read_body
from filterd.mail.picture_formats import TOO_MANY_PIXELS
from filterd.policy import GTUBE
from filterd.policy.senders import senders_of
from filterd.policy.shortcircuit import SHORTCIRCUIT, enough_points
from filterd.policy.traits import TraitFinder
from filterd.policy.verdicts import Policy
from filterd.scoring import ocr
from filterd.scoring.bundle import Bundle
from filterd.scoring.documents import by_itself, learned_words, readings, readings_of_each, weigh
from filterd.scoring.engine import OnnxNetwork
from filterd.scoring.evidence import Evidence, ScoredDocument
from filterd.scoring.fusion import Fusion
from filterd.scoring.known_names import known_names
from filterd.scoring.named_domains import named_domains
from filterd.scoring.picture_points import is_all_but_empty
from filterd.scoring.pictures import PAST_THE_LIMIT, PictureScorer, unscored
from filterd.scoring.text import Accelerator, TextScorer, Wording
from filterd.scoring.text_reader import text_reader
from filterd.state.learned import Learned
from filterd.state.learned.recall import Question
from filterd.state.sender_lists import SenderLists
from filterd.submission import Submission
from filterd.users import Addressee
from filterd.verdict import Picture, Reason, Verdict, largest_first, probability

Messages = Sequence[bytes | Submission]

_GTUBE = Reason("GTUBE", 1000, "it holds the GTUBE test string")
_EXCESSIVE_PICTURE = Anomaly("OVER_LIMIT", "a picture that is built to be costly to read")


class Classifier:
    """A loaded model with its settings. Use it from one thread at a time."""

    def __init__(self, config: Config | None = None, *, gpu: Accelerator | None = None) -> None:
        self.config = config = config or Config()
        bundle = Bundle(config.model)
        self.learned, self.lists = Learned(config), SenderLists(config)
        self._text = TextScorer(text_reader(bundle), OnnxNetwork(bundle, "text"), gpu)
        side, image = bundle.manifest.image.side, OnnxNetwork(bundle, "image")
        self._pictures = PictureScorer(side, image, gpu)
        self._ocr = ocr.Ocr()
        self._known = known_names(bundle)
        self.fusion = Fusion(bundle.manifest, config.threshold)
        self._policy, self._traits = Policy(config), TraitFinder(config)
        self._enough_points = enough_points(config)
        self._prefixes = [it.strip() for it in config.all_values_of("subject_prefix")]
        self.identifier = Identifier(config, self._known)
        self._identifier_for_lessons = Identifier(config, self._known, is_own_trusted=True)
        self._impersonation = Impersonation(config, self._known)
        self._has_domain_lists = any(it.checks == "domains" for it in config.dns_lists)
        bundle.verify_the_rest()
        self.manifest = bundle.manifest
        # Load what is lazy now, so that errors show at once and forked workers share the result.
        suffix_rules()
        self.assess([b"Subject: warm up\n\n"])
        image({"pixels": np.zeros((1, side, side, 3), np.uint8)})

    def preload(self) -> None:
        """Load what only some mail needs, so that workers that are forked next share it."""
        import_module("filterd.mail.pictures")
        import_module("filterd.mail.qr_codes")
        import_module("filterd.mail.html.layout")

    @property
    def threshold(self) -> float:
        """The `score` from which a message is spam."""
        return probability(self.config.required_points - self.fusion.even_points)

    def job(
        self, *, is_thorough: bool = True, with_ocr: bool = True
    ) -> Callable[..., list[Assessment]]:
        """`assess`, for a worker. It does no more than what has been learned calls for."""
        has_learned = self.learned.recall.has_any  # which may be of an attachment, and excuse it
        return _job(has_learned, is_thorough or has_learned, with_ocr)

    @property
    def is_stale(self) -> bool:
        """Whether `refresh` may find something new."""
        return self.learned.recall.is_due or self.lists.is_due

    def refresh(self) -> None:
        """Catch up with the state. Like `conclude`, it is not for a worker."""
        self.learned.recall.refresh()
        self.lists.refresh()

    def classify(self, messages: Messages, *, user: str | None = None) -> list[Verdict]:
        """With a `user`, their own lessons, lists and rules apply as well as the site's."""
        self.refresh()
        return self.conclude(self.job()(self, messages), user)

    def conclude(self, assessments: Sequence[Assessment], user: str | None = None) -> list[Verdict]:
        recall = self.learned.recall
        addressee = recall.addressee_named(user)
        questions = [Question(it.likeness, [addressee.user]) for it in assessments if it.likeness]
        found = (findings for (findings,) in recall.findings(questions))
        return [
            self.ruling(it, next(found) if it.likeness else (), addressee).verdict
            for it in assessments
        ]

    def ruling(
        self, assessment: Assessment, findings: Sequence[Reason], addressee: Addressee
    ) -> Ruling:
        return self._policy.ruling(assessment, findings, self.lists.by_owner, addressee)

    def assess(
        self,
        messages: Messages,
        *,
        depth: Depth = Depth.EVERYTHING,
        with_likeness: bool = False,
        is_thorough: bool = True,
        with_ocr: bool = True,
    ) -> list[Assessment]:
        """`with_likeness`, they can be compared with what was learned."""
        assessments = []
        for submission, evidence in self.examine(messages, depth, is_thorough, with_ocr):
            assessment = self.assessment(submission, evidence, with_likeness)
            if evidence.pictures and not with_ocr and depth is Depth.EVERYTHING:
                assessment = assessment._replace(needs_ocr=self._needs_ocr(evidence))
            assessments.append(assessment)
        return assessments

    def _needs_ocr(self, evidence: Evidence) -> bool:
        suspects = ocr.suspects(evidence.pictures, is_all_but_empty(evidence.message))
        return bool(self.config.ocr and suspects and ocr.is_installed())

    def lessons(
        self, messages: Messages, label: Label, *, depth: Depth = Depth.EVERYTHING
    ) -> list[Lesson]:
        lessons = []
        for submission, evidence in self.examine(messages, depth):
            identity = self._identifier_for_lessons.identity(submission, evidence.message)
            known = replace(evidence, identity=identity) if identity.proved else evidence
            lessons.append(lesson_of(submission, known, label, self.config.required_points))
        return lessons

    def word_points(self, evidence: Evidence) -> dict[str, float]:
        """What each word of the text that decided adds to the points for the wording."""
        message, log_odds = evidence.message, evidence.text_log_odds
        for scored in evidence.documents:
            if scored.document is evidence.deciding and scored.wording:
                message, log_odds = by_itself(scored.document), scored.wording.log_odds
        weights = self._text.word_weights(message, log_odds)
        scale = self.manifest.fusion.text
        return {word: weight * scale for word, weight in weights.items()}

    def examine(
        self,
        given: Messages,
        depth: Depth = Depth.EVERYTHING,
        is_thorough: bool = True,
        with_ocr: bool = True,
    ) -> list[tuple[Submission, Evidence]]:
        """The cheapest evidence first: bodies and facts, and then attachments and pictures."""
        relays = self.config.trusted_relays
        submissions = [
            it if isinstance(it, Submission) else Submission(it, relays=relays) for it in given
        ]
        messages = [read_body(submission.raw, depth) for submission in in_turns(submissions)]
        for tag in self._prefixes:
            for message in messages:  # it is filterd's own verdict, and a reply repeats it
                message.subject = message.subject.replace(f"{tag} ", "").removesuffix(tag)
        wordings = self._text.wordings(messages)
        may_stop = not is_thorough and self._enough_points < math.inf
        settled = [
            self._shortcircuited(*it) if may_stop else None
            for it in zip(submissions, messages, wordings, strict=True)
        ]
        contents = [
            [] if early else _opened(it)
            for it, early in zip(in_turns(messages), settled, strict=True)
        ]
        if depth > Depth.NO_ATTACHMENTS:
            pictures = self._pictures.score(contents)
        else:
            pictures = [[unscored(it, "too costly to read") for it in own] for own in contents]
        evidence = (
            early
            or self._evidence(
                submission, message, body, own, self._documents(message, raws, own, with_ocr)
            )
            for early, submission, message, body, raws, own in zip(
                settled, submissions, in_turns(messages), wordings, contents, pictures, strict=True
            )
        )
        return list(zip(submissions, evidence, strict=True))

    def _shortcircuited(
        self, submission: Submission, message: Message, body: Wording
    ) -> Evidence | None:
        if not (message.pictures or (message.unopened and message.unopened.has_readable_parts)):
            return None
        evidence = self._evidence(submission, message, body, [], [])
        if evidence.points < self._enough_points:
            return None
        evidence.reasons.append(SHORTCIRCUIT)
        return evidence

    def _documents(
        self, message: Message, contents: list[bytes], pictures: list[Picture], with_ocr: bool
    ) -> list[ScoredDocument]:
        """Each attachment's text, and the words in pictures, scored without the cover note."""
        if not (message.documents or pictures):
            return []
        causes = {picture.unscored_because for picture in pictures if not picture.is_excessive}
        if (
            causes & {PAST_THE_LIMIT, TOO_MANY_PIXELS}
            and unread_pictures() not in message.documents
        ):
            message.documents.append(unread_pictures())
        found: list[tuple[Document, Picture | None]] = [(it, None) for it in message.documents]
        if with_ocr and self.config.ocr and message.depth is Depth.EVERYTHING:
            found += self._ocr.documents(contents, pictures, is_all_but_empty(message))
        texts = [readings(message, document) for document, _ in found]
        listed = list(chain(*texts))
        wordings = iter(
            self._text.wordings(listed, readings_of_each(len(listed))) if listed else ()
        )
        worst = (
            max(islice(wordings, len(own)), key=attrgetter("log_odds"), default=None)
            for own in texts
        )
        return [
            ScoredDocument(document, wording, picture)
            for (document, picture), wording in zip(found, worst, strict=True)
        ]

    def _evidence(
        self,
        submission: Submission,
        message: Message,
        body: Wording,
        pictures: list[Picture],
        documents: list[ScoredDocument],
    ) -> Evidence:
        if any(picture.is_excessive for picture in pictures):
            message.anomalies.append(_EXCESSIVE_PICTURE)
        identity = self.identifier.identity(submission, message)
        in_pictures = [link for picture in pictures for link in picture.qr_links]

        def facts_of(shown: Message) -> list[str]:
            return find_facts(shown, in_pictures, identity, self._known)

        if has_adverse(facts := facts_of(message)):
            body = body._replace(log_odds=body.log_odds_if_suspect)
        deciding, facts = weigh(message, body, facts, documents, facts_of, self.fusion, self._known)
        return Evidence(
            message,
            learned_words(body, documents, deciding),
            body.log_odds,
            pictures,
            identity,
            facts,
            self.fusion.reasons(message, body.log_odds, facts, pictures, documents, deciding),
            documents,
            deciding.document if deciding else None,
            self._known.is_free_mail(domain_of(message.sender_address)),
        )

    def assessment(
        self, submission: Submission, evidence: Evidence, with_likeness: bool = False
    ) -> Assessment:
        message, identity = evidence.message, evidence.identity
        is_test = GTUBE in message.body or submission.raw.find(GTUBE.encode(), 0, 1 << 20) >= 0
        reasons = largest_first([*evidence.reasons, *[_GTUBE] * is_test])
        verdict = Verdict(
            sum(reason.points for reason in reasons),
            reasons,
            self.config.required_points,
            self.fusion.even_points,
            probability(evidence.text_log_odds),
            evidence.pictures,
            message.header("message-id"),
            message.header("from"),
            message.header("subject") if self._prefixes else message.subject,
            message.depth is Depth.EVERYTHING,
            named_domains(submission, evidence, self._known, self.config)
            if self._has_domain_lists
            else (),
            identity,
        )
        return Assessment(
            verdict,
            self._impersonation.test(submission, message, identity),
            self._likeness(submission, evidence) if with_likeness else None,
            senders := senders_of(message),
            self._traits.find(submission, evidence, senders),
        )

    def _likeness(self, submission: Submission, evidence: Evidence) -> Likeness:
        excusable = self.fusion.excusable(evidence.reasons)
        if excusable and not may_be_excused(evidence.message, evidence.facts, self._known):
            excusable = 0
        return likeness_of(submission, evidence, excusable)


@cache  # only requests with the very same job share a batch
def _job(with_likeness: bool, is_thorough: bool, with_ocr: bool) -> Callable[..., list[Assessment]]:
    return partial(
        Classifier.assess, with_likeness=with_likeness, is_thorough=is_thorough, with_ocr=with_ocr
    )


def _opened(message: Message) -> list[bytes]:
    """Gives all of its pictures, with those in its attachments."""
    message.open_attachments()
    return [*message.pictures, *(it for document in message.documents for it in document.pictures)]
