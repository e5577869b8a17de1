"""Sending held mail on. It goes straight to the next hop, so nothing catches it again."""

from filterd.frontends.smtp.data import with_crlf
from filterd.frontends.smtp.next_hop import NextHop, NextHopError
from filterd.frontends.smtp.transaction import Transaction
from filterd.mail.splice import spliced
from filterd.state.quarantine import Envelope
from filterd.verdict import verdict_headers


async def send_on(next_hop: NextHop, envelope: Envelope, raw: bytes) -> dict[str, str]:
    """Why each recipient that did not get it did not."""
    transaction, refusals = Transaction(next_hop, {}), {}
    try:
        reply = await transaction.mail(f"FROM:{envelope.mail_from}")
        for recipient in envelope.rcpt_to if reply.is_positive else ():
            if not (answer := await transaction.rcpt(f"TO:{recipient}")).is_positive:
                refusals[recipient] = str(answer)
        if transaction.accepted:
            # Marked as ham, or the recipient's rules would file it as junk.
            reply = await transaction.data(
                spliced(with_crlf(raw), verdict_headers(0, ["RELEASED"]))
            )
        if reply.is_positive:
            return refusals
        cause = str(reply)
    except NextHopError as error:
        cause = f"next hop {next_hop.address}: {error}"
    finally:
        transaction.abort()
        next_hop.close()
    return dict.fromkeys(envelope.rcpt_to, cause) | refusals
