"""What becomes of a message once all of it has arrived."""

import asyncio
import time

from filterd.decision import Decision, decide
from filterd.errors import FilterdError
from filterd.frontends.smtp.next_hop import NextHopError
from filterd.frontends.smtp.transaction import Transaction
from filterd.mail.splice import spliced
from filterd.runtime.daemon import Daemon

NEXT_HOP_FAILED = b"451 4.4.1 The next server is not available; try again later"


async def deliver(daemon: Daemon, transaction: Transaction, raw: bytes, client: str) -> bytes:
    """The reply to the final dot."""
    started, envelope = time.monotonic(), transaction.envelope
    decision = decide(await daemon.score(raw), daemon.config.actions)
    outcome, reply, detail = await _carry_out(daemon, decision, transaction, raw)
    await transaction.reset()
    daemon.record(
        "proxy",
        decision.verdict,
        outcome,
        client=client,
        sender=envelope.sender,
        recipients=len(envelope.rcpt_to),
        bytes=len(raw),
        ms=round(1000 * (time.monotonic() - started)),
        detail=detail,
    )
    return reply


async def _carry_out(
    daemon: Daemon, decision: Decision, transaction: Transaction, raw: bytes
) -> tuple[str, bytes, object]:
    if decision.action == "defer":
        return "deferred", b"451 4.7.1 The message could not be checked; try again later", ""
    if decision.action == "reject":
        return "rejected", b"550 5.7.1 The message was refused as spam", ""
    if decision.action == "quarantine" and decision.verdict:
        hold = daemon.quarantine.hold
        try:
            held = await asyncio.to_thread(hold, raw, transaction.envelope, decision.verdict)
        except (OSError, FilterdError) as error:
            return "deferred", b"452 4.3.1 The message could not be stored; try again later", error
        return "quarantined", f"250 2.0.0 Ok: held as {held.id}".encode(), held.id
    try:
        reply = await transaction.data(spliced(raw, decision.headers, decision.subject_prefix))
    except NextHopError as error:
        transaction.abort()
        return "deferred", NEXT_HOP_FAILED, f"next hop: {error}"
    outcome = {2: "delivered", 4: "deferred", 5: "refused"}[reply.code // 100]
    # A refusal may quote the message, which the log must not.
    return outcome, reply.text, reply if reply.is_positive else reply.code
