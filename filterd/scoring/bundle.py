"""A model bundle: a folder of weights and tables, described by `bundle.json`.

Nothing in it is code: the manifest is JSON, tables are NumPy arrays read without pickle, networks
are ONNX graphs, and Keras weights are loaded into networks that filterd builds itself.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from filterd.errors import FilterdError
from filterd.schema import Between, SchemaError, build

FORMAT, _FIRST_FORMAT = 2, 1  # each only added to the last, so one reader serves all
Share = Annotated[float, Between(0, 1)]

MANIFEST = "bundle.json"
SHIPPED = Path(__file__).parent.parent / "models"


@dataclass(frozen=True)
class TextSpec:
    network: str
    length: int  # tokens read
    buckets: int
    meanings: bool  # the format's name for pretrained word vectors: whether it takes them
    stems_in_bag: bool = False
    shortcut_share: Share = 0.5  # of its log-odds; the rest are the convolutions'
    masks_names: bool = False
    passage_contrast: float | None = None  # from which a later passage counts in full; None: never


@dataclass(frozen=True)
class ImageSpec:
    network: str
    side: int
    threshold: float  # the network's log-odds from which a picture with no text is spam


@dataclass(frozen=True)
class FusionWeights:
    bias: float
    text: float  # the scale of the text network's log-odds
    facts: dict[str, float]
    excused: Share = 0.0  # of its wording's log-odds, which is not held against a known sender

    def log_odds(self, text: float, facts: list[str]) -> float:
        wording = self.bias + self.text * text
        return wording + sum(self.of_fact(fact, wording) for fact in facts)

    def of_fact(self, fact: str, wording: float) -> float:
        """Phishing copies real notices, so only who sent it tells them apart."""
        excuse = self.excuse(wording) if fact == "SENDER_VERIFIED" else 0
        return self.facts.get(fact, 0) - excuse

    def excuse(self, wording: float) -> float:
        return self.excused * max(wording, 0)


@dataclass(frozen=True)
class Manifest:
    format: int
    threshold: float
    text: TextSpec
    image: ImageSpec
    fusion: FusionWeights
    sha256: dict[str, str]

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


class Bundle:
    def __init__(self, directory: Path | None = None) -> None:
        self.directory = directory or SHIPPED
        if not (self.directory / MANIFEST).is_file():
            raise FilterdError(f"{self.directory} is not a model bundle: it has no {MANIFEST}")
        try:
            described = json.loads((self.directory / MANIFEST).read_bytes())
            if isinstance(described, dict) and described.get("format", FORMAT) not in range(
                _FIRST_FORMAT, FORMAT + 1
            ):
                raise FilterdError(
                    f"the model in {self.directory} has format {described['format']}, "
                    f"and this filterd reads formats {_FIRST_FORMAT} to {FORMAT}"
                )
            self.manifest = build(Manifest, described)
        except (ValueError, SchemaError) as error:
            raise self.damaged(f"{MANIFEST}: {error}") from error
        text, image = self.manifest.text, self.manifest.image
        if not 0 < self.manifest.threshold < 1 or min(text.length, text.buckets, image.side) < 2:
            raise self.damaged(f"{MANIFEST} has a threshold or size out of range")
        if any(Path(name).name != name for name in self.manifest.sha256):
            raise self.damaged(f"{MANIFEST} names a file outside the bundle")
        self._unread = set(self.manifest.sha256)

    def damaged(self, cause: str) -> FilterdError:
        return FilterdError(f"the model in {self.directory} is damaged: {cause}")

    def read(self, name: str) -> bytes:
        with self._verified(name) as file:
            return file.read()

    @contextmanager
    def _verified(self, name: str) -> Iterator[BinaryIO]:
        """In two passes, which is quicker than holding a large file in memory twice."""
        if name not in self.manifest.sha256:
            raise self.damaged(f"{MANIFEST} does not list {name}")
        self._unread.discard(name)
        try:
            with (self.directory / name).open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != self.manifest.sha256[name]:
                    raise self.damaged(f"{name} does not match its checksum")
                file.seek(0)
                yield file
        except OSError as error:
            raise self.damaged(f"{name}: {error.strerror or error}") from error

    def verify_the_rest(self) -> None:
        """Each file is checked as it is read. This checks those that have not been."""
        for name in sorted(self._unread):
            with self._verified(name):
                pass

    def arrays(self, name: str, *keys: str) -> list[NDArray[Any]]:
        try:
            with self._verified(name) as file, np.load(file, allow_pickle=False) as archive:
                arrays = [archive[key] for key in keys]
        except (ValueError, KeyError, EOFError, BadZipFile) as error:
            raise self.damaged(f"{name}: {error}") from error
        for key, array in zip(keys, arrays, strict=True):
            if array.dtype.kind not in "iu" or array.ndim != 1 + (key == "vectors"):
                raise self.damaged(f"{name}: {key} is not a table of whole numbers")
        return arrays
