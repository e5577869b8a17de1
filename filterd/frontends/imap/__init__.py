"""The IMAP watcher. `frontends.filing` tells what a message in a folder means.

A server numbers what comes into a folder, so a survey need only queue the UIDs above the last one.
A message is known again by a few header fields, its size and its date, and its body is fetched only
to judge it or to learn from it. All progress is in the ledger, so a crash and a dropped connection
end the same way: the next connection finishes any move that was begun, and takes up the queue.

    service     starts, reloads and stops the accounts
    account     keeps one account's connections, in a thread, and waits for news
    survey      queues what is new in each folder, and finds what has gone
    batch       fetches some of the queue, and has the new mail judged
    moves       takes spam to Junk, once
"""

from filterd.frontends.imap.service import ImapWatcher

__all__ = ["ImapWatcher"]
