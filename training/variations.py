"""Taking the corpus's giveaways off its messages.

Much in a corpus tells the label without being spam: list tags and footers, quoting, made-up
senders. Those are taken off each message here, and then put on at random.
"""

import re
from dataclasses import replace

import numpy as np

from filterd.mail.message import Message
from filterd.scoring.tokens import whole_text
from filterd.training.corpus import WRITTEN, Example

_SUBJECT_MARKS = re.compile(
    r"(?:\s*(?:(?:re|fwd?|aw)\s?:|\[(?!(?-i:PATCH|RFC))[^\]]{1,30}\]))+", re.I
)
_LIST_NAME = re.compile(r"'? via [\w .-]+$")
_LIST_FOOTER = re.compile(
    r"^(?:[-_]{2,} ?\n)?(?:_{30,}\s+\S.{0,60} (?:mailing list|list$)"
    r"|You received this message because you are subscribed to the Google"
    r"|This sf\.net email is sponsored|Irish Linux Users' Group|-+ Yahoo! Groups Sponsor"
    r"|To UNSUBSCRIBE, email to|-+ next part -+|http://xent\.com/mailman)",
    re.MULTILINE | re.IGNORECASE,
)
_QUOTATION = re.compile(r"^(?:>.*|.*(?:wrote|écrit|escribió|schrieb) ?:)$\n?", re.MULTILINE)
_SPACED_URL = re.compile(r"(?:https? : / / |www \. )[\w-]+(?: [./?=&_-] [\w-]+)*")


class Variations:
    """Fresh wordings of examples, with the giveaways dealt out to ham and spam alike."""

    def __init__(self, examples: list[Example]) -> None:
        self._marks = ["Re:", "Fwd:"]
        self._vias = [""]
        self._footers = [""]
        self._small_print = (WRITTEN / "footers.txt").read_text(encoding="utf-8").splitlines()
        self._examples = examples
        self._bare = [self._strip(example) for example in examples]

    def _strip(self, example: Example) -> Message:
        message = example.message
        name = message.sender_name
        subject, body = message.subject, _SPACED_URL.sub("http://link", message.body[:12_000])
        if message.sender_address == "sender@example.com":  # the corpus's stand-in
            name, subject = "", "" if subject == "News" else subject
        if via := _LIST_NAME.search(name):
            self._vias.append(via[0])
            name = name[: via.start()]
        if marks := _SUBJECT_MARKS.match(subject):
            self._marks.append(marks[0])
            subject = subject[marks.end() :]
        if footer := _LIST_FOOTER.search(body):
            self._footers.append(body[footer.start() :][:600])
            body = body[: footer.start()]
        return Message({}, subject, name, body=body)

    def __call__(self, row: int, rng: np.random.Generator) -> str:
        message = replace(self._bare[row])
        name, subject, mark, listed, unquote, brief, disclaim = rng.random(7)

        def any_of(choices: list[str]) -> str:
            return choices[rng.integers(len(choices))]

        if name < 0.3:
            message.sender_name = ""
        if subject < 0.1 and len(message.body) > 100:
            message.subject = ""
        if mark < 0.3:
            message.subject = f"{any_of(self._marks)} {message.subject}"
        if unquote < 0.6:
            message.body = _QUOTATION.sub("", message.body)
        if brief < 0.04 and not self._examples[row].is_spam:
            # People send a line or nothing at all, and the corpus has only spam that short.
            message.body = " ".join(message.body[:200].split()[: rng.integers(0, 12)])
            message.subject = " ".join(message.subject.split()[: rng.integers(0, 6)])
        # Small print reads much like phishing, and may be the one passage of a letter that is read.
        if disclaim < 0.04 and not self._examples[row].is_spam:
            message.body = any_of(self._small_print)
        elif disclaim > 0.92:
            message.body += "\n" + any_of(self._small_print)
        if listed < 0.2:
            message.body += "\n" + any_of(self._footers)
        if listed < 0.06:
            message.sender_name += any_of(self._vias)
        return " ".join(whole_text(message))
