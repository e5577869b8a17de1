"""Typical ham and spam for the local learner, cut down to the features that many senders share."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from filterd.checks.facts import find_facts
from filterd.checks.known_names import KnownNames
from filterd.identity import Identity
from filterd.learning.features import SIZE, features_of
from filterd.learning.senders import Sender
from filterd.measures import Scores
from filterd.scoring.tokens import Hashes, network_text, tokenize
from filterd.submission import Submission
from filterd.training.corpus import Example
from filterd.training.export import array_file

_ANCHORS = {False: 600, True: 300}
_LEAST_GROUPS = 20  # so that nothing particular to one sender or message is kept


def anchor_file(
    examples: Sequence[Example], weights: Scores, known: KnownNames, rng: np.random.Generator
) -> bytes:
    features = [_features(example, known) for example in examples]
    by_group = defaultdict(list)
    for example, own in zip(examples, features, strict=True):
        by_group[example.group].append(own)
    groups = np.zeros(SIZE, np.int32)
    for members in by_group.values():
        groups[np.concatenate(members)] += 1  # a repeated index counts once
    # Mail with real, recent headers has the traits that users' mail has.
    weights = weights * [8 if example.suite == "today" else 1 for example in examples]
    kept, signs = [], []
    for is_spam, count in _ANCHORS.items():
        chances = weights * [example.is_spam == is_spam for example in examples]
        count = min(count, int(np.count_nonzero(chances)))
        for row in rng.choice(len(examples), count, False, chances / chances.sum()):
            if len(common := features[row][groups[features[row]] >= _LEAST_GROUPS]):
                kept.append(common)
                signs.append(1 if is_spam else -1)
    return array_file(
        features=np.concatenate([np.zeros(0, np.uint32), *kept]),
        ends=np.cumsum([len(own) for own in kept], dtype=np.int64),
        signs=np.array(signs, np.int8),
    )


def _features(example: Example, known: KnownNames) -> Hashes:
    message = example.message
    facts, submission = find_facts(message, (), Identity(), known), Submission(example.head)
    sender = Sender.of(submission, message.sender_address, Identity())
    words = tokenize([network_text(message)]).words
    return features_of(words, message, facts, Identity(), sender, example.head, submission.origin)
