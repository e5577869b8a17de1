"""Getting a message's assessment by its deadline, with as much of it read as the load allows."""

import asyncio
import time
from dataclasses import replace
from functools import partial

from filterd.assessment import Assessment
from filterd.classifier import Classifier
from filterd.errors import LateError, WorkerError
from filterd.runtime.pool import FOR_OCR, HURRIED, Pool
from filterd.scoring.fusion import NOT_LAID_OUT
from filterd.submission import Submission
from filterd.verdict import Reason

_TIME_TO_HURRY = 0.25  # of the deadline
_PATIENCE_SECONDS = 600  # for mail that nobody awaits, which is never hurried


def hurried(assessment: Assessment, how: str) -> Assessment:
    if "HURRIED" in assessment.verdict.tests:
        return assessment
    return assessment.plus([Reason("HURRIED", 0.0, f"the filter was overloaded, so {how}")])


async def assess_in_time(
    classifier: Classifier,
    pool: Pool[Classifier],
    started: float,
    is_thorough: bool,
    submission: Submission,
) -> Assessment:
    """First without OCR, so that no other mail waits for that, and a flood costs only that."""
    job = partial(classifier.job, is_thorough=is_thorough)
    deadline = classifier.config.actions.deadline_seconds
    reserve = deadline * _TIME_TO_HURRY
    seconds = deadline - reserve if submission.is_awaited else max(deadline, _PATIENCE_SECONDS)
    assessment = None
    try:
        async with asyncio.timeout(started + seconds - time.monotonic()):
            assessment = await pool.run(job(with_ocr=False), submission, seconds)
            if not assessment.needs_ocr:
                return assessment
            # Awaited mail goes ahead of stored mail, and of mail that is about to give up.
            return await pool.run(job(), submission, seconds, FOR_OCR, submission.is_awaited)
    except (TimeoutError, LateError):
        if not submission.is_awaited:
            raise LateError(f"no result within {seconds:g} s") from None
    except WorkerError:
        if not assessment:
            raise
        return assessment._replace(verdict=replace(assessment.verdict, is_complete=False))
    if assessment:
        return hurried(assessment, "the words in its pictures were not read")
    assessment = await pool.run(job(with_ocr=False), submission, reserve, HURRIED)
    # A flood is not this message's fault, but a text that cannot be read at all is.
    reasons = [reason for reason in assessment.verdict.reasons if reason != NOT_LAID_OUT]
    assessment = assessment._replace(verdict=replace(assessment.verdict, reasons=reasons))
    return hurried(assessment, "only its plain text was read")
