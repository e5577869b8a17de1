"""`filterd explain`"""

import asyncio
import json
from contextlib import closing

import click

from filterd.addresses import ip_address_in
from filterd.classifier import Classifier
from filterd.cli.options import Settings, online_option, require_dns, user_option, with_settings
from filterd.cli.rows import row
from filterd.display import printable
from filterd.explanation import Explanation, one_message
from filterd.explanation import explain as explained
from filterd.pipeline import Pipeline
from filterd.submission import Origin, Submission, address_in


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
    stored = one_message(file, index, "choose one with --index")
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
    if online:
        require_dns(config)

    async def explaining() -> Explanation:
        with closing(Pipeline(classifier, is_dry_run=True)) as pipeline:
            return await explained(pipeline, submission, user, online)

    explanation = asyncio.run(explaining())
    if form == "json":
        report = row(stored.source, stored.position, explanation.verdict) | explanation.details
        print(json.dumps(report, indent=2))
    else:
        print(*map(printable, _lines(explanation)), sep="\n")


def _lines(explanation: Explanation) -> list[str]:
    verdict = explanation.verdict
    lines = [
        f"{verdict.label}: {verdict.shown_points} points ({verdict.required_points:.1f} is spam)",
        f"From: {verdict.sender}",
        *explanation.notes,
    ]
    reasons = [f"{it.points:+6.1f}  {it.description} [{it.name}]" for it in verdict.reasons]
    for title, entries in ({"What counted": reasons} | explanation.sections).items():
        lines += ["", title, *(f"  {entry}" for entry in entries)]
    return lines
