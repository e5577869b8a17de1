"""Carrying out the decision on a message once all of it has arrived."""

import re
import time
from collections.abc import Awaitable
from dataclasses import replace
from typing import NamedTuple

from filterd.addresses import ip_address_in
from filterd.decision import Decision, Splitting
from filterd.errors import QuarantineError
from filterd.frontends.smtp.next_hop import NextHopError, Reply
from filterd.frontends.smtp.transaction import Transaction
from filterd.pipeline import Pipeline
from filterd.runtime.outcome import Outcome
from filterd.submission import Envelope, Origin, Submission

NEXT_HOP_FAILED = b"451 4.4.1 The next server is not available; try again later"

_XTEXT = re.compile(r"\+([0-9A-Fa-f]{2})")  # RFC 3461 4
_NOT_KNOWN = ("", "[UNAVAILABLE]", "[TEMPUNAVAIL]")


def origin_of(forwarded: dict[str, str], envelope: Envelope) -> Origin:
    """Our own peer is the site's mail server, so the client is whoever that says it was."""
    known = {
        name: _XTEXT.sub(lambda code: chr(int(code[1], 16)), value)
        for name, value in forwarded.items()
        if value.upper() not in _NOT_KNOWN
    }
    client = ip_address_in(known["ADDR"]) if "ADDR" in known else None
    return envelope.added_to(Origin(client, known.get("HELO"), None, known.get("IDENT")))


class _Ending(NamedTuple):
    result: str
    reply: bytes
    detail: object = None  # for the log
    next_hop_reply: str | None = None


class Delivery:
    """Each of its two ways gives the reply to the final dot."""

    def __init__(self, pipeline: Pipeline, transaction: Transaction, raw: bytes) -> None:
        self._started, self._pipeline, self._transaction = time.monotonic(), pipeline, transaction
        self._envelope = envelope = transaction.envelope
        self._accepted = list(zip(envelope.addressees, transaction.accepted, strict=True))
        self._submission = Submission(
            raw,
            origin_of(transaction.forwarded, envelope),
            relays=pipeline.config.trusted_relays,
            is_in_transit=True,
        )

    async def by_smtp(self) -> bytes:
        decisions = await self._decide(self._pipeline.config.proxy.before_queue, "into copies")
        ending, refused, held = _Ending("", b""), tuple[str, ...](), []
        # If a later copy fails, the sender repeats the earlier ones. Those had better be the spam.
        for decision in sorted(decisions, key=lambda it: (it.action == "deliver", not it.is_spam)):
            if ending.result != "deferred":
                # A next hop that refuses the copy for some must not cost the others theirs.
                if refused:
                    decision = replace(decision, recipients=decision.recipients + refused)
                ending = (await self._carry_out(decision))[0]
                refused = decision.recipients * (ending.result == "refused")
            if decision.quarantine_id:
                held.append((decision, ending))
            else:
                self._record("proxy", decision, ending)
        if held and not ending.reply.startswith(b"2"):
            await self._pipeline.holding.withdraw(decisions)
            held = [(replace(it, quarantine_id=None), ending) for it, _ in held]
        for decision, own in held:
            self._record("proxy", decision, own)
        await self._transaction.reset()
        return ending.reply

    async def by_lmtp(self) -> bytes:
        """A reply for each RCPT, in their order. The sender has gone, so nothing is rejected."""
        replies: dict[int, bytes] = {}
        for decision in await self._decide(False, "for each"):
            endings = await self._carry_out(decision)
            for number, ending in zip(self._numbers_for(decision), endings, strict=True):
                replies[number] = ending.reply
                own = replace(decision, recipients=(self._accepted[number][0],))
                self._record("lmtp", own, ending)
        await self._transaction.reset()
        return b"\r\n".join(replies[number] for number in range(len(self._accepted)))

    def _decide(self, may_reject: bool, how: Splitting) -> Awaitable[list[Decision]]:
        return self._pipeline.decide_apart(self._submission, self._envelope, may_reject, how)

    def _numbers_for(self, decision: Decision) -> list[int]:
        wanted = set(decision.recipients)
        return [it for it, (to, _) in enumerate(self._accepted) if to in wanted or not wanted]

    async def _carry_out(self, decision: Decision) -> list[_Ending]:
        """For each of its recipients."""
        arguments = [self._accepted[number][1] for number in self._numbers_for(decision)]
        if decision.action != "deliver":
            return [_own_ending(decision)] * len(arguments)
        if decision.recipients:
            await self._transaction.start_over(arguments)
        answers = await self._transaction.data(*decision.spliced(self._submission.raw))
        return list(map(_ending_after, answers))

    def _record(self, frontend: str, decision: Decision, ending: _Ending) -> None:
        details = {"detail": ending.detail} if ending.detail else {}
        details["ms"] = round(1000 * (time.monotonic() - self._started))
        self._pipeline.record(
            Outcome(
                frontend, self._submission, decision, ending.result, details, ending.next_hop_reply
            )
        )


def _own_ending(decision: Decision) -> _Ending:
    if decision.action == "quarantine":
        reply = f"250 2.0.0 Ok: quarantined as {decision.quarantine_id}"
        return _Ending("quarantined", reply.encode())
    if decision.action == "reject":
        return _Ending("rejected", b"550 5.7.1 The message was refused as spam")
    if isinstance(decision.error, QuarantineError):
        return _Ending("deferred", b"452 4.3.1 The message could not be stored; try again later")
    return _Ending("deferred", b"451 4.7.1 The message could not be checked; try again later")


def _ending_after(answer: Reply | NextHopError) -> _Ending:
    if isinstance(answer, NextHopError):
        return _Ending("deferred", NEXT_HOP_FAILED, f"next hop: {answer}")
    result = {2: "delivered", 4: "deferred", 5: "refused"}[answer.code // 100]
    # A refusal may quote the message, which the log must not.
    return _Ending(result, answer.text, answer if answer.is_positive else answer.code, str(answer))
