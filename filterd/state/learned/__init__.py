"""What the site and each of its users have learned.

tables      what is stored
recall      reads it, for scoring, and keeps `models` in memory
learner     changes it, through one owner's `lessons`, users' `agreement`, and `contacts`
format_1    takes over what the first release stored
overview    counts it
"""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from filterd.config import Config
from filterd.state.database import Database
from filterd.state.learned import format_1
from filterd.state.learned.learner import Learner
from filterd.state.learned.recall import Recall
from filterd.state.learned.tables import SCHEMA
from filterd.state.link import Link
from filterd.users import SITE, Users

log = logging.getLogger(__name__)

_WRITER_WAIT_SECONDS, _READER_WAIT_SECONDS = 300, 1


class Learned:
    """Nothing is opened until it is needed. Workers leave it to the process that forked them."""

    def __init__(self, config: Config) -> None:
        self._config = config
        # Two connections, so that no message waits for a lesson.
        self._learner = Learner(config, Link(config, SCHEMA, _WRITER_WAIT_SECONDS))
        self.recall = Recall(config, Link(config, SCHEMA, _READER_WAIT_SECONDS), self._prepare)
        self._preparing, self._is_prepared = threading.Lock(), False

    @property
    def learner(self) -> Learner:
        """It may block."""
        self._prepare()
        return self._learner

    @contextmanager
    def reading(self) -> Iterator[Database | None]:
        """Unlike `recall`, this raises what goes wrong."""
        self._prepare()
        with self.recall.link.reading() as database:
            yield database

    def close(self) -> None:
        self._learner.link.close()
        self.recall.link.close()

    def _prepare(self) -> None:
        with self._preparing:
            if not self._is_prepared:
                self._migrate()
                self._follow_aliases()
                self._is_prepared = True

    def _migrate(self) -> None:
        if not format_1.is_waiting(directory := self._config.state_directory):
            return
        if os.access(directory, os.W_OK) or self._config.database:
            take_over = (
                format_1.migrate if os.access(directory, os.W_OK) else format_1.take_over_all
            )
            errors = take_over(directory, self._learner)
        else:  # it still applies, though it cannot be stored anew
            self.recall.link = Link(self._config, SCHEMA, _READER_WAIT_SECONDS, in_memory=True)
            errors = format_1.take_over_all(directory, Learner(self._config, self.recall.link))
        for error in errors:
            log.error("%s; its lessons are not taken over", error)

    def _follow_aliases(self) -> None:
        """What was learned for a name goes to the user whose alias that has become."""
        if not (self._config.aliases and (self._config.database or self._is_writable)):
            return
        users = Users(self._config)
        with self.recall.link.reading() as database:
            owners = database.run("SELECT owner FROM owners") if database else []
        for (owner,) in owners:
            if owner != SITE and (user := users.by_alias(owner)) != owner:
                self._learner.hand_over(owner, user)

    @property
    def _is_writable(self) -> bool:
        return os.access(self._config.state_directory, os.W_OK)
