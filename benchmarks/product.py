"""filterd, run through its command line as its users run it."""

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import yaml

from benchmarks.corpus import link_messages
from benchmarks.offline import require_offline
from benchmarks.peers.base import Result
from benchmarks.processes import Command, daemon, run

_INSTALLED = Path(sys.executable).with_name("filterd")
_NO_DNS = {"dns": {"enabled": False}}


class Server(NamedTuple):
    name: str
    process: psutil.Process
    log: Path


@dataclass(frozen=True)
class Filterd:
    folder: Path  # for its state, so that it has learned only what it is given here
    model: Path | None = None
    config: Path | None = None
    program: Path = _INSTALLED

    @classmethod
    def by_default(cls, folder: Path, ocr: bool = False) -> "Filterd":
        """As a plain install is, which has no OCR. There is no resolver for it to ask."""
        (config := folder / "plain.yaml").write_text(json.dumps(_NO_DNS | {"ocr": ocr}))
        return cls(folder, config=config)

    def command(self, *arguments: str | Path) -> Command:
        require_offline()
        model = ("--model", self.model) if self.model else ()
        config = ("--config", self.config) if self.config else ()
        return [self.program, *arguments, "--state-dir", self.folder / "state", *model, *config]

    @contextmanager
    def serving(self, *arguments: str, **settings: object) -> Iterator[Server]:
        """It asks no DNS, unless `settings` has that section."""
        log, config = self.folder / "filterd.log", self.folder / "filterd.yaml"
        config.write_text(yaml.safe_dump(_NO_DNS | settings))
        command = self.command(*arguments, "--config", config)
        with daemon(command, log, lambda: b"filterd: ready" in log.read_bytes()) as process:
            yield Server("filterd", process, log)

    def train(self, ham: Sequence[Path], spam: Sequence[Path]) -> None:
        with self.learn_command(ham, spam) as command:
            run(command)

    @contextmanager
    def learn_command(self, ham: Sequence[Path], spam: Sequence[Path]) -> Iterator[Command]:
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            options: list[str | Path] = []
            for label, files in (("ham", ham), ("spam", spam)):
                if link_messages(Path(name, label), files):
                    options += (f"--{label}", Path(name, label))
            yield self.command("learn", *options)

    def rows(self, files: Sequence[Path]) -> list[dict[str, Any]]:
        """What `filterd scan` says of each file."""
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            links = link_messages(Path(name), files)
            lines = run(self.command("scan", name, "--format", "jsonl", "--thorough")).splitlines()
        rows = {row["source"]: row for row in map(json.loads, lines) if row["index"] == 0}
        return [rows[str(link)] for link in links]

    def score(self, files: Sequence[Path]) -> list[Result]:
        return list(map(result_in, self.rows(files)))


def result_in(row: dict[str, Any]) -> Result:
    return Result(row["score"], row["verdict"] == "spam")
