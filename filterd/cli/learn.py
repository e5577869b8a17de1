"""`filterd learn`"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from filterd.classifier import Classifier
from filterd.cli.learned import print_status
from filterd.cli.options import (
    Failures,
    PathListCommand,
    Settings,
    located,
    report_omitted,
    require_state,
    user_option,
    with_settings,
)
from filterd.config import Config
from filterd.errors import FilterdError
from filterd.frontends.scan.scanning import run_on_all
from filterd.learning.lessons import Label, Lesson
from filterd.mailboxes.folders import Role, flags_of
from filterd.mailboxes.maildir_layout import role_on_disk
from filterd.mailboxes.sources import MailFile, Sources, is_imap_url
from filterd.mailboxes.tally import Omission
from filterd.progress import progress_bar
from filterd.state.learned import Learned

if TYPE_CHECKING:
    from filterd.mailboxes.imap.reading import ImapSource

Paths = tuple[str, ...]

_LABELS: tuple[Label, ...] = ("sent", "ham", "spam")  # so a message given as both counts as spam
_OTHER_ROLES: tuple[Role, ...] = ("ordinary", "unclear", "trash", "drafts")  # than junk and sent


@click.command(cls=PathListCommand)
@click.option("--spam", metavar="PATH...", multiple=True, help="Spam; - is standard input.")
@click.option("--ham", metavar="PATH...", multiple=True, help="Good mail; - is standard input.")
@click.option("--maildir", metavar="DIR...", multiple=True, help="Learn from how mail is filed.")
@click.option("--forget", is_flag=True, help="Undo what was learned from these messages.")
@click.option("--forget-all", is_flag=True, help="Undo all of the site's lessons, or a user's.")
@click.option("--status", is_flag=True, help="Show what has been learned, and for whom.")
@click.option(
    "--format", "form", type=click.Choice(["table", "jsonl"]), default="table", help="Of --status."
)
@click.argument("unlabelled", metavar="[PATH...]", nargs=-1)
@user_option
@with_settings
def learn(
    settings: Settings, user: str | None, status: bool, form: str, forget_all: bool, **mail: Any
) -> None:
    """Learn from spam and good mail, or with --forget undo that.

    A bare PATH is a whole maildir, an account as imaps://USER@HOST, or with --forget any mail.
    What is learned applies to all of the site's mail, or with --user to that user's.
    """
    has_mail = any(mail[name] for name in ("spam", "ham", "maildir", "unlabelled"))
    if has_mail + status + forget_all != 1:
        raise click.UsageError("give --spam, --ham or --maildir, or else --status or --forget-all")
    config = settings.load()
    if not user:
        config, user = _with_maildir_apart(config)
    if status:
        print_status(Learned(config), user, form)
    elif forget_all:
        require_state(config)
        learner = Learned(config).learner
        print(f"{learner.forget_all(learner.owner_of(user))} forgotten")
    else:
        _learn(config, user, **mail)


def _with_maildir_apart(config: Config) -> tuple[Config, str | None]:
    """A state directory of STATE/maildirs/PATH names the user of the maildir at /PATH."""
    directory = _absolute(str(config.state_directory))
    for above in directory.parents:
        if above.name == "maildirs":
            maildir, state = f"/{directory.relative_to(above)}", above.parent
            if os.path.isdir(maildir) or os.path.isdir(state / "watch"):  # noqa: PTH112
                return replace(config, state_dir=state), maildir
    return config, None


def _learn(
    config: Config,
    user: str | None,
    spam: Paths,
    ham: Paths,
    maildir: Paths,
    forget: bool,
    unlabelled: Paths,
) -> None:
    if forget:
        ham += tuple(it for it in unlabelled if not (Path(it).is_dir() or is_imap_url(it)))
    failures = Failures()
    omitted: Counter[Omission] = Counter()

    def find(*paths: str) -> list[MailFile]:
        sources = Sources(
            [it for it in paths if not is_imap_url(it)], failures, guarded=True, with_deleted=forget
        )
        listed = list(sources.files())
        omitted.update(sources.omitted)
        return listed

    def on_servers(*paths: str) -> list["ImapSource"]:
        return [it for it in located(paths, lambda: config) if not isinstance(it, str)]

    files: defaultdict[Label, list[MailFile | ImapSource]] = defaultdict(list)
    roots = (*maildir, *(path for path in unlabelled if path not in ham))
    for account in on_servers(*roots):
        files["spam"].append(account.filed_as("junk"))
        files["sent"].append(account.filed_as("sent"))
        if forget:
            files["ham"] += map(account.filed_as, _OTHER_ROLES)
        else:
            files["ham"].append(account.filed_as("ordinary", "SEEN UNDRAFT"))
    for root in (path for path in roots if not is_imap_url(path)):
        found = find(root)
        if forget and not any(file.in_maildir for file in found):
            files["ham"] += found
        elif not Path(root).is_dir() or (found and not any(file.in_maildir for file in found)):
            raise FilterdError(f"{root} is not a maildir: say what it holds with --spam or --ham")
        for file, role in _with_roles(found, root, config.watch.junk_folder):
            if filed := _label_by_filing(role, flags_of(file.path)):
                files[filed].append(file)
            elif forget:  # it may have been learned elsewhere, or with --spam or --ham
                files["ham"].append(file)
    files["ham"] += (*find(*ham), *on_servers(*ham))
    files["spam"] += (*find(*spam), *on_servers(*spam))

    classifier = Classifier(config)
    lessons: list[Lesson] = []
    with progress_bar("Reading", lambda: None) as advance:
        for label in _LABELS:
            job = partial(Classifier.lessons, label=label)
            sources = Sources(files[label], failures)
            for _, lesson in run_on_all(job, classifier, sources):
                lessons.append(lesson)
                advance(1)
            omitted.update(sources.omitted)
    # The state is locked only now, so a slow input keeps no other writer waiting.
    learner = classifier.learned.learner
    owner = learner.owner_of(user, lessons)
    if forget:
        counts = learner.forget(owner, lessons)
        print(f"{counts['forgotten']} forgotten, {counts['unknown']} never learned")
        if counts["unknown"] and not user:
            click.echo(
                "If they were learned for a user or a maildir, name it with --user.", err=True
            )
    else:
        counts = learner.learn(owner, lessons)
        print(f"{counts['new']} learned, {counts['corrected']} corrected, {counts['known']} known")
    report_omitted(omitted)
    failures.exit_if_any()


def _with_roles(
    files: Iterable[MailFile], root: str, junk_name: str | None
) -> Iterator[tuple[MailFile, Role]]:
    """The files that are in maildirs, each with the role of its folder."""

    @cache
    def role_of_part(part: str) -> Role:
        return role_on_disk(_absolute(part).parent, _absolute(root), junk_name)

    return ((f, role_of_part(f.path.rpartition("/")[0])) for f in files if f.in_maildir)


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolving would lose the name of a link)


def _label_by_filing(role: Role, flags: str) -> Label | None:
    if role == "junk":
        return "spam"
    if role == "sent":
        return "sent"
    is_kept = "S" in flags and "T" not in flags and "D" not in flags
    return "ham" if role == "ordinary" and is_kept else None
