"""Maildirs to test with, and a watcher that runs inside the test's process."""

import asyncio
import itertools
import os
import threading
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest

from filterd.classifier import Classifier
from filterd.config import Config, Watch
from filterd.frontends.daemon import Daemon
from filterd.frontends.filing.context import Options
from filterd.frontends.watch import Watcher
from filterd.mailboxes.maildir_names import FileName
from filterd.pipeline import Pipeline
from filterd.policy import GTUBE
from filterd.release import release_all
from filterd.state.learned import Learned
from tests.support.mail import HAM_TEXT, message
from tests.support.processes import wait_until

NOBODY = 65534

_numbers = itertools.count(1)


def junk(number=0):
    """Spam to any model, whatever it has been taught."""
    return message(f"{GTUBE}\n{number}", "Offer", Message_ID=f"<junk-{number}@example.net>")


def relayed(raw, hop="a"):
    return f"Received: from {hop}.example.net by mx.example.test\r\n".encode() + raw


def campaign(number):
    """Good mail to the shipped model, and alike without being the same."""
    return message(
        f"{HAM_TEXT}\nOur garden club meets again, seat {number}.",
        f"Minutes of meeting {number}",
        From="Tom Reed <tom@garden-club.example>",
        Message_ID=f"<minutes-{number}@garden-club.example>",
    )


def make_folder(path):
    for part in ("new", "cur", "tmp"):
        (path / part).mkdir(parents=True, exist_ok=True)
    return path


def deliver(folder, raw, flags=None, age=0, fields=""):
    """Into new/, or with flags into cur/."""
    name = f"1700000000.M{next(_numbers)}P{os.getpid()}.test,S={len(raw)}{fields}"
    staged = folder / "tmp" / name
    staged.write_bytes(raw)
    os.utime(staged, (time.time() - age,) * 2)
    return staged.rename(folder / (f"new/{name}" if flags is None else f"cur/{name}:2,{flags}"))


def refile(file, folder):
    return file.rename(folder / "cur" / str(FileName.parse(file.name)._replace(mark=":2,")))


def files(folder):
    return sorted([*folder.glob("new/*"), *folder.glob("cur/*")])


def contents(folder):
    return sorted(file.read_bytes() for file in files(folder))


def snapshot(folder):
    return {
        path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def taught(state):
    """The signs of the lessons that users have: 1 is spam, -1 is ham."""
    with closing(Learned(Config(state_dir=state))) as learned, learned.reading() as database:
        rows = database.run("SELECT label FROM lessons WHERE owner <> ''") if database else []
    return sorted(1 if label == "spam" else -1 for (label,) in rows)


class Site:
    """One maildir and one state directory. `run` is `filterd watch --once` without its start-up."""

    def __init__(self, folder: Path, classifier: Classifier):
        self.inbox, self.state = make_folder(folder / "Maildir"), folder / "state"
        self.junk = self.inbox / ".Junk"
        self.classifier = classifier
        classifier.config = Config(state_dir=self.state)
        classifier.learned = Learned(classifier.config)

    def folder(self, name):
        return make_folder(self.inbox / name)

    @property
    def taught(self):
        return taught(self.state)

    def run(self, *maildirs, dry_run=False, existing=False, **watch):
        """The outcome for each message that was judged."""
        patterns = tuple(map(str, maildirs or [self.inbox]))
        daemon = Daemon(lambda: Config(state_dir=self.state, watch=Watch(patterns, **watch)))
        daemon.pipeline, outcomes = Pipeline(self.classifier, is_dry_run=dry_run), []

        async def run():
            finished = asyncio.Event()
            daemon.stop = finished.set
            watcher = Watcher(daemon, Options(True, dry_run, existing))
            await watcher.start()
            await asyncio.wait_for(finished.wait(), 60)
            await watcher.stop()
            self.problems = watcher.problems.reported

        with patch("filterd.runtime.outcome.announce", outcomes.append):
            asyncio.run(run())
        daemon.pipeline.close()
        wait_until(lambda: all(it.name != "history" for it in threading.enumerate()))
        return sorted(outcome.result for outcome in outcomes)

    def release(self, name):
        pipeline = Pipeline(self.classifier)
        entries = list(pipeline.holding.quarantine.entries([name], pytest.fail))

        async def releasing():
            releases = release_all(
                pipeline.holding.quarantine,
                pipeline.config,
                entries,
                "a test",
                learning=pipeline.learning,
            )
            return [result async for _, result in releases]

        try:
            return asyncio.run(releasing())[0]
        finally:
            pipeline.pool.close()
