"""Choosing between the CPU and a GPU."""

import logging
from collections.abc import Callable
from pathlib import Path

from filterd.classifier import Classifier
from filterd.config import Config
from filterd.errors import FilterdError
from filterd.scoring.bundle import SHIPPED

log = logging.getLogger(__name__)

NVIDIA_DRIVER = Path("/dev/nvidiactl")

# Starting TensorFlow and compiling take some 20 s, and a GPU saves a third of a scan at best.
_BYTES_FOR_EACH_WORKER = 2 << 30


def load_classifier(config: Config, job_bytes: Callable[[], int | None] = lambda: 0) -> Classifier:
    """A daemon gives no `job_bytes`: its small batches are done sooner on the CPU."""
    has_card = config.device == "auto" and NVIDIA_DRIVER.exists()
    pays = has_card and (job_bytes() or 0) > _BYTES_FOR_EACH_WORKER * config.worker_count
    if not pays and config.device != "gpu":
        return Classifier(config)
    from filterd.gpu.client import Gpu

    try:
        gpu = Gpu(config.model or SHIPPED)
    except FilterdError as error:
        if config.device == "gpu":
            raise
        log.info("%s; going on with the CPU", error)
        return Classifier(config)
    log.info("the networks run on %s", gpu.device)
    return Classifier(config, gpu=gpu)
