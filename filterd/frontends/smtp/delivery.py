"""Carrying out the decision on a message once all of it has arrived."""

import re
import time
from dataclasses import replace

from filterd.addresses import ip_address_in
from filterd.decision import Decision
from filterd.errors import QuarantineError
from filterd.frontends.smtp.next_hop import NextHopError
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


async def deliver(pipeline: Pipeline, transaction: Transaction, raw: bytes) -> bytes:
    """The reply to the final dot."""
    started, config = time.monotonic(), pipeline.config
    envelope = transaction.envelope
    submission = Submission(
        raw,
        origin_of(transaction.forwarded, envelope),
        relays=config.trusted_relays,
        is_in_transit=True,
    )
    may_reject = config.proxy.before_queue
    decisions = await pipeline.decide_apart(submission, envelope, may_reject, "into copies")
    accepted = list(zip(envelope.addressees, transaction.accepted, strict=True))
    result, reply, refused = "", b"", tuple[str, ...]()
    # If a later copy fails, the sender repeats the earlier ones. Those had better be the spam.
    for decision in sorted(decisions, key=lambda it: (it.action == "deliver", not it.is_spam)):
        details: dict[str, object] = {}
        if result != "deferred":
            # A next hop that refuses the copy for some must not cost the others theirs.
            decision = replace(decision, recipients=decision.recipients + refused)
            if (wanted := set(decision.recipients)) and decision.action == "deliver":
                await transaction.start_over([text for to, text in accepted if to in wanted])
            result, reply, details = await _carry_out(decision, transaction, raw)
            refused = decision.recipients * (result == "refused")
        details["ms"] = round(1000 * (time.monotonic() - started))
        is_relayed = "detail" in details and reply != NEXT_HOP_FAILED
        answer = " ".join(reply.decode(errors="replace").split()) if is_relayed else None
        pipeline.record(Outcome("proxy", submission, decision, result, details, answer))
    await transaction.reset()
    return reply


async def _carry_out(
    decision: Decision, transaction: Transaction, raw: bytes
) -> tuple[str, bytes, dict[str, object]]:
    match decision.action:
        case "defer" if isinstance(decision.error, QuarantineError):
            return "deferred", b"452 4.3.1 The message could not be stored; try again later", {}
        case "defer":
            return "deferred", b"451 4.7.1 The message could not be checked; try again later", {}
        case "reject":
            return "rejected", b"550 5.7.1 The message was refused as spam", {}
        case "quarantine":
            return (
                "quarantined",
                f"250 2.0.0 Ok: quarantined as {decision.quarantine_id}".encode(),
                {},
            )
    try:
        reply = await transaction.data(*decision.spliced(raw))
    except NextHopError as error:
        transaction.abort()
        return "deferred", NEXT_HOP_FAILED, {"detail": f"next hop: {error}"}
    result = {2: "delivered", 4: "deferred", 5: "refused"}[reply.code // 100]
    # A refusal may quote the message, which the log must not.
    return result, reply.text, {"detail": reply if reply.is_positive else reply.code}
