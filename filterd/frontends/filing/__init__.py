"""What the maildir watcher and the IMAP watcher share: making sense of where mail turns up.

Each keeps a ledger of the mail that it has met. A message that turns up in a folder is looked for
there, and its state and the folder together say what has happened:

    new, in the inbox ──┬── good ──────────────────────────► KEPT
                        ├── spam ─► MOVING ────────────────► JUNK
                        └── spam ─► REPLACING ─┬─ tag ─────► KEPT
                                               └─ quarantine ► QUARANTINED
    new, elsewhere, or read before our time ───────────────► UNJUDGED
    any but JUNK and MOVING, put in Junk ─── learn spam ───► JUNK
    JUNK, taken to the inbox or a folder ─── learn ham ────► RESCUED
    QUARANTINED, released ────────────────── learn ham ────► RESCUED

MOVING and REPLACING are written before the message is touched. After a crash they tell our own
half-done work from a user's, so that it is finished and not learned from. RESCUED is never judged
again. A message that cannot be scored gets no state, and is tried again.

    steps       says what each arrival means
    batch       notes them, learns from them, or has them judged
    context     is the way from a thread to the pipeline
"""
