"""Explaining a message that is pasted or uploaded, and learning from it."""

import asyncio
import base64
import binascii
import tempfile
from dataclasses import replace
from pathlib import Path

from starlette.datastructures import UploadFile
from starlette.responses import Response

from filterd.errors import FilterdError
from filterd.explanation import explain, one_message
from filterd.learning.lessons import Label
from filterd.submission import Submission
from filterd.web.console.pages.lists import owner_named
from filterd.web.console.visit import Notice, RefusedError, Visit

_MESSAGE_MIB = 35
FORM_BYTES = _MESSAGE_MIB * 3 << 19  # it comes back in base64 to be learned


async def show(visit: Visit) -> Response:
    return visit.page("explain", explanation=None)


async def explain_upload(visit: Visit) -> Response:
    upload, pasted = visit.form.get("file"), visit.form.get("message")
    given = await upload.read() if isinstance(upload, UploadFile) else b""
    given = given or (pasted.lstrip().encode(errors="replace") if isinstance(pasted, str) else b"")
    try:
        raw, user = await asyncio.to_thread(_message_in, given), owner_named(visit)
        is_online = bool(visit.get("online")) and visit.config.dns.enabled is not False
        submission = Submission(raw, relays=visit.config.trusted_relays)
        explanation = await explain(visit.pipeline, submission, user or None, is_online)
    except (FilterdError, ValueError) as error:
        return visit.page("explain", 400, explanation=None, notices=[("failed", f"{error}.")])
    return visit.page(
        "explain", explanation=explanation, raw=base64.b64encode(raw).decode(), user=user
    )


async def learn(visit: Visit) -> Response:
    try:
        raw = base64.b64decode(str(visit.form.get("raw", "")), validate=True)
    except (binascii.Error, ValueError):
        raw = b""
    if not raw:
        raise RefusedError(400, "The form holds no message.")
    submission = Submission(raw, relays=visit.config.trusted_relays)
    return visit.redirect(visit.url("/explain"), await learn_message(visit, submission))


async def learn_message(visit: Visit, submission: Submission, **details: object) -> Notice:
    """As the form's `label` and `owner` say."""
    if visit.get("label") not in ("ham", "spam"):
        raise RefusedError(400, "The form does not say what to learn.")
    label: Label = "ham" if visit.get("label") == "ham" else "spam"
    try:
        user = owner_named(visit)
        await visit.pipeline.learning.learn([replace(submission, user=user or None)], label)
    except (FilterdError, ValueError) as error:
        return "failed", f"It was not learned: {error}."
    visit.note("learn", label=label, owner=user or None, **details)
    return "done", f"It is learned as {label} for {user or 'everyone'}."


def _message_in(given: bytes) -> bytes:
    """By way of a file, so that all that `explain` opens can be uploaded."""
    if not given:
        raise FilterdError("Paste a message with its headers, or choose a file")
    with tempfile.TemporaryDirectory(prefix="filterd-") as folder:
        (path := Path(folder, "upload")).write_bytes(given)
        try:
            raw = one_message(str(path), None, "give only one").raw
        except FilterdError as error:
            raise FilterdError(str(error).replace(str(path), "What you gave")) from None
    if len(raw) > _MESSAGE_MIB << 20:
        raise FilterdError(f"The message is over {_MESSAGE_MIB} MiB: use filterd explain")
    return raw
