"""A spam filter that reads the text and the pictures."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filterd.classifier import Classifier
    from filterd.config import Config, load_config
    from filterd.errors import FilterdError
    from filterd.verdict import Reason, Verdict

__all__ = ["Classifier", "Config", "FilterdError", "Reason", "Verdict", "load_config"]

_MODULES = ("errors", "verdict", "config", "classifier")


def __getattr__(name: str) -> object:
    """On first use, so that the command line can set NumPy up before it is loaded."""
    for module_name in _MODULES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"filterd.{module_name}"), name, None):
            return found
    raise AttributeError(f"module 'filterd' has no attribute {name!r}")
