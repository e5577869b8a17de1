"""What the site and each of its users have learned.

`tables` says what is stored. `recall` reads it for scoring, and keeps `models` in memory. `learner`
changes it, through one owner's `lessons`, users' `agreement`, and `contacts`.
"""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from filterd.config import Config
from filterd.errors import FilterdError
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
        self.may_convert = False  # what is stored, although it only reads: a scan changes nothing
        self._config = config
        # Two connections, so that no message waits for a lesson.
        self._learner = Learner(config, Link(config, SCHEMA, _WRITER_WAIT_SECONDS))
        self._reader = Link(config, SCHEMA, _READER_WAIT_SECONDS)
        self._stand_in: Link | None = None
        self.recall = Recall(config, self._reader, self._for_reading)
        self._converting, self._is_converted = threading.RLock(), False

    @property
    def learner(self) -> Learner:
        """It may block."""
        self._convert()
        return self._learner

    @contextmanager
    def reading(self) -> Iterator[Database | None]:
        """Unlike `recall`, this raises what goes wrong."""
        with self._for_reading().reading() as database:
            yield database

    def close(self) -> None:
        self._learner.link.close()
        self._reader.close()

    def _for_reading(self) -> Link:
        config, directory = self._config, self._config.state_directory
        with self._converting:
            if self.may_convert and (config.database or os.access(directory, os.W_OK)):
                self._convert()
            if self._is_converted or not format_1.is_waiting(directory):
                return self._reader
            if config.database:  # which no release that wrote format 1 could be set to use
                self._migrate()
                return self._reader
            if not self._stand_in:
                is_new = format_1.is_format_1(self._reader.path)
                stand_in = Link(
                    config, SCHEMA, _READER_WAIT_SECONDS, "memory" if is_new else "scratch"
                )
                _report(format_1.take_over_all(directory, Learner(config, stand_in)))
                self._stand_in = stand_in
            return self._stand_in

    def _convert(self) -> None:
        with self._converting:
            if not self._is_converted:
                self._migrate()
                self._follow_aliases()
                self._is_converted = True

    def _migrate(self) -> None:
        directory = self._config.state_directory
        if os.access(directory, os.W_OK) and format_1.is_waiting(directory):
            _report(format_1.migrate(directory, self._learner))

    def _follow_aliases(self) -> None:
        """What was learned for a name goes to the user whose alias that has become."""
        if not self._config.aliases:
            return
        users = Users(self._config)
        with self._reader.reading() as database:
            owners = database.run("SELECT owner FROM owners") if database else []
        for (owner,) in owners:
            if owner != SITE and (user := users.by_alias(owner)) != owner:
                self._learner.hand_over(owner, user)


def _report(errors: list[FilterdError]) -> None:
    for error in errors:
        log.error("%s; its lessons are not taken over", error)
