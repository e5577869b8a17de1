"""The maildir watcher.

It compares what is in each maildir with a ledger of what was there before. Events only say where
to look first, so a lost event, a crash or a week of downtime all end in the same comparison.

Every file has a state in the ledger. A file that turns up in a folder is looked for there by its
name, its inode and its content, and its state and the folder together say what has happened:

    new, in the inbox ──┬── good ──────────────────────────► KEPT
                        ├── spam ─► MOVING ────────────────► JUNK
                        └── spam ─► REPLACING ─┬─ tag ─────► KEPT
                                               └─ quarantine ► QUARANTINED
    new, elsewhere, or read before our time ───────────────► UNJUDGED
    any but JUNK and MOVING, put in Junk ─── learn spam ───► JUNK
    JUNK, taken to the inbox or a folder ─── learn ham ────► RESCUED
    QUARANTINED, released ────────────────── learn ham ────► RESCUED

MOVING and REPLACING are written before the file is touched. After a crash they tell our own
half-done work from a user's, so that it is finished and not learned from. RESCUED is never judged
again. A message that cannot be scored gets no state, so it is found again at each rescan.

    service     finds the maildirs, and starts, reloads and stops the rest
    events      says which file to look at
    scheduler   gives each maildir that has work a short visit in a thread, in turn
    survey      finds the files that have come and gone
    filing      says what each arrival means
    batch       has the pipeline learn from them or decide on them
    disposal    moves, tags or quarantines spam
    kept        finds the senders whose mail is long kept
"""

from filterd.frontends.watch.service import Watcher

__all__ = ["Watcher"]
