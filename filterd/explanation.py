"""What was read from one message, and why it scored so: for `explain` and for the console."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from filterd.assessment import Assessment
from filterd.classifier import Classifier
from filterd.errors import FilterdError
from filterd.identity import Authentication
from filterd.mail.limits import Depth
from filterd.mailboxes.sources import Sources, StoredMessage
from filterd.pipeline import Pipeline
from filterd.runtime.pool import IN_FULL
from filterd.scoring.evidence import Evidence, ScoredDocument
from filterd.submission import Submission
from filterd.verdict import Picture, Verdict, probability

_WORDS_SHOWN, _FILES_SHOWN = 12, 5
_METHODS = ("spf", "dkim", "dmarc", "arc")
_Examined = tuple[Assessment, Evidence, dict[str, float]]


class Explanation(NamedTuple):
    verdict: Verdict
    details: dict[str, Any]  # as JSON shows them

    @property
    def notes(self) -> list[str]:
        """On where it came from, and on what was left unread."""
        details, lines = self.details, []
        if (origin := details["origin"])["client"]:
            lines.append(f"Client: {origin['client']}, which greeted as {origin['helo']}")
        if set((results := details["authentication"]).values()) != {"none"}:
            words = ", ".join(f"{method.upper()} {word}" for method, word in results.items())
            lines.append(f"Proved sender: {details['proved_domain'] or 'none'} ({words})")
        if details["cut_short"]:
            lines.append("The message passes a limit, so only part of it was read.")
        return lines

    @property
    def sections(self) -> dict[str, list[str]]:
        """The lines under each heading that has any, after the reasons."""
        details = self.details
        sections = {
            "Rules that fired": details["rules"],
            "Words that weighed most": [
                f"{w['points']:+6.1f}  {w['word']}" for w in details["words"]
            ],
            "Pictures": list(map(_picture_line, details["images"])),
            "Attachments": details["attachments"],
            "Documents": list(map(_document_line, details["documents"])),
            "Links": list(dict.fromkeys(map(_link_line, details["links"]))),
            "Text": details["text"].strip().splitlines(),
            "Hidden text": details["hidden_text"].splitlines(),
        }
        return {title: lines for title, lines in sections.items() if lines}


async def explain(
    pipeline: Pipeline, submission: Submission, user: str | None = None, is_online: bool = False
) -> Explanation:
    classifier, examined = pipeline.classifier, dict[Authentication | None, _Examined]()

    async def assess(known: Submission) -> Assessment:
        found = await pipeline.pool.run(_examine, known, route=IN_FULL)
        return examined.setdefault(known.authentication, found)[0]

    await pipeline.learning.refresh()
    if is_online and not submission.is_outgoing(pipeline.config):
        assessment, verification, submission = await pipeline.online().judge(submission, assess)
        results: Sequence[tuple[str, str]] = [(it.method, it.result) for it in verification.results]
    else:
        assessment = await assess(submission)
        results = [it[:2] for it in classifier.identifier.trusted_clauses(submission)]
    _, evidence, word_points = examined[submission.authentication]
    addressee = pipeline.learning.recall.addressee_named(user)
    (findings,) = await pipeline.learning.findings(assessment, [addressee.user])
    verdict = classifier.ruling(assessment, findings, addressee).verdict
    words = sorted(word_points.items(), key=lambda entry: -abs(entry[1]))
    details = {
        "required_points": verdict.required_points,
        "threshold": probability(verdict.required_points - verdict.even_points),
        "rules": list(verdict.rules),
        "origin": submission.origin._asdict(),
        "authentication": {method: _best(method, results) for method in _METHODS},
        "proved_domain": evidence.identity.proved,
        **_content(evidence),
        "words": [{"word": word, "points": points} for word, points in words[:_WORDS_SHOWN]],
        "cut_short": evidence.message.cut_short or not verdict.is_complete,
    }
    return Explanation(verdict, details)


def one_message(file: str, index: int | None, advice: str) -> StoredMessage:
    """`advice` is for a file that holds several."""
    found = list(islice(Sources([file], with_deleted=True), index or 0, (index or 0) + 2))
    if not found:
        raise FilterdError(f"{file} holds no message" + (f" with index {index}" if index else ""))
    if len(found) > 1 and index is None:
        raise FilterdError(f"{file} holds several messages: {advice}")
    return found[0]


def _content(evidence: Evidence) -> dict[str, Any]:
    message = evidence.message
    documents = [_describe_document(scored, evidence) for scored in evidence.documents]
    links = [link._asdict() for link in message.links]
    texts = [message.text]
    for document in documents:
        if not document["in_body"]:
            links += (link | {"source": document["source"]} for link in document["links"])
            if document["text"]:
                texts.append(f"--- {document['source']} ---\n{document['text']}")
    return {
        "text": "\n\n".join(texts),
        "hidden_text": message.hidden_text,
        "links": links,
        "attachments": message.attachments,
        "documents": documents,
        "images": [_describe(picture) for picture in evidence.pictures],
    }


def _best(method: str, results: Sequence[tuple[str, str]]) -> str:
    """Of several signatures, one that holds is enough."""
    words = [word for name, word in results if name == method]
    return "pass" if method == "dkim" and "pass" in words else next(iter(words), "none")


def _examine(
    classifier: Classifier, submissions: list[Submission], *, depth: Depth
) -> list[_Examined]:
    examined = []
    for submission, evidence in classifier.examine(submissions, depth):
        assessment = classifier.assessment(submission, evidence, with_likeness=True)
        examined.append((assessment, evidence, classifier.word_points(evidence)))
    return examined


def _describe(picture: Picture) -> dict[str, Any]:
    return {
        "format": picture.format,
        "size": picture.size,
        "score": None if picture.log_odds is None else probability(picture.log_odds),
        "skipped": picture.unscored_because,
        "qr_links": picture.qr_links,
    }


def _describe_document(scored: ScoredDocument, evidence: Evidence) -> dict[str, Any]:
    document = scored.document
    name = " ".join(document.name.split()) or "unnamed part"
    return {
        "name": document.name,
        "kind": document.kind,
        "source": f"{name} ({document.kind})",
        "text": document.whole_text,
        "score": probability(scored.wording.log_odds) if scored.wording else None,
        "decided": document is evidence.deciding,
        "in_body": document.is_in_body,
        "links": [link._asdict() for link in document.links],
        "qr_links": document.qr_links,
        "pictures": len(document.pictures),
        "files": document.names,
        "unread": document.unread,
    }


def _document_line(document: dict[str, Any]) -> str:
    findings = [] if document["score"] is None else [f"wording {_looks(document['score'])}"]
    if document["decided"]:
        findings.append("it outweighs the body")
    findings += (f"QR code for {link}" for link in document["qr_links"])
    if document["pictures"]:
        findings.append("its pictures are listed above")
    if files := document["files"]:
        more = ", ..." * (len(files) > _FILES_SHOWN)
        findings.append(f"it holds {', '.join(files[:_FILES_SHOWN])}{more}")
    if document["unread"]:
        findings.append(f"not read in full, as {document['unread']}")
    return f"{document['source']}: {'; '.join(findings) or 'no wording to judge'}"


def _link_line(link: dict[str, Any]) -> str:
    return f"{link['url']}  in {link['source']}" if "source" in link else str(link["url"])


def _looks(score: float) -> str:
    """In words, as its points depend on the text beside it, and are under "What counted"."""
    return "looks like spam" if score >= 0.9 else "doubtful" if score >= 0.5 else "looks ordinary"


def _picture_line(image: dict[str, Any]) -> str:
    return (
        f"{image['format']} {'x'.join(map(str, image['size'] or '?'))}: "
        + (f"not scored, {image['skipped']}" if image["skipped"] else _looks(image["score"]))
        + "".join(f", QR code for {link}" for link in image["qr_links"])
    )
