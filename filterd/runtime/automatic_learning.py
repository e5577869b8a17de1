"""What is learned without being asked: from where mail goes, and never from its verdict."""

from filterd.assessment import convicted
from filterd.config import Config
from filterd.learning.contacts import contacts_in_sent
from filterd.runtime.learning import Learning
from filterd.state.learned.contacts import CREDIT_TESTS
from filterd.submission import Submission
from filterd.users import Users
from filterd.verdict import Verdict


class AutomaticLearning:
    def __init__(self, config: Config, learning: Learning) -> None:
        self._config, self._learning, self._users = config, learning, Users(config)

    def from_outgoing(self, submission: Submission) -> None:
        origin, login = submission.origin, submission.origin.login or ""
        is_written = submission.is_in_transit and origin.sender != ""
        if self._config.learning.from_outgoing and is_written and self._is_believed(submission):
            user = self._users.of_address(login if "@" in login else origin.sender or login)
            met = contacts_in_sent(submission.raw, submission.reported.recipients)
            self._learning.remember_soon(met, user)

    def from_traps(self, submission: Submission, verdict: Verdict) -> Verdict:
        """The verdict, which is spam if the message is for traps alone."""
        if not self._config.learning.traps or "ALLOWED" in verdict.tests:
            return verdict
        recipients = [submission.user] if submission.user else submission.origin.recipients
        are_traps = list(map(self._users.is_trap, recipients))
        if not any(are_traps):
            return verdict
        # Spam that forges a trap's address brings it honest bounces and answers.
        is_honest = submission.origin.sender == "" or not CREDIT_TESTS.isdisjoint(verdict.tests)
        if not is_honest and self._is_believed(submission):
            self._learning.learn_trapped_soon(submission)
        if all(are_traps):
            return convicted(verdict, "SPAM_TRAP", "it was sent to a trap")
        return verdict

    def _is_believed(self, submission: Submission) -> bool:
        """Of its envelope. A user can tell spamd anything, and put anything in a maildir."""
        if submission.reported.recipients:
            return True
        if submission.is_in_transit:
            return self._config.spamd.allow_tell
        return bool(submission.user) or not submission.maildir
