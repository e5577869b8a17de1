import os

import pytest
from click.testing import CliRunner

from filterd.cli.main import filterd
from filterd.training.backend import use_device

# Stricter, and twice as fast: the export then keeps no copy of the graph to fall back on.
os.environ["TF2ONNX_CATCH_ERRORS"] = "FALSE"
use_device("cpu")  # as the command does, before Keras loads


@pytest.fixture
def train(monkeypatch):
    """`filterd train` in this process, as TensorFlow takes long to load, and in small batches."""
    monkeypatch.setattr("filterd.training.images._BATCH", 8)

    def run(*arguments):
        done = CliRunner().invoke(filterd, ["train", *map(str, arguments)], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done

    return run
