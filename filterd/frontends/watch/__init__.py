"""The maildir watcher.

It compares what is in each maildir with a ledger of what was there before. Events only say where
to look first, so a lost event, a crash or a week of downtime all end in the same comparison.

    discovery, events   prompt a visit to a maildir, and the rota gives it a turn
    survey              finds the files that have come and gone
    filing              says what each arrival means
    batch               teaches the learners, has new mail scored, and hands spam to the disposal
"""

from filterd.frontends.watch.service import Watcher

__all__ = ["Watcher"]
