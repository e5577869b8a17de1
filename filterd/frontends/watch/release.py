"""Putting a quarantined message back into its maildir."""

import logging
from contextlib import closing

from filterd.classifier import Classifier
from filterd.errors import FilterdError
from filterd.frontends.watch import learners
from filterd.frontends.watch.disposal import ownership_in
from filterd.frontends.watch.identity import Identity, content_hash, name_hash
from filterd.frontends.watch.records import Records, State
from filterd.mailboxes.maildir import Entry, Maildir
from filterd.mailboxes.maildir_layout import locate
from filterd.mailboxes.maildir_names import FileName
from filterd.state.ledger import Ledger
from filterd.state.quarantine import Held

log = logging.getLogger(__name__)


def release_to_maildir(held: Held, raw: bytes, classifier: Classifier) -> None:
    """Deliver it durably, as a rescue: it is never judged again, and is taught as good mail."""
    path, state_directory = held.envelope.maildir, classifier.config.state_directory
    if not path or not (location := locate(path)):
        raise FilterdError(f"cannot release {held.id}: {path} is no longer a maildir")
    old_name = FileName.parse(held.envelope.file_name or "")
    # Dovecot complains if a name comes back that it has seen go.
    name = old_name.for_new_file(f"{int(held.arrived)}.R{held.id[-10:]}.filterd", raw)
    entry = Entry(location.inbox, "cur" if name.flags else "new", name)
    identity = Identity(name_hash(name), 0, content_hash(raw))
    with closing(Ledger(state_directory)) as ledger, Maildir(location) as maildir:
        ledger.run("PRAGMA synchronous = FULL")
        records = Records(ledger, location.root)
        original = records.row(location.inbox, name_hash(old_name))
        owner = (original and ownership_in(original.note)) or maildir.ownership._replace(mode=0o600)
        is_repeated = records.row(entry.folder, identity.name) is not None
        records.expect(entry.folder, identity, State.RESCUED)
        if not (is_repeated and maildir.find(entry.folder, name.unique)):
            maildir.deliver(entry, raw, owner, round(held.arrived * 1e6) * 1000)
    try:
        directory = learners.learner_directory(state_directory, location.root)
        learners.teach(directory, "ham", classifier, [raw])
    except (FilterdError, OSError) as error:
        log.warning("%s is released, but was not learned: %s", held.id, error)
