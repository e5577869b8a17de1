"""What differs between Keras's backends. Keras is loaded late, as it then picks its device."""

import os

from filterd.errors import FilterdError


def use_device(device: str) -> str | None:
    """The name of the GPU, which Keras takes if there is one and `device` is not "cpu"."""
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # TensorFlow leaves it off on AMD processors, where it trains pictures nearly twice as fast.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    import keras

    backend = keras.backend.backend()
    names = {"torch": _torch_gpus, "jax": _jax_gpus}.get(backend, _tensorflow_gpus)()
    if device == "gpu" and not names:
        raise FilterdError(
            f"Keras finds no GPU with {backend}: check the driver, and install the gpu extra"
        )
    return f"{names[0]} with {backend}" if names else None


# Each also turns TF32 off, or verdicts near the threshold could differ from the CPU's.


def _torch_gpus() -> list[str]:
    import torch

    torch.backends.cudnn.allow_tf32 = False
    return [torch.cuda.get_device_name()] if torch.cuda.is_available() else []


def _jax_gpus() -> list[str]:
    import jax

    jax.config.update("jax_default_matmul_precision", "highest")
    return [device.device_kind for device in jax.devices() if device.platform == "gpu"]


def _tensorflow_gpus() -> list[str]:
    import tensorflow as tf

    tf.config.experimental.enable_tensor_float_32_execution(False)
    details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    return [found.get("device_name", "GPU") for found in details]
