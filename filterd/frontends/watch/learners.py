"""Each maildir's own local model, which adds to the one that all of them share.

`classify` and `teach` are jobs for the daemon's workers.
"""

from functools import lru_cache
from pathlib import Path

from filterd.classifier import Classifier
from filterd.learning.lessons import Label, lesson
from filterd.learning.model import LocalModel
from filterd.scoring.tokens import Hashes
from filterd.state.lessons import FILE_NAME, LearnedState
from filterd.verdict import Reason, Verdict

_MODELS_IN_MEMORY = 8  # in each worker, at 8 MB each


def learner_directory(state_directory: Path, root: str) -> Path:
    """A state directory like any other, which `filterd learn --state-dir` can teach."""
    return state_directory / "maildirs" / root.lstrip("/")


def classify(directory: Path, classifier: Classifier, raws: list[bytes]) -> list[Verdict]:
    try:
        status = (directory / FILE_NAME).stat()
    except FileNotFoundError:
        return classifier.classify(raws)
    own = _load(directory, (status.st_ino, status.st_mtime_ns, status.st_size))
    return classifier.classify(raws, _Sum(classifier.learned.model(), own))


def teach(directory: Path, label: Label, classifier: Classifier, raws: list[bytes]) -> list[None]:
    shared, lessons = classifier.learned.model(), []
    for evidence in classifier.examine(raws):
        # A lesson's strength follows from how wrong the score was, the shared model included.
        points = shared.points(evidence.features())
        evidence.reasons.append(Reason("LEARNED", points, "what all maildirs were taught"))
        lessons.append(lesson(evidence, label))
    classifier.teach(lessons, LearnedState(directory))
    return [None] * len(raws)


@lru_cache(_MODELS_IN_MEMORY)
def _load(directory: Path, version: tuple[int, ...]) -> LocalModel:
    return LearnedState(directory).model()


class _Sum(LocalModel):
    def __init__(self, *models: LocalModel) -> None:
        super().__init__()
        self._models = models

    @property
    def is_empty(self) -> bool:
        return all(model.is_empty for model in self._models)

    def points(self, features: Hashes) -> float:
        return sum(model.points(features) for model in self._models)
