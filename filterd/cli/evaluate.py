"""`filterd evaluate`"""

import json
import re
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from filterd.classifier import Classifier
from filterd.cli.options import (
    PATH,
    PathListCommand,
    Settings,
    located,
    online_option,
    report_omitted,
    require_dns,
    require_extra,
    with_settings,
)
from filterd.display import column, printable
from filterd.errors import FilterdError
from filterd.files import new_file
from filterd.frontends.scan.runner import OnlineRunner
from filterd.frontends.scan.scanning import classify_all
from filterd.mailboxes.overlap import once_each
from filterd.mailboxes.sources import Sources
from filterd.mailboxes.tally import Omission
from filterd.measures import Estimate, Scores, summarize
from filterd.progress import progress_bar

_TITLES = {
    "spam_caught": "Spam caught",
    "ham_flagged": "Ham flagged",
    "auc": "AUC",
    "caught_at_0.1%": "Caught at 0.1% false positives",
    "caught_at_1%": "Caught at 1% false positives",
}
_PREFIX = re.compile(r"([^/]+)_[^_/]+\.eml$")
_MOST_SOURCES = 50


class _Result(NamedTuple):
    label: str
    given: str
    source: str
    position: int
    points: float
    subject: str


@click.command(cls=PathListCommand)
@click.option("--ham", metavar="PATH...", multiple=True, required=True, help="Good mail.")
@click.option("--spam", metavar="PATH...", multiple=True, required=True, help="Spam.")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.option("--worst", type=click.IntRange(0), default=10, help="Mistakes listed of each kind.")
@click.option("--plot", type=PATH, metavar="PNG", help="Draw the ROC curve and the scores.")
@click.option("--overwrite", is_flag=True, help="Replace the PNG if it exists.")
@online_option
@with_settings
def evaluate(
    settings: Settings,
    form: str,
    worst: int,
    plot: Path | None,
    overwrite: bool,
    online: bool,
    **paths: list[str],
) -> None:
    """Measure the filter on mail whose labels you know."""
    if plot:
        require_extra("train", "--plot", "matplotlib")
    sources = {
        (label, path): Sources(located([path], settings.load))
        for label in ("ham", "spam")
        for path in paths[label]
    }
    classifier = Classifier(settings.load())
    if online:
        require_dns(classifier.config)
    required = classifier.config.required_points
    with ExitStack() as stack:
        picture = plot and stack.enter_context(new_file(plot, overwrite))
        advance = stack.enter_context(progress_bar("Scoring", lambda: None))
        results = []
        for (label, path), messages in sources.items():
            runner = OnlineRunner(classifier) if online else None
            for m, verdict in classify_all(classifier, messages, runner=runner):
                subject = verdict.subject[:200]
                results.append(_Result(label, path, m.source, m.position, verdict.points, subject))
                advance(1)
        results = once_each(results)
        for label in ("ham", "spam"):
            if not any(result.label == label for result in results):
                raise FilterdError(f"there is no message in --{label}")
        if picture:
            from filterd.training.plots import roc_and_scores

            picture.write(roc_and_scores(*_points(results), required))
    report = _figures(results, required) | {
        "required_points": required,
        "threshold": classifier.threshold,
        "sources": {name: _figures(group, required) for name, group in _by_source(results).items()},
        "flagged_ham": _mistakes(results, "ham", required)[:worst],
        "missed_spam": _mistakes(results, "spam", required)[:worst],
    }
    print(json.dumps(report, indent=2) if form == "json" else _as_text(report))
    report_omitted(sum((each.omitted for each in sources.values()), Counter[Omission]()))


def _points(results: list[_Result]) -> tuple[Scores, Scores]:
    ham, spam = (np.array([r.points for r in results if r.label == k]) for k in ("ham", "spam"))
    return ham, spam


def _figures(results: list[_Result], required: float) -> dict[str, Any]:
    ham, spam = _points(results)
    estimates = summarize(ham, spam, required)
    return {"ham": len(ham), "spam": len(spam)} | {k: e._asdict() for k, e in estimates.items()}


def _by_source(results: list[_Result]) -> dict[str, list[_Result]]:
    """Files named SOURCE_ID.eml go by that name. Otherwise each PATH is a source."""
    by_prefix, by_path = defaultdict(list), defaultdict(list)
    for result in results:
        prefix = _PREFIX.search(result.source)
        by_prefix[prefix[1] if prefix else result.given].append(result)
        by_path[result.given].append(result)
    return by_prefix if len(by_prefix) <= _MOST_SOURCES else by_path


def _mistakes(results: list[_Result], label: str, required: float) -> list[dict[str, Any]]:
    wrong = [r for r in results if r.label == label and (r.points < required) == (label == "spam")]
    wrong.sort(key=lambda result: -abs(result.points - required))
    return [
        {"source": r.source, "index": r.position, "points": r.points, "subject": r.subject}
        for r in wrong
    ]


def _shown(figures: dict[str, Any], name: str) -> str:
    if name not in figures:
        return "-"
    form = ".4f" if name == "auc" else ".1%"
    return "{0:{3}} ({1:{3}} to {2:{3}})".format(*Estimate(**figures[name]), form)


def _as_text(report: dict[str, Any]) -> str:
    lines = [f"{report['ham']} ham and {report['spam']} spam, with 95% intervals", ""]
    lines += [f"{title:32}{_shown(report, name)}" for name, title in _TITLES.items()]
    lines += ["", f"{'SOURCE':24} {'HAM':>6} {'SPAM':>6}  {'SPAM CAUGHT':27}{'HAM FLAGGED':27}AUC"]
    for name, figures in report["sources"].items():
        cells = "".join(f"{_shown(figures, key):27}" for key in list(_TITLES)[:3]).rstrip()
        ending = column(name if len(name) <= 24 else f"…{name[-23:]}", 24)
        lines.append(f"{ending} {figures['ham']:6} {figures['spam']:6}  {cells}")
    for key, title in (("flagged_ham", "Worst flagged ham"), ("missed_spam", "Worst missed spam")):
        lines += ["", title] if report[key] else []
        lines += [
            f"{m['points']:6.1f}  {m['source']}:{m['index']}  {m['subject']}" for m in report[key]
        ]
    return "\n".join(map(printable, lines))
