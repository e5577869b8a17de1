"""Who sent a message: SPF, DKIM, DMARC, ARC and the reverse name, all looked up at once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Protocol, TypeVar

from filterd.checks import arc, dkim, dmarc, hosts, spf
from filterd.checks.authors import authors_in
from filterd.checks.results import ArcResult, DmarcResult, Result, Verification, Word
from filterd.checks.signatures import Keys, Signature, fetch_keys
from filterd.checks.signed_message import SignedMessage
from filterd.dns.client import client_at
from filterd.dns.lookups import Lookups
from filterd.errors import FilterdError, LateError, cause_of
from filterd.mail import limits
from filterd.mail.headers import header_end, message_start
from filterd.submission import Submission

log = logging.getLogger(__name__)

UNCHECKED = "no worker could check it"

T = TypeVar("T")
_Signed = tuple[tuple[Result, ...], ArcResult]


class Compute(Protocol):
    """Runs a picklable function on the message's bytes in a worker. May raise FilterdError."""

    def __call__(self, function: Callable[[bytes], T], /) -> Awaitable[T]: ...


async def verify(submission: Submission, lookups: Lookups, compute: Compute) -> Verification:
    """Never raises. It takes at most the look-ups' deadline and then one call of `compute`."""
    try:
        return await _verify(submission, lookups, compute)
    except Exception as error:  # no fault here may cost the message its verdict
        log.error("verifying a sender failed: %s", cause_of(error))
        return Verification(dmarc=DmarcResult("dmarc", "temperror", reason="an internal error"))


async def _verify(submission: Submission, lookups: Lookups, compute: Compute) -> Verification:
    origin, head = submission.origin, _whole_head(submission.raw)
    client = client_at(origin.client) if origin.client else None
    identity = spf.identity_of(origin.sender, origin.helo) if client else None
    authors = authors_in(head)
    signatures = dkim.signatures_in(head or b"", authors.first)
    chain = arc.chain_in(head or b"")

    # DMARC asks now for all that it may need, so a stalling domain cannot use up its time.
    claimed = [identity.domain if identity else None, *(it.domain for it in signatures)]
    dmarc.prefetch(authors, claimed, lookups)
    spf_result, iprev, (dkim_results, arc_result) = await asyncio.gather(
        spf.check(client, identity, lookups),
        hosts.iprev(client, lookups),
        _check_signatures(signatures, chain, lookups, compute),
    )
    if submission.hides_client:  # which must not keep DMARC from failing
        spf_result = Result("spf", "permerror", reason="the sender has hidden its address")
    dmarc_result = await dmarc.check(authors, spf_result, dkim_results, lookups)
    exists, has_null_mx = await hosts.mail_domain(authors.first, lookups)
    return Verification(
        spf_result, dkim_results, dmarc_result, arc_result, iprev, exists, has_null_mx
    )


def _whole_head(raw: bytes) -> bytes | None:
    """None if it is too long to look through on the event loop."""
    start = message_start(raw[: limits.FIELD_BYTES])
    end = header_end(raw, start, min(len(raw), limits.HEAD_BYTES))[0]
    return raw[start:end] if end < limits.HEAD_BYTES else None


async def _check_signatures(
    signatures: Sequence[Signature], chain: arc.Chain, lookups: Lookups, compute: Compute
) -> _Signed:
    keys = await fetch_keys([*signatures, *chain.signatures], lookups)
    if not any(answer.records for answer in keys.values()):
        return _results(signatures, chain, keys, b"")  # without a key, no byte of it is read
    try:
        return await compute(partial(_results, signatures, chain, keys))
    except FilterdError as error:
        # A forger can make a message costly, which must not soften DMARC's failure into a
        # temporary one. Only a wait for a worker is not the message's doing.
        word: Word = "temperror" if isinstance(error, LateError) else "permerror"
        unchecked = tuple(dkim.result_of(it, word, UNCHECKED) for it in signatures)
        return unchecked, arc.without_pass(chain, word, UNCHECKED)


def _results(signatures: Sequence[Signature], chain: arc.Chain, keys: Keys, raw: bytes) -> _Signed:
    message = SignedMessage(raw, keys)
    return tuple(dkim.check(it, message) for it in signatures), arc.check(chain, message)
