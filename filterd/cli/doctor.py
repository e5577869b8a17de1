"""`filterd doctor`"""

import sys
from collections import Counter
from collections.abc import Iterator

import click

from filterd.addresses import Address
from filterd.cli.options import ADDRESS, Settings, located, with_settings
from filterd.config import Config
from filterd.display import printable
from filterd.doctor.dns import check_dns
from filterd.doctor.findings import Finding, Level, counted
from filterd.doctor.imap import check_accounts
from filterd.doctor.maildirs import check_maildirs
from filterd.doctor.model import check_model
from filterd.doctor.ocr import check_ocr
from filterd.doctor.reading import check_reading
from filterd.doctor.servers import check_listeners, check_next_hop
from filterd.doctor.state import check_state
from filterd.doctor.trust import check_trust
from filterd.errors import FilterdError, cause_of
from filterd.mailboxes.sources import Sources
from filterd.progress import progress_bar

_CHECKS = {
    "model": check_model,
    "reading": check_reading,
    "OCR": check_ocr,
    "state": check_state,
    "DNS": check_dns,
    "servers": check_listeners,
    "next hop": check_next_hop,
    "maildirs": check_maildirs,
    "imap": check_accounts,
}
_COLOURS = {Level.OK: "green", Level.WARNING: "yellow", Level.FAULT: "red"}
_LEVEL_WIDTH, _SUBJECT_WIDTH = 9, 12


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--relay", type=ADDRESS, metavar="HOST:PORT|unix:PATH", help="Try this next hop.")
@with_settings
def doctor(settings: Settings, paths: tuple[str, ...], relay: Address | None) -> None:
    """Check the setup, and say how to fix what is wrong.

    It sends no mail and changes nothing. Given PATHs of mail that your server
    received, it also suggests trusted_authserv_ids.
    """
    unread: list[FilterdError] = []
    sources = Sources(located(paths, settings.load), unread.append) if paths else None
    if relay:
        settings = settings.overriding("proxy", relay=relay, enabled=True)
    levels: Counter[Level] = Counter()
    for finding in _findings(settings, sources, unread):
        levels[finding.level] += 1
        _show(finding)
    faults, warnings = levels[Level.FAULT], levels[Level.WARNING]
    click.echo(f"\n{counted(faults, 'fault')}, {counted(warnings, 'warning')}")
    if faults:
        sys.exit(1)


def _findings(
    settings: Settings, sources: Sources | None, unread: list[FilterdError]
) -> Iterator[Finding]:
    try:
        config = settings.load()
    except FilterdError as error:
        advice = "The other checks need it. filterd's config.yaml describes every setting."
        yield Finding(Level.FAULT, "config", str(error), advice)
        return
    text = f"{settings.file} is valid" if settings.file else "none given, so the defaults apply"
    yield Finding(Level.OK, "config", text)
    for subject, check in _CHECKS.items():
        try:
            yield from check(config)
        except OSError as error:  # one check must not cost the rest
            yield Finding(Level.FAULT, subject, cause_of(error), "Check its permissions.")
    yield from _trust(config, sources, unread)


def _trust(
    config: Config, sources: Sources | None, unread: list[FilterdError]
) -> Iterator[Finding]:
    if sources is None and config.imap.accounts:
        return
    if sources is None:
        text = "give the PATH of an inbox to have trusted_authserv_ids suggested or checked"
        yield Finding(Level.SKIPPED, "trust", text)
        return
    yield from check_trust(_raws(sources), config.trusted_authserv_ids, config.trusted_relays)
    if unread:
        text = f"{counted(len(unread), 'file')} left out, the first being {unread[0]}"
        yield Finding(Level.WARNING, "trust", text)


def _raws(sources: Sources) -> Iterator[bytes]:
    with progress_bar("Reading", sources.total_bytes) as advance:
        for message in sources:
            yield message.raw
            advance(len(message.raw))


def _show(finding: Finding) -> None:
    level = click.style(finding.level.ljust(_LEVEL_WIDTH), fg=_COLOURS.get(finding.level))
    click.echo(level + finding.subject.ljust(_SUBJECT_WIDTH) + printable(finding.text))
    for line in finding.advice.splitlines():
        click.echo(" " * (_LEVEL_WIDTH + _SUBJECT_WIDTH) + printable(line))
