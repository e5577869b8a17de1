"""What the visits to all maildirs share."""

from dataclasses import dataclass

from filterd.frontends.filing import context
from filterd.frontends.watch.events import Events
from filterd.state.ledger import Ledger


@dataclass(frozen=True, kw_only=True)
class Context(context.Context):
    ledger: Ledger
    events: Events | None
