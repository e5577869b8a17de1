"""Telling people's names from words, by Faker's lists of names and by how the corpus uses each."""

import importlib
import pkgutil
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from faker.providers import person

from filterd.checks.facts.names import TITLES
from filterd.mail.folding import fold
from filterd.scoring.personal_names import PersonalNames
from filterd.scoring.tokens import Hashes, network_text, tokenize
from filterd.training.corpus import Example

_LEAST_GROUPS = 3
_WORD = re.compile(r"[^\W\d_]+")
_IN_PROSE = re.compile(r"(?<=[^\W\d_] )[^\W\d_]+(?=[,.!?]?\s|['’]t)")
_CAPITALIZED_PAIR = re.compile(r"\b(?=([^\W\d_a-z][^\W\d_A-Z]+) ([^\W\d_a-z][^\W\d_A-Z]+)\b)")
_FIRST_UNSPACED = "\u0e00"  # from here on, scripts have no capitals and tokens are not words
# Names in some country, but in a sender's name far more often what they say.
_NOT_NAMES = frozenset(
    "bank club credit deal express free friend home life mail market money news office online "
    "post prime sale service shop store team trust".split()
)


class Vocabulary(NamedTuple):
    """Folded words."""

    names: set[str]
    ordinary: set[str]  # written in lower case within sentences
    widespread: set[str]  # used by several senders in any way

    @property
    def words(self) -> set[str]:
        """Those that are nobody's name."""
        return self.widespread - self.names


def find_vocabulary(examples: Sequence[Example]) -> Vocabulary:
    listed = {fold(word) for name in _listed_names() for word in re.split(r"[\s.'-]", name)}
    listed = {it for it in listed if it[1:] and max(it) < _FIRST_UNSPACED} - _NOT_NAMES | TITLES
    used, in_prose, paired = (defaultdict[str, set[str]](set) for _ in range(3))
    for example in examples:
        text, group = network_text(example.message), example.group
        used[group].update(_WORD.findall(text))
        if not example.message.body.islower():  # some sources were put in lower case, names and all
            in_prose[group].update(it for it in _IN_PROSE.findall(text) if it.islower())
        for first, second in _CAPITALIZED_PAIR.findall(text):
            if fold(first) in listed or fold(second) in listed:
                paired[group].update((first, second))
    uses, prose_uses, paired_uses = map(_groups_using, (used, in_prose, paired))
    ordinary = {it for it, n in prose_uses.items() if n >= max(_LEAST_GROUPS, uses[it] / 8)}
    # What no list has shows itself by standing beside a name nearly wherever it is used.
    unlisted = {it for it, n in paired_uses.items() if n >= max(2, 0.7 * uses[it])} - ordinary
    widespread = {word for word, count in uses.items() if count >= _LEAST_GROUPS}
    return Vocabulary(listed | unlisted, ordinary, widespread)


def name_tables(
    vocabulary: Vocabulary, brands: Sequence[str], examples: Sequence[Example]
) -> PersonalNames:
    """Symbols, numbers and unspaced scripts count as words where several senders use them."""
    either = _hashes(vocabulary.names & vocabulary.ordinary - set(brands))
    kept = _hashes((vocabulary.ordinary - vocabulary.names) | set(brands))
    names = np.setdiff1d(_hashes(vocabulary.names), np.union1d(either, kept))
    by_group = defaultdict(list)
    for example in examples:
        by_group[example.group].append(network_text(example.message))
    each = [np.unique(tokenize(texts).words) for texts in by_group.values()]
    tokens, groups = np.unique(np.concatenate(each), return_counts=True)
    words = np.setdiff1d(
        np.union1d(tokens[groups >= _LEAST_GROUPS], kept), np.union1d(names, either)
    )
    return PersonalNames(names, words, either)


def _listed_names() -> Iterator[str]:
    for locale in pkgutil.iter_modules(person.__path__):
        provider = importlib.import_module(f"{person.__name__}.{locale.name}").Provider
        for attribute in dir(provider):
            names = getattr(provider, attribute)
            if "_names" in attribute and isinstance(names, Iterable):
                yield from (name for name in names if isinstance(name, str))


def _groups_using(words_by_group: dict[str, set[str]]) -> Counter[str]:
    return Counter(word for words in words_by_group.values() for word in set(map(fold, words)))


def _hashes(words: Iterable[str]) -> Hashes:
    tokens = tokenize(list(words))
    return np.unique(tokens.words[tokens.offsets[:-1][np.diff(tokens.offsets) == 1]])
