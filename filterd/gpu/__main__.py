"""`python -m filterd.gpu MAIL...`: check a GPU against the CPU, and time both."""

import sys
import time
from functools import partial

from filterd.classifier import Classifier
from filterd.errors import FilterdError
from filterd.frontends.scan.scanning import classify_all
from filterd.gpu.check import per_second, require_agreement, trials
from filterd.gpu.client import Gpu
from filterd.mailboxes.sources import Sources
from filterd.scoring.bundle import Bundle


def compare(paths: list[str], needs_gpu: bool = True) -> None:
    bundle, sources = Bundle(), Sources(paths)
    gpu = Gpu(bundle.directory, needs_gpu)
    print(f"device: {gpu.device}")
    labels = []
    for name, classifier in (("CPU", Classifier()), ("GPU", Classifier(gpu=gpu))):
        started = time.perf_counter()
        labels.append([verdict.label for _, verdict in classify_all(classifier, sources)])
        print(f"scan with the {name}: {len(labels[-1]) / (time.perf_counter() - started):.0f}/s")
    if labels[0] != labels[1]:
        raise FilterdError("the GPU's verdicts differ from the CPU's")
    print(f"the same verdict for all {len(labels[0])} messages")

    from filterd.gpu.engine import KerasEngine

    engine = KerasEngine(bundle)
    for trial in trials(bundle, 2048, 256):
        require_agreement(trial, gpu.run(trial.network, trial.inputs))
        fast = per_second(trial.size, partial(engine, trial.network, trial.inputs))
        slow = per_second(trial.size, trial.on_cpu)
        print(f"{trial.network}: {fast:.0f}/s, {fast / slow:.1f} times a CPU core's {slow:.0f}/s")


if __name__ == "__main__":
    try:
        compare(sys.argv[1:] or sys.exit(__doc__))
    except FilterdError as error:
        sys.exit(f"filterd: {error}")
