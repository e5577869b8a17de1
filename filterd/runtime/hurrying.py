"""Getting a message's assessment by its deadline, with as much of it read as the load allows."""

import asyncio
import time
from dataclasses import replace
from functools import partial

from filterd.assessment import Assessment
from filterd.classifier import Classifier
from filterd.errors import LateError
from filterd.runtime.pool import FOR_OCR, HURRIED, Pool
from filterd.scoring.fusion import NOT_LAID_OUT
from filterd.submission import Submission
from filterd.verdict import Reason

_TIME_TO_HURRY = 0.25  # of the deadline
_PATIENCE_SECONDS = 600  # for mail that nobody awaits, which is never hurried
_ONLY_PLAIN_TEXT = Reason(
    "HURRIED", 0.0, "the filter was overloaded, so only its plain text was read"
)
_WITHOUT_OCR = Reason(
    "HURRIED", 0.0, "the filter was overloaded, so the words in its pictures were not read"
)


async def assess_in_time(
    classifier: Classifier,
    pool: Pool[Classifier],
    started: float,
    is_thorough: bool,
    submission: Submission,
) -> Assessment:
    """First without OCR, so that no other mail waits for that, and a flood costs only that."""
    job = partial(classifier.job, is_thorough=is_thorough)
    first, deadline = job(with_ocr=False), classifier.config.actions.deadline_seconds
    if not submission.is_awaited:
        patience = max(deadline, _PATIENCE_SECONDS)
        assessment = await pool.run(first, submission, patience)
        if assessment.needs_ocr:
            return await pool.run(job(), submission, patience, FOR_OCR)
        return assessment

    reserve = deadline * _TIME_TO_HURRY
    hurry_at = started + deadline - reserve
    try:
        assessment = await pool.run(first, submission, hurry_at - time.monotonic())
    except LateError:
        assessment = await pool.run(first, submission, reserve, HURRIED)
        # A flood is not this message's fault, but a text that cannot be read at all is.
        reasons = [reason for reason in assessment.verdict.reasons if reason != NOT_LAID_OUT]
        verdict = replace(assessment.verdict, reasons=reasons).plus([_ONLY_PLAIN_TEXT])
        return assessment._replace(verdict=verdict)
    if not assessment.needs_ocr:
        return assessment
    try:
        async with asyncio.timeout(hurry_at - time.monotonic()):
            # Ahead of stored mail, and of mail that is about to give up.
            return await pool.run(job(), submission, deadline, FOR_OCR, is_urgent=True)
    except TimeoutError:
        return assessment.plus([_WITHOUT_OCR])
