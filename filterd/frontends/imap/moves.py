"""Taking spam to Junk.

Without MOVE it takes a copy and a removal, and either way the connection can drop before the
answer. So a move is noted first, and one that was not seen to end is settled by looking in Junk.
"""

import json
import logging
from collections import Counter

from filterd.frontends.imap.arrival import identify
from filterd.frontends.imap.survey import Survey
from filterd.mailboxes.imap.connection import ImapError
from filterd.mailboxes.imap.folders import INBOX
from filterd.state.fingerprints import Fingerprint
from filterd.state.imap_ledger import Move, name_of, uid_in
from filterd.state.ledger import State

log = logging.getLogger(__name__)

_AT_ONCE = 250


class Mover:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._connection, self._records = survey, survey.connection, survey.records

    def plan(self, fingerprints: list[Fingerprint]) -> list[Move]:
        first = 0
        if (junk := self._survey.folders.junk) and (mark := self._survey.marks.get(junk.name)):
            first = name_of(junk.name, *mark)
        return [Move(it, first) for it in fingerprints]

    def move(self, moves: list[Move]) -> None:
        """They must have been noted as begun."""
        junk = self._junk()
        self._connection.reopen(INBOX, self._survey.marks[INBOX].validity, to_move=True)
        self._connection.move(list(self._by_uid(moves)), junk)
        self._records.end_moves(INBOX, junk, moves)
        self._survey.look_at(junk)

    def finish_earlier(self) -> None:
        while moves := self._by_uid(self._records.moves(_AT_ONCE)):
            junk, validity = self._junk(), self._survey.marks[INBOX].validity
            copies = self._copies_in(junk, min(it.first_in_junk for it in moves.values()))
            originals = identify(self._connection, INBOX, validity, list(moves))
            copied, waiting = {}, []
            for uid, move in moves.items():
                if copies[move.fingerprint.inode] > 0:
                    copies[move.fingerprint.inode] -= 1
                    copied[uid] = move
                elif uid in originals and not originals[uid][0].is_deleted:
                    waiting.append(move)
                else:  # the user has dealt with it, and wherever it turns up it stays
                    self._records.expect(INBOX, move.fingerprint, State.MOVING)
            if left := [uid for uid in copied if uid in originals]:
                self._connection.reopen(INBOX, validity, to_move=True)
                self._connection.remove_copied(left)
            with self._records.transaction():
                for move in copied.values():
                    self._records.forget(INBOX, move.fingerprint.name)
                    if not self._records.is_junk_in([junk], move.fingerprint):
                        self._records.end_moves(INBOX, junk, [move])
            if waiting:
                self.move(waiting)
            account = json.dumps(self._survey.account.name)
            log.info("imap finished moves=%d account=%s", len(moves), account)

    def _by_uid(self, moves: list[Move]) -> dict[int, Move]:
        validity = self._survey.marks[INBOX].validity
        return {uid: it for it in moves if (uid := uid_in(it.fingerprint.name, INBOX, validity))}

    def _copies_in(self, junk: str, first_name: int) -> Counter[int]:
        validity, found = self._connection.open(junk).validity, Counter[int]()
        for uids in self._connection.uids(uid_in(first_name, junk, validity) or 1, "UNDELETED"):
            for start in range(0, len(uids), _AT_ONCE):
                some = identify(self._connection, junk, validity, uids[start : start + _AT_ONCE])
                found.update(fingerprint.inode for _, fingerprint in some.values())
        return found

    def _junk(self) -> str:
        survey = self._survey
        if not survey.folders.junk:
            survey.everything()  # a mail program may have made one since
        if not survey.folders.junk:
            self._connection.create(survey.folders.name_for_junk)
            survey.everything()
        if not (junk := survey.folders.junk):
            raise ImapError(f"it does not list {survey.folders.name_for_junk}, which it has made")
        return junk.name
