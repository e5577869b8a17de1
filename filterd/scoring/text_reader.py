"""What a text network is shown of each text: its opening, and perhaps one later passage."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterd.scoring.bundle import Bundle
from filterd.scoring.passages import PassageFinder
from filterd.scoring.personal_names import PersonalNames
from filterd.scoring.text_inputs import TextEncoder, text_encoder
from filterd.scoring.tokens import Tokens


class Excerpts(NamedTuple):
    tokens: Tokens  # all the openings in their order, then the passages
    owners: NDArray[np.intp]  # the text that each is from
    places: NDArray[np.intp]  # where each token was among those of the texts

    def places_of(self, excerpt: int) -> NDArray[np.intp]:
        return self.places[self.tokens.offsets[excerpt] : self.tokens.offsets[excerpt + 1]]


@dataclass(frozen=True)
class TextReader:
    encoder: TextEncoder
    names: PersonalNames | None = None
    passages: PassageFinder | None = None
    passage_contrast: float | None = None

    def excerpts(self, tokens: Tokens) -> Excerpts:
        places = np.arange(len(tokens.words))
        if self.names:
            tokens, places = self.names.masked(tokens)
        spans, length = list(pairwise(tokens.offsets.tolist())), self.encoder.length
        read = [np.arange(start, min(end, start + length)) for start, end in spans]
        owners = list(range(len(spans)))
        if self.passages:
            buckets = self.encoder.buckets_of(tokens.words)
            for owner, (start, end) in enumerate(spans):
                passage = self.passages.places(tokens.words[start:end], buckets[start:end], length)
                if passage is not None:
                    read.append(start + passage[:length])
                    owners.append(owner)
        everything = np.concatenate([places[:0], *read])
        return Excerpts(tokens.taken(read), np.array(owners, np.intp), places[everything])


def text_reader(bundle: Bundle) -> TextReader:
    spec, names, passages = bundle.manifest.text, None, None
    if spec.masks_names:
        names = PersonalNames(*bundle.arrays("names.npz", "names", "words", "either"))
    if spec.passage_contrast is not None:
        passages = PassageFinder(*bundle.arrays("passages.npz", "weights"))
        if passages.weights.shape != (spec.buckets,):
            raise bundle.damaged("passages.npz does not fit the text network")
    return TextReader(text_encoder(bundle), names, passages, spec.passage_contrast)
