"""`filterd explain`"""

import asyncio
import json
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from filterd.addresses import ip_address_in
from filterd.assessment import Assessment
from filterd.classifier import Classifier
from filterd.cli.options import Settings, online_option, require_dns, user_option, with_settings
from filterd.cli.rows import row
from filterd.display import printable
from filterd.errors import FilterdError
from filterd.mail.limits import Depth
from filterd.mailboxes.sources import Sources, StoredMessage
from filterd.runtime.pool import Pool, run_once
from filterd.scoring.evidence import Evidence, ScoredDocument
from filterd.submission import Origin, Submission, address_in
from filterd.verdict import Picture, Verdict, probability

if TYPE_CHECKING:
    from filterd.runtime.online import Judgement

_WORDS_SHOWN, _FILES_SHOWN = 12, 5
_METHODS = ("spf", "dkim", "dmarc", "arc")


def _ip_address(text: str) -> str:
    if not (address := ip_address_in(text)):
        raise ValueError(f"{text!r} is not an IP address")
    return address


_IP_ADDRESS = click.types.FuncParamType(_ip_address)


@click.command()
@click.argument("file")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.option("--index", type=click.IntRange(0), help="Which message of an mbox, from 0.")
@click.option("--client-ip", type=_IP_ADDRESS, metavar="IP", help="[default: from Received]")
@click.option("--helo", metavar="NAME", help="What the client greeted with.")
@click.option("--mail-from", metavar="ADDRESS", help="The envelope sender; empty for a bounce.")
@online_option
@user_option
@with_settings
def explain(
    settings: Settings,
    file: str,
    form: str,
    index: int | None,
    online: bool,
    user: str | None,
    client_ip: str | None,
    helo: str | None,
    mail_from: str | None,
) -> None:
    """Show what was read from one message, and why it scored so."""
    stored = _one_message(file, index)
    classifier = Classifier(config := settings.load())
    traced = Submission(stored.raw, relays=config.trusted_relays).origin
    origin = traced._replace(
        helo=helo or traced.helo,
        sender=traced.sender if mail_from is None else address_in(mail_from),
    )
    if client_ip:
        origin = origin._replace(client=client_ip, login=None)
    is_given = origin != traced
    submission = Submission(
        stored.raw,
        origin if is_given else Origin(),
        has_own_received=not (is_given and origin.client),
        relays=config.trusted_relays,
    )
    classifier.learned.recall.refresh()
    if online:
        require_dns(config)
    if online and not submission.is_outgoing(config):
        judged, verification, submission = asyncio.run(_judge(classifier, submission, user))
        results: Sequence[tuple[str, str]] = [(it.method, it.result) for it in verification.results]
    else:
        judged = None
        results = [it[:2] for it in classifier.identifier.trusted_clauses(submission)]
    assessment, evidence, word_points = run_once(_examine, classifier, config, submission)
    verdict = judged or classifier.conclude([assessment], user)[0]
    message = evidence.message
    documents = [_describe_document(scored, evidence) for scored in evidence.documents]
    links = [link._asdict() for link in message.links]
    texts = [message.text]
    for document in documents:
        if not document["in_body"]:
            links += (link | {"source": document["source"]} for link in document["links"])
            if document["text"]:
                texts.append(f"--- {document['source']} ---\n{document['text']}")
    words = sorted(word_points.items(), key=lambda entry: -abs(entry[1]))
    report = row(stored.source, stored.position, verdict) | {
        "required_points": verdict.required_points,
        "threshold": classifier.threshold,
        "origin": submission.origin._asdict(),
        "authentication": {method: _best(method, results) for method in _METHODS},
        "proved_domain": evidence.identity.proved,
        "text": "\n\n".join(texts),
        "hidden_text": message.hidden_text,
        "links": links,
        "attachments": message.attachments,
        "documents": documents,
        "images": [_describe(picture) for picture in verdict.pictures],
        "words": [{"word": word, "points": points} for word, points in words[:_WORDS_SHOWN]],
        "cut_short": message.cut_short or not verdict.is_complete,
    }
    print(json.dumps(report, indent=2) if form == "json" else _as_text(report, verdict))


async def _judge(classifier: Classifier, submission: Submission, user: str | None) -> "Judgement":
    from filterd.runtime.online import Online

    pool = Pool(classifier, classifier.config)
    online = Online(classifier.config, pool)

    async def score(known: Submission) -> Verdict:
        return classifier.conclude([await pool.run(classifier.assessing, known)], user)[0]

    try:
        return await online.judge(submission, score)
    finally:
        online.resolver.close()
        pool.close()


def _best(method: str, results: Sequence[tuple[str, str]]) -> str:
    """Of several signatures, one that holds is enough."""
    words = [word for name, word in results if name == method]
    return "pass" if method == "dkim" and "pass" in words else next(iter(words), "none")


def _examine(
    classifier: Classifier, submissions: list[Submission], *, depth: Depth
) -> list[tuple[Assessment, Evidence, dict[str, float]]]:
    examined = []
    for submission, evidence in classifier.examine(submissions, depth):
        assessment = classifier.assessment(submission, evidence, with_likeness=True)
        examined.append((assessment, evidence, classifier.word_points(evidence)))
    return examined


def _one_message(file: str, index: int | None) -> StoredMessage:
    found = list(islice(Sources([file], with_deleted=True), index or 0, (index or 0) + 2))
    if not found:
        raise FilterdError(f"{file} holds no message" + (f" with index {index}" if index else ""))
    if len(found) > 1 and index is None:
        raise FilterdError(f"{file} holds several messages: choose one with --index")
    return found[0]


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


def _as_text(report: dict[str, Any], verdict: Verdict) -> str:
    pictures = [
        f"{image['format']} {'x'.join(map(str, image['size'] or '?'))}: "
        + (f"not scored, {image['skipped']}" if image["skipped"] else _looks(image["score"]))
        + "".join(f", QR code for {link}" for link in image["qr_links"])
        for image in report["images"]
    ]
    sections = {
        "What counted": [f"{r.points:+6.1f}  {r.description} [{r.name}]" for r in verdict.reasons],
        "Words that weighed most": [f"{w['points']:+6.1f}  {w['word']}" for w in report["words"]],
        "Pictures": pictures,
        "Attachments": report["attachments"],
        "Documents": list(map(_document_line, report["documents"])),
        "Links": list(dict.fromkeys(map(_link_line, report["links"]))),
        "Text": report["text"].strip().splitlines(),
        "Hidden text": report["hidden_text"].splitlines(),
    }
    lines = [
        f"{verdict.label}: {verdict.shown_points} points ({verdict.required_points:.1f} is spam)",
        f"From: {verdict.sender}",
    ]
    if (origin := report["origin"])["client"]:
        lines.append(f"Client: {origin['client']}, which greeted as {origin['helo']}")
    if set((results := report["authentication"]).values()) != {"none"}:
        words = ", ".join(f"{method.upper()} {word}" for method, word in results.items())
        lines.append(f"Proved sender: {report['proved_domain'] or 'none'} ({words})")
    if report["cut_short"]:
        lines.append("The message passes a limit, so only part of it was read.")
    for title, entries in sections.items():
        lines += ["", title, *(f"  {entry}" for entry in entries)] if entries else []
    return "\n".join(map(printable, lines))
