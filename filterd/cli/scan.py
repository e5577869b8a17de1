"""`filterd scan`"""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from filterd.classifier import Classifier
from filterd.cli.options import (
    PATH,
    Failures,
    Settings,
    located,
    online_option,
    report_omitted,
    require_dns,
    require_extra,
    user_option,
    with_device,
    with_settings,
)
from filterd.cli.rows import WRITERS
from filterd.errors import FilterdError
from filterd.files import new_file
from filterd.frontends.scan.runner import OnlineRunner, Runner
from filterd.frontends.scan.scanning import classify_all
from filterd.frontends.scan.units import Keep
from filterd.mail.headers import header_block
from filterd.mail.splice import with_verdict_headers
from filterd.mailboxes.mbox import write_entry
from filterd.mailboxes.sources import STDIN, Sources, StoredMessage
from filterd.progress import progress_bar
from filterd.runtime.devices import load_classifier
from filterd.verdict import Verdict

if TYPE_CHECKING:
    from filterd.web.report import Report


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--format", "form", type=click.Choice(list(WRITERS)), default="table")
@click.option("--tagged-out", type=PATH, metavar="MBOX", help="Write a copy with X-Spam headers.")
@click.option("--ham-out", type=PATH, metavar="MBOX", help="Write the good mail, unchanged.")
@click.option("--spam-out", type=PATH, metavar="MBOX", help="Write the spam, unchanged.")
@click.option("--report", type=PATH, metavar="FILE.html", help="Write a page about the results.")
@click.option("--overwrite", is_flag=True, help="Replace those files if they exist.")
@click.option("--thorough", is_flag=True, help="Read pictures and attachments even in sure spam.")
@click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler to spread the work over.")
@online_option
@user_option
@with_settings
@with_device
def scan(
    settings: Settings,
    paths: tuple[str, ...],
    form: str,
    overwrite: bool,
    thorough: bool,
    cluster: str | None,
    online: bool,
    user: str | None,
    **outs: Path | None,
) -> None:
    """Score mbox files, maildirs, folders of messages and single messages.

    A PATH of - is standard input, and imaps://USER@HOST[/FOLDER] is mail on a server.
    """
    failures, config = Failures(), settings.load()
    if online and cluster:
        raise FilterdError("a cluster's workers ask no DNS, so --cluster excludes --online")
    if online:
        require_dns(config)
    outputs = {name.removesuffix("_out"): path for name, path in outs.items() if path}
    # A sender can forge some marks of deletion, and a copy may replace the original.
    places = located(paths, lambda: config)
    sources = Sources(places, failures, with_deleted=bool(outputs.keys() - {"report"}))
    _check_apart(list(outputs.values()), [it for it in places if isinstance(it, str)])
    classifier = Classifier(config) if cluster else load_classifier(config, sources.total_bytes)
    with ExitStack() as stack:
        files = {kind: stack.enter_context(new_file(p, overwrite)) for kind, p in outputs.items()}
        page = files.pop("report", None)
        report = _start_report(config.required_points, paths, sources) if page else None
        keep: Keep = "all" if files else "head" if report else "nothing"
        runner = _connect(cluster, classifier) if cluster else None
        runner = OnlineRunner(classifier) if online else runner
        advance = stack.enter_context(progress_bar("Scanning", sources.total_bytes))
        writer = WRITERS[form]()
        is_thorough = thorough or online or bool(report)  # whose reader tries other thresholds
        verdicts = classify_all(classifier, sources, keep, advance, runner, user, is_thorough)
        for message, verdict in verdicts:
            writer.write(message.source, message.position, verdict)
            if files:
                _copy(message, verdict, files)
            if report:
                report.add(message.source, message.position, header_block(message.raw), verdict)
        if files and failures:
            # Someone who trusts the copies and deletes the original would lose what was not read.
            raise FilterdError("not all of the input could be read, so no mailbox was written")
        if report and page:
            report.write(page)
    writer.finish()
    report_omitted(sources.omitted)
    failures.exit_if_any()


def _start_report(required_points: float, paths: tuple[str, ...], sources: Sources) -> "Report":
    """It hears of all that `sources` fails to read or passes over."""
    from filterd.web.report import Report

    report, tell_user = Report(required_points, paths), sources.on_error

    def on_error(error: FilterdError) -> None:
        tell_user(error)
        report.coverage.add_failure(error)

    sources.on_error = on_error
    report.coverage.omitted = sources.omitted
    return report


def _copy(message: StoredMessage, verdict: Verdict, files: dict[str, IO[bytes]]) -> None:
    if file := files.get(verdict.label):
        write_entry(file, message.separator, message.raw)
    if file := files.get("tagged"):
        write_entry(file, message.separator, with_verdict_headers(message.raw, verdict.headers()))


def _connect(address: str, classifier: Classifier) -> Runner:
    require_extra("cluster", "--cluster", "distributed")
    if classifier.config.device == "gpu":
        raise FilterdError("a cluster's workers use their CPUs, so --cluster excludes --device gpu")
    from filterd.frontends.scan.cluster import Cluster

    return Cluster(address, classifier)


def _check_apart(outputs: list[Path], inputs: list[str]) -> None:
    if len({os.path.realpath(output) for output in outputs}) < len(outputs):
        raise FilterdError("each output needs a file of its own")
    for output in outputs:
        places = [
            place.stat()
            for place in (output, *Path(os.path.realpath(output)).parents)
            if place.exists()
        ]
        for path in inputs:
            read = os.fstat(sys.stdin.fileno()) if path == STDIN else Path(path).stat()
            if any(os.path.samestat(read, place) for place in places):
                raise FilterdError(f"{output} is part of the input, which scan never changes")
