"""The maildir watcher. `frontends.filing` tells what a file in a folder means.

It compares what is in each maildir with a ledger of what was there before, in which a file is known
by its name, its inode and its content. Events only say where to look first, so a lost event, a
crash or a week of downtime all end in the same comparison.

    service     finds the maildirs, and starts, reloads and stops the rest
    events      says which file to look at
    scheduler   gives each maildir that has work a short visit in a thread, in turn
    survey      finds the files that have come and gone
    batch       reads them, and has the new ones judged
    disposal    moves, tags or quarantines spam
    kept        finds the senders whose mail is long kept
"""

from filterd.frontends.watch.service import Watcher

__all__ = ["Watcher"]
