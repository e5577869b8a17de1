"""Judging a message with the network's help: look-ups on the event loop, while a worker scores.

The score depends on who is proved to have sent the message. So while the answers are awaited, an
idle worker scores it as if all its claims held, and only if they do not is it scored again. Under
load no worker is idle, and each message is scored once, after its look-ups.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from filterd.assessment import Assessment
from filterd.checks.dns_lists import DnsLists
from filterd.checks.network import as_claimed, authentication_of, findings_in
from filterd.checks.results import DmarcResult, Result, Verification
from filterd.checks.verification import UNCHECKED, verify
from filterd.config import Config
from filterd.dns.resolver import Resolver
from filterd.identity import Authentication
from filterd.mail.limits import Depth
from filterd.runtime.hurrying import hurried
from filterd.runtime.pool import FOR_VERIFYING, WHOLE_OR_NOTHING, Pool
from filterd.submission import Submission

T = TypeVar("T")
Score = Callable[[Submission], Awaitable[Assessment]]

_CACHED_SECONDS = 0.01  # answers that come within this were not worth a guess
_QUEUING = 1 / 3  # of the time for look-ups, after which a signature goes to the verifying lane
_VERIFYING = 0.4  # of the deadline, for which it then waits
_UNVERIFIED = Verification(
    Result("spf", "temperror"),
    (Result("dkim", "temperror"),),
    DmarcResult("dmarc", "temperror", reason="DNS is down"),
)


class Judgement(NamedTuple):
    assessment: Assessment
    verification: Verification
    submission: Submission  # as it was scored, with its authentication


class Online:
    """For one config and one event loop. `on_query` is told how each DNS question ended."""

    def __init__(
        self, config: Config, pool: Pool[Any], on_query: Callable[[str], None] = lambda _: None
    ) -> None:
        self._pool, self._seconds = pool, config.lookup_seconds
        self.resolver = Resolver(config.dns.nameservers, self._seconds, on_query)
        self.lists = DnsLists(config.dns_lists, self.resolver.lookups)
        self._has_lists = bool(config.dns_lists)
        self._verifying_seconds = config.actions.deadline_seconds * _VERIFYING

    async def judge(self, submission: Submission, score: Score) -> Judgement:
        """Raises only what `score` raises."""
        if self.resolver.is_silent:
            unknown = replace(submission, authentication=Authentication())
            return Judgement(await score(unknown), _UNVERIFIED, unknown)
        lookups = self.resolver.lookups()
        verifying = asyncio.create_task(
            verify(submission, lookups, partial(self._compute, submission))
        )
        tasks: list[asyncio.Task[Any]] = [verifying]
        if self._has_lists:
            tasks.append(
                listing := asyncio.create_task(self.lists.client(submission.origin.client, lookups))
            )
        try:
            guess = None
            await asyncio.wait([verifying], timeout=_CACHED_SECONDS)
            if not verifying.done() and self._pool.is_idle:
                guess = replace(submission, authentication=as_claimed(submission))
                tasks.append(guessing := asyncio.create_task(self._scored(guess, score)))
            verification = await verifying
            known = replace(submission, authentication=authentication_of(verification, submission))
            if guess and guess.authentication == known.authentication:
                assessment = await guessing
            else:
                if guess:
                    guessing.cancel()
                assessment = await self._scored(known, score)
            findings = [
                *findings_in(verification, submission),
                *(await listing if self._has_lists else ()),
            ]
        finally:
            for task in tasks:
                if not task.cancel() and not task.cancelled():
                    task.exception()  # a wrong guess's failure is of no interest
        if assessment.impersonation:
            findings = [it for it in findings if it.points > 0]  # no good name excuses that
        if any((it.result, it.reason) == ("temperror", UNCHECKED) for it in verification.dkim):
            assessment = hurried(assessment, "its signature was not checked")
        return Judgement(assessment.plus(findings), verification, known)

    async def _scored(self, submission: Submission, score: Score) -> Assessment:
        """With the listings of its domains, on a deadline that a stalled check cannot use up."""
        assessment = await score(submission)
        if not (domains := assessment.verdict.domains):
            return assessment
        return assessment.plus(await self.lists.domains(domains, self.resolver.lookups()))

    async def _compute(self, submission: Submission, function: Callable[[bytes], T]) -> T:
        """An unchecked signature can turn a verdict either way, so it waits behind no flood."""
        work = _Computation(submission.raw, function=function)
        run = partial(self._pool.run, _computed, work, self._verifying_seconds)
        try:
            result: T = await asyncio.wait_for(run(WHOLE_OR_NOTHING), self._seconds * _QUEUING)
        except TimeoutError:
            result = await run(FOR_VERIFYING)
        return result


@dataclass(frozen=True)
class _Computation(Submission):
    """Each message brings its own function, so that those of many can share a batch."""

    function: Callable[[bytes], Any] = bytes


def _computed(context: object, submissions: list[Any], *, depth: Depth) -> list[Any]:
    return [it.function(it.raw) for it in submissions]
