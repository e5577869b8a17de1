"""Training curves, and the ROC curve with the spread of scores, as PNG."""

import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray


def training_curves(history: dict[str, list[float]]) -> bytes:
    figure = Figure((10, 4), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2), ("accuracy", "loss"), strict=True):
        for key, label in ((measure, "training (augmented)"), (f"val_{measure}", "validation")):
            axes.plot(range(1, len(history[key]) + 1), history[key], marker=".", label=label)
        axes.axvline(int(np.argmin(history["val_loss"])) + 1, color="grey", ls=":", label="best")
        axes.set(xlabel="epoch", title=measure.capitalize())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return _png(figure)


def roc_and_scores(ham: NDArray[np.float64], spam: NDArray[np.float64], required: float) -> bytes:
    """From the points of each message."""
    figure = Figure((11, 4.5), layout="constrained")
    roc, spread = figure.subplots(1, 2)
    cuts = np.sort(ham)[::-1]
    caught = 1 - np.searchsorted(np.sort(spam), cuts, side="right") / len(spam)
    least = 0.5 / len(ham)  # stands for zero on the logarithmic axis
    roc.step(np.maximum(np.arange(len(ham)) / len(ham), least), caught, where="post")
    flagged = max(float(np.mean(ham >= required)), least)
    roc.plot(flagged, np.mean(spam >= required), "o", label="at the threshold")
    roc.set(xscale="log", xlabel="share of ham flagged", ylabel="share of spam caught", title="ROC")
    roc.grid(alpha=0.3)
    for points, label in ((ham, "ham"), (spam, "spam")):
        spread.hist(points.clip(-15, 25), np.arange(-15, 25.5, 0.5), alpha=0.6, label=label)
    spread.axvline(required, color="black", ls=":", label="threshold")
    spread.set(xlabel="points", ylabel="messages", yscale="log", title="Points")
    roc.legend(loc="lower right")
    spread.legend()
    return _png(figure)


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100)
    return content.getvalue()
