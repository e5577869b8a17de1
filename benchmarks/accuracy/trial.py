"""The settings of one accuracy run."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from benchmarks.command import Bench
from benchmarks.corpus import Item, read_index, sample, write_messages
from benchmarks.peers.base import Peer
from benchmarks.peers.bogofilter import Bogofilter
from benchmarks.peers.rspamd import Rspamd
from benchmarks.peers.spamassassin import SpamAssassin
from benchmarks.product import Filterd
from filterd.training.recorded import RECEIVER, with_receiver_named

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
    def fresh_filterd(self, **settings: object) -> Iterator[Filterd]:
        """As a default install is, unless the settings say otherwise."""
        with self.scratch() as folder:
            (config := folder / "config.yaml").write_text(json.dumps({"ocr": False} | settings))
            yield Filterd(folder, self.model, config)

    def verified_rows(self, items: Sequence[Item]) -> list[dict[str, Any]]:
        """With the results that the receiving servers recorded taken as verified."""
        with self.fresh_filterd(trusted_authserv_ids=[RECEIVER]) as filterd:
            messages = (with_receiver_named(item.path.read_bytes()) for item in items)
            return filterd.rows(write_messages(filterd.folder / "mail", messages))
