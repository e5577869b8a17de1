"""The settings of one accuracy run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks.command import Bench
from benchmarks.corpus import Item, read_index, sample
from benchmarks.peers.base import Peer
from benchmarks.peers.bogofilter import Bogofilter
from benchmarks.peers.rspamd import Rspamd
from benchmarks.peers.spamassassin import SpamAssassin
from benchmarks.product import Filterd

SUITES = ("today", "lists", "classic", "bodies")
PEERS: dict[str, type[Peer]] = {p.name.lower(): p for p in (Bogofilter, Rspamd, SpamAssassin)}


@dataclass(frozen=True)
class Trial(Bench):
    split: str
    peers: list[type[Peer]]
    model: Path | None

    def items(self, kind: Literal["mail", "images"] = "mail") -> list[Item]:
        return sample(read_index(self.corpus, kind, self.split), self.scale)

    @contextmanager
    def fresh_filterd(self) -> Iterator[Filterd]:
        with self.scratch() as folder:
            yield Filterd(folder, self.model)
