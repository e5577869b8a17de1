"""Writing networks and tables into a bundle, and reading Keras networks back out of one."""

import hashlib
import io
import logging
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from filterd.scoring.bundle import FORMAT, MANIFEST, Bundle, Manifest, TextSpec
from filterd.training.networks import log_odds_model
from filterd.training.shortcut import passage_finder

Files = dict[str, bytes]

_OPSET, _FLOAT = 17, onnx.TensorProto.FLOAT
_LARGE = 1000  # smaller arrays, such as variances, keep full precision


def network_files(name: str, network: keras.Model) -> Files:
    """Large weights are first rounded to half precision, so both files hold the same network."""
    weights = network.get_weights()
    network.set_weights([w.astype(np.float16) if w.size >= _LARGE else w for w in weights])
    return {f"{name}.weights.h5": _keras_weights(network), f"{name}.onnx": _onnx_graph(network)}


def text_files(network: keras.Model, spec: TextSpec) -> Files:
    files = network_files("text", network)
    if spec.passage_contrast is not None:
        files["passages.npz"] = array_file(weights=passage_finder(network).weights)
    return files


def array_file(**arrays: NDArray[Any]) -> bytes:
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    return content.getvalue()


def files_of(bundle: Bundle) -> Files:
    return {name: bundle.read(name) for name in bundle.manifest.sha256}


def write_bundle(directory: Path, manifest: Manifest, files: Files) -> None:
    checksums = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    described = replace(manifest, format=FORMAT, sha256=checksums).to_json().encode()
    contents = files | {MANIFEST: described}
    # All are written before any is renamed, so a full disk leaves an old bundle whole.
    for name, content in contents.items():
        (directory / f".{name}.new").write_bytes(content)
    for name in contents:
        (directory / f".{name}.new").replace(directory / name)


def _keras_weights(network: keras.Model) -> bytes:
    shrunk = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "full.weights.h5")
        keras.Model(network.input, network.output).save_weights(path)  # a copy has no optimizer
        with h5py.File(path) as full, h5py.File(shrunk, "w") as half:

            def copy(name: str, item: h5py.Dataset | h5py.Group) -> None:
                if isinstance(item, h5py.Group):
                    half.require_group(name)
                else:
                    kind = np.float16 if item.size >= _LARGE else item.dtype
                    half.create_dataset(name, data=item[()].astype(kind))

            full.visititems(copy)
    return shrunk.getvalue()


def _onnx_graph(network: keras.Model) -> bytes:
    trace = _traced_by_torch if keras.backend.backend() == "torch" else _traced_by_tensorflow
    exported = trace(log_odds_model(network))
    for tensor in exported.graph.initializer:
        array, name = numpy_helper.to_array(tensor), tensor.name
        if array.dtype == np.float32 and array.size >= _LARGE:
            halved = array.astype(np.float16)
            if np.array_equal(halved, array):
                tensor.CopyFrom(numpy_helper.from_array(halved, f"{name}/half"))
                _widen(exported.graph, tensor.name, name)
    return bytes(exported.SerializeToString())


def _widen(graph: onnx.GraphProto, half: str, full: str) -> None:
    """Weights are widened once, at loading. A table stays small, and only rows from it are."""

    def cast(place: int, source: str, result: str) -> None:
        graph.node.insert(place, helper.make_node("Cast", [source], [result], to=_FLOAT))

    users = [(place, node) for place, node in enumerate(graph.node) if full in node.input]
    if any(node.op_type != "Gather" for _, node in users):
        cast(0, half, full)
        return
    for place, node in reversed(users):
        rows = node.output[0]
        node.input[0], node.output[0] = half, f"{rows}/half"
        cast(place + 1, node.output[0], rows)


def _traced_by_tensorflow(model: keras.Model) -> Any:
    import tensorflow as tf
    import tf2onnx

    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    signature = [tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in model.input.items()]
    function = tf.function(
        lambda *given: model(dict(zip(model.input, given, strict=True)), training=False)
    )
    return tf2onnx.convert.from_function(function, signature, opset=_OPSET)[0]


def _traced_by_torch(model: keras.Model) -> Any:
    """Keras's own export would trace a text of one token, which is too short to pool."""
    import torch

    specs, content = model.input, io.BytesIO()
    flat = keras.Model(list(specs.values()), model.output).eval()
    samples = [keras.ops.ones([size or 32 for size in it.shape], it.dtype) for it in specs.values()]
    axes = {
        name: {axis: f"{name}{axis}" for axis, size in enumerate(spec.shape) if size is None}
        for name, spec in specs.items()
    }
    with warnings.catch_warnings(action="ignore"):  # of Keras's checks on shapes
        torch.onnx.export(
            flat,
            (samples,),
            content,
            input_names=list(specs),
            dynamic_axes=axes,
            opset_version=_OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(content.getvalue())
