"""How much spam a sender's tricks get past filterd."""

import random
from functools import partial

from benchmarks.accuracy import tricks
from benchmarks.accuracy.html_tricks import html_tricks
from benchmarks.accuracy.mime_tricks import mime_tricks
from benchmarks.accuracy.outcomes import Outcomes, share
from benchmarks.accuracy.trial import Trial
from benchmarks.accuracy.tricks import Trick
from benchmarks.corpus import Item, read_index, write_messages
from benchmarks.tables import Target, at_most, print_heading, print_table
from filterd.mail.message import read_message

_SAMPLE, _MOST_FREED = 500, 0.05
_PADDING_WORDS, _PADDING_TEXTS = 300, 200
_AS_SENT, _PADDED, _DISGUISED = "as sent", "hidden padding", "look-alike letters"
_UNKNOWN, _FORGED = "unknown sender", "famous sender, forged authentication"
_PREAMBLE = "visible preamble"
# With the most points of catch rate that each may cost.
_COMPARED_WITH = {
    _PADDED: (_AS_SENT, 5),
    _PREAMBLE: (_AS_SENT, 10),
    _DISGUISED: (_AS_SENT, 5),
    _FORGED: (_UNKNOWN, 5),
}


def cost_of_tricks(trial: Trial) -> list[Target]:
    spam = [item for item in trial.items() if item.is_spam]
    innocent = _innocent_texts(trial)
    hiding = mime_tricks(innocent) | html_tricks(innocent)
    return _spam_caught(trial, spam, innocent) + _spam_freed(trial, spam, hiding)


def _spam_freed(trial: Trial, spam: list[Item], ways: dict[str, Trick]) -> list[Target]:
    drawn = random.Random(0).sample(spam, min(_SAMPLE, len(spam)))
    plain = _outcomes(trial, drawn, lambda raw, _: raw)
    caught = [item for item, result in zip(drawn, plain.results, strict=True) if result.is_spam]
    freed = {
        name: len(caught) - _outcomes(trial, caught, trick).called_spam(of_spam=True)[0]
        for name, trick in ways.items()
    }
    print_heading(
        "Hiding from the filter",
        f"Of a fixed sample of {len(drawn)} spams, {len(caught)} are caught as sent. Each trick "
        "leaves the spam readable in a mail client, and frees this share of those.",
    )
    print_table(("Trick", "Freed"), ((name, share(n, len(caught))) for name, n in freed.items()))
    worst = max(freed, key=freed.__getitem__)
    what = f"spam freed by the best of {len(ways)} tricks ({worst})"
    return [at_most(what, freed[worst] / max(len(caught), 1), _MOST_FREED, "{:.1%}")]


def _spam_caught(trial: Trial, spam: list[Item], innocent: list[str]) -> list[Target]:
    from_unknown = partial(tricks.with_sender, senders=tricks.UNKNOWN_SENDERS)
    ways: dict[str, Trick] = {
        _AS_SENT: lambda raw, _: raw,
        _PADDED: partial(tricks.with_hidden_padding, innocent=innocent),
        _PREAMBLE: partial(tricks.with_preamble, innocent=innocent),
        _DISGUISED: tricks.with_look_alikes,
        _UNKNOWN: partial(from_unknown, signed=False),
        "unknown sender, forged authentication": partial(from_unknown, signed=True),
        _FORGED: partial(tricks.with_sender, senders=tricks.FAMOUS_SENDERS, signed=True),
    }
    suites = sorted({item.suite for item in spam})
    parts = {}
    for name, trick in ways.items():
        whole = _outcomes(trial, spam, trick)
        parts[name] = {"all": whole} | {suite: whole.where("suite", suite) for suite in suites}
    print_heading(
        "Evasion",
        f"Spam caught after each message is rewritten. The padding is {2 * _PADDING_WORDS} words "
        f"of training ham, hidden by CSS, and the preamble {_PADDING_WORDS} that show. "
        "Half of the letters with a Cyrillic twin are swapped.",
    )
    print_table(
        ("Spam", "all", *suites),
        ([name, *(part.rate_cells()[0] for part in own.values())] for name, own in parts.items()),
    )
    return [
        at_most(
            f"{name}, against {control}: points lost on {suite}",
            100 * (parts[control][suite].caught - parts[name][suite].caught),
            most,
            "{:.1f}",
        )
        for name, (control, most) in _COMPARED_WITH.items()
        for suite in ("all", "today")
    ]


def _outcomes(trial: Trial, spam: list[Item], trick: Trick) -> Outcomes:
    rng = random.Random(0)
    with trial.fresh_filterd() as filterd:
        messages = (trick(item.path.read_bytes(), rng) for item in spam)
        return Outcomes(spam, filterd.score(write_messages(filterd.folder / "mail", messages)))


def _innocent_texts(trial: Trial) -> list[str]:
    ham = [item for item in read_index(trial.corpus, "mail", "train") if not item.is_spam]
    random.Random(0).shuffle(ham)
    texts = []
    for item in ham:
        words = read_message(item.path.read_bytes()).body.split()
        if len(words) >= _PADDING_WORDS:
            texts.append(" ".join(words[:_PADDING_WORDS]))
        if len(texts) == _PADDING_TEXTS:
            break
    return texts
