"""One message from a delivery agent, which is given back tagged."""

import asyncio
import gc
import logging
from dataclasses import replace
from pathlib import Path

from filterd.config import Config
from filterd.decision import Decision, unscanned
from filterd.errors import FilterdError, WorkerError, cause_of
from filterd.mailboxes.maildir_layout import locate
from filterd.mailboxes.mbox import starts_mbox
from filterd.submission import Envelope, Submission

log = logging.getLogger(__name__)


def decide_on(raw: bytes, config: Config, maildir: Path | None, user: str | None) -> Decision:
    """With a `maildir` to release it to, it may be quarantined.

    It is never rejected: it has been accepted, and the bounce would go to a forged sender.
    """
    location = locate(str(maildir)) if maildir else None
    if maildir and not location:
        raise FilterdError(f"{maildir} is not a maildir")
    message = raw.partition(b"\n")[2] if starts_mbox(raw) else raw
    submission = Submission(
        message,
        user=user,
        maildir=location.root if location else None,
        relays=config.trusted_relays,
    )
    envelope = Envelope(maildir=str(maildir.resolve())) if maildir else None
    try:
        # Imported here, so that a broken runtime is one more way for scoring to fail.
        from filterd.classifier import Classifier
        from filterd.pipeline import Pipeline

        gc.freeze()  # or collecting the modules at exit takes a tenth of the time
        pipeline = Pipeline(Classifier(replace(config, workers=1)))
    except Exception as error:
        log.warning("scoring failed: %s", cause_of(error))
        return unscanned(WorkerError(cause_of(error)), config)
    if envelope:
        pipeline.holding.prepare()

    async def decide() -> Decision:
        decision = await pipeline.decide(submission, envelope)
        await pipeline.learning.finish()
        return decision

    try:
        return asyncio.run(decide())
    finally:
        pipeline.pool.close()
