"""What filterd keeps in its state directory: lessons, the quarantine, the watcher's ledger."""
