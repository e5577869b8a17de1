"""The same texts in the body, and in an attachment behind a short note."""

import random
from collections.abc import Iterable
from email.message import EmailMessage
from typing import NamedTuple

from benchmarks.accuracy.outcomes import PERCENT
from benchmarks.accuracy.trial import Trial
from benchmarks.corpus import Item, write_messages
from benchmarks.documents import BUILDERS
from benchmarks.letters import letter
from benchmarks.tables import Target, at_most, print_heading, print_table
from filterd.mail.message import read_message

_SPAM, _HAM = 1000, 5000
_CHARACTERS, _LEAST_WORDS = 4000, 20
_PDF = "document.pdf"
_NOTES = (
    ("As promised", "Hi Sam,\n\nHere is the document we talked about.\n\nBest wishes,\nAlex\n"),
    ("For the meeting", "Sam,\n\nCould you look at this before Thursday?\n\nThanks,\nAlex\n"),
    ("Document", "See attached.\n"),
)


class _Sample(NamedTuple):
    number: int
    text: str

    def in_body(self) -> EmailMessage:
        return letter(self.number, self._note[0], self.text)

    def attached(self, name: str) -> EmailMessage:
        message, content = letter(self.number, *self._note), BUILDERS[name](self.text)
        message.add_attachment(content, "application", "octet-stream", filename=name)
        return message

    @property
    def _note(self) -> tuple[str, str]:
        return _NOTES[self.number // len(_NOTES) % len(_NOTES)]


def in_attachments(trial: Trial) -> list[Target]:
    items = trial.items()
    spam = _samples([item for item in items if item.is_spam], _SPAM)
    ham = _samples([item for item in items if not item.is_spam], _HAM)
    caught_in_body = _flagged(trial, (it.in_body() for it in spam))
    caught = {name: _flagged(trial, (it.attached(name) for it in spam)) for name in BUILDERS}
    flagged_in_body = _flagged(trial, (it.in_body() for it in ham))
    flagged_as_pdf = _flagged(trial, (it.attached(_PDF) for it in ham))
    print_heading(
        "Attachments",
        f"The texts of {len(spam)} spam and {len(ham)} good messages that fit Windows-1252, from "
        "the same private senders and under the same subjects. Each is the body, or is attached "
        "as application/octet-stream behind a short note.",
    )
    rates = {"the body": caught_in_body} | caught
    flagged = {"the body": PERCENT.format(flagged_in_body), _PDF: PERCENT.format(flagged_as_pdf)}
    print_table(
        ("Text in", "Spam caught", "Good mail flagged"),
        ((name, PERCENT.format(rate), flagged.get(name, "")) for name, rate in rates.items()),
    )
    return [
        *(
            at_most(f"spam in {name}: points lost", 100 * (caught_in_body - rate), 10, "{:.1f}")
            for name, rate in caught.items()
        ),
        at_most("good mail as PDF: flagged", flagged_as_pdf, flagged_in_body, PERCENT),
    ]


def _samples(items: list[Item], most: int) -> list[_Sample]:
    random.Random(0).shuffle(items)
    samples: list[_Sample] = []
    for item in items:
        lines = read_message(item.path.read_bytes()).body[:_CHARACTERS].splitlines()
        text = "\n".join("".join(filter(str.isprintable, " ".join(it.split()))) for it in lines)
        fits = text.encode("cp1252", "ignore").decode("cp1252") == text
        if fits and len(text.split()) >= _LEAST_WORDS:
            samples.append(_Sample(len(samples), text))
        if len(samples) == most:
            break
    return samples


def _flagged(trial: Trial, messages: Iterable[EmailMessage]) -> float:
    with trial.fresh_filterd() as filterd:
        rows = filterd.rows(write_messages(filterd.folder / "mail", map(bytes, messages)))
    return sum(row["verdict"] == "spam" for row in rows) / len(rows)
