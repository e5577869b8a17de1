"""`filterd learn`"""

from collections import defaultdict
from functools import partial
from pathlib import Path

import click

from filterd.classifier import Classifier
from filterd.cli.options import Failures, PathListCommand, Settings, with_settings
from filterd.errors import FilterdError
from filterd.frontends.scan.scanning import run_on_all
from filterd.learning.lessons import Label, Lesson
from filterd.mailboxes.folders import flags_of, role_of
from filterd.mailboxes.sources import MailFile, Sources
from filterd.progress import progress_bar

Paths = tuple[str, ...]

_LABELS: tuple[Label, ...] = ("sent", "ham", "spam")  # so a message given as both counts as spam


@click.command(cls=PathListCommand)
@click.option("--spam", metavar="PATH...", multiple=True, help="Spam; - is standard input.")
@click.option("--ham", metavar="PATH...", multiple=True, help="Good mail; - is standard input.")
@click.option("--maildir", metavar="DIR...", multiple=True, help="Learn from how mail is filed.")
@click.option("--forget", is_flag=True, help="Undo what these messages taught.")
@click.argument("unlabelled", metavar="[PATH...]", nargs=-1)
@with_settings
def learn(
    settings: Settings, spam: Paths, ham: Paths, maildir: Paths, forget: bool, unlabelled: Paths
) -> None:
    """Teach the local model, or with --forget undo it.

    A bare PATH is a whole maildir, or with --forget any mail. What is taught applies to all mail
    that is scored with this state directory.
    """
    if not (spam or ham or maildir or unlabelled):
        raise click.UsageError("give --spam, --ham or --maildir")
    if forget:
        ham += tuple(path for path in unlabelled if not Path(path).is_dir())
    failures = Failures()
    files: defaultdict[Label, list[MailFile]] = defaultdict(list)
    for root in (*maildir, *(path for path in unlabelled if path not in ham)):
        found = list(Sources([root], failures).files())
        if forget and not any(file.in_maildir for file in found):
            files["ham"] += found
        elif not Path(root).is_dir() or (found and not any(file.in_maildir for file in found)):
            raise FilterdError(f"{root} is not a maildir: say what it holds with --spam or --ham")
        for file in found:
            if file.in_maildir and (filed := _label_by_filing(Path(root), Path(file.path))):
                files[filed].append(file)
    files["ham"] += Sources(ham, failures).files()
    files["spam"] += Sources(spam, failures).files()

    classifier = Classifier(settings.load())
    lessons: list[Lesson] = []
    with progress_bar("Reading", lambda: None) as advance:
        for label in _LABELS:
            job = partial(Classifier.lessons, label=label)
            for _, lesson in run_on_all(job, classifier, Sources(files[label], failures)):
                lessons.append(lesson)
                advance(1)
    # The state is locked only now, so a slow input keeps no other writer waiting.
    if forget:
        counts = classifier.learned.forget(lessons)
        print(f"{counts['forgotten']} forgotten, {counts['unknown']} never taught")
    else:
        counts = classifier.teach(lessons)
        print(f"{counts['new']} learned, {counts['corrected']} corrected, {counts['known']} known")
    failures.exit_if_any()


def _label_by_filing(root: Path, message: Path) -> Label | None:
    folder, flags = message.parent.parent, flags_of(message.name)
    role = role_of(folder.relative_to(root) if root in folder.parents else Path(folder.name))
    if role == "junk":
        return "spam"
    if role == "sent":
        return "sent"
    is_kept = "S" in flags and "T" not in flags and "D" not in flags
    return "ham" if role == "ordinary" and is_kept else None
