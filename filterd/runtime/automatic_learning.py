"""What is learned without being asked: from where mail goes, and never from its verdict."""

from collections.abc import Iterable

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

    def from_traps(self, submission: Submission, verdicts: Iterable[Verdict]) -> None:
        """`verdicts` are those for its recipients."""
        if not (self._config.learning.traps and self._is_trapped(submission)):
            return
        tests = {test for verdict in verdicts for test in verdict.tests}
        # Spam that forges a trap's address brings it honest bounces and answers.
        is_honest = submission.origin.sender == "" or not CREDIT_TESTS.isdisjoint(tests)
        if not (is_honest or "ALLOWED" in tests):
            self._learning.learn_trapped_soon(submission)

    def _is_trapped(self, submission: Submission) -> bool:
        recipients = [submission.user] if submission.user else submission.origin.recipients
        return any(map(self._users.is_trap, recipients)) and self._is_believed(submission)

    def _is_believed(self, submission: Submission) -> bool:
        """Of its envelope. A user can tell spamd anything, and put anything in a maildir."""
        if submission.reported.recipients:
            return True
        if submission.is_in_transit:
            return self._config.spamd.allow_tell
        return bool(submission.user) or not submission.maildir
