"""The model, and the GPU that may run it."""

from collections.abc import Iterator

from filterd.classifier import Classifier
from filterd.config import Config
from filterd.doctor.findings import Finding, Level
from filterd.errors import FilterdError, cause_of
from filterd.gpu import check_gpu
from filterd.runtime.devices import NVIDIA_DRIVER

_PLAIN_NOTE = (
    b"Subject: Minutes of Monday's meeting\n\n"
    b"I have put the minutes in the usual folder. Could you check the second item before we "
    b"meet again next week? I may have got the dates wrong. Thanks!\n"
)


def check_model(config: Config) -> Iterator[Finding]:
    """And then the GPU, which cannot be tried without a model."""
    try:
        classifier = Classifier(config)
        verdict = classifier.assess([_PLAIN_NOTE])[0].verdict
    except (FilterdError, OSError) as error:
        advice = "Point model at a folder made by `filterd train`, or unset it for the shipped one."
        advice = advice if config.model else "Install filterd again."
        yield Finding(Level.FAULT, "model", cause_of(error), advice)
        yield Finding(Level.SKIPPED, "GPU", "not tried without a model")
        return
    name = config.model or "the shipped model"
    text = f"{name} is intact, and mail is spam from {config.required_points:g} points"
    yield Finding(Level.OK, "model", text)
    if verdict.is_spam:
        text = f"it calls a plain note spam, with {verdict.shown_points} points"
        advice = "Raise required_points, and measure the model with `filterd evaluate`."
        yield Finding(Level.WARNING, "model", text, advice)
    yield _gpu(config)


def _gpu(config: Config) -> Finding:
    if config.device == "cpu":
        return Finding(Level.SKIPPED, "GPU", "not used, as device is cpu")
    if (
        config.device == "auto" and not NVIDIA_DRIVER.exists()
    ):  # asking Keras would take many seconds
        return Finding(
            Level.SKIPPED, "GPU", "there is no NVIDIA driver, so the CPU does the scoring"
        )
    try:
        return Finding(Level.OK, "GPU", check_gpu(config))
    except FilterdError as error:
        if config.device == "gpu":
            return Finding(Level.FAULT, "GPU", str(error), "Fix that, or set device to auto.")
        advice = "The CPU does the scoring meanwhile. If that is enough, set device to cpu."
        return Finding(Level.WARNING, "GPU", str(error), advice)
