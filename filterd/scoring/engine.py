"""Running a bundle's networks on the CPU, with ONNX Runtime."""

import os

import numpy as np
from numpy.typing import NDArray

from filterd.scoring.bundle import MANIFEST, Bundle
from filterd.scoring.text_inputs import Inputs

# ONNX Runtime reports usage to its maker unless told not to before it is loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument


class OnnxNetwork:
    """Gives a batch's log-odds. It uses one thread: worker processes take the other cores."""

    def __init__(self, bundle: Bundle, name: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Batches come in many shapes, and these would keep memory for each.
        options.enable_mem_pattern = options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        graph = bundle.read(f"{name}.onnx")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no other base class
            raise bundle.damaged(f"{name}.onnx is not a network that can be run") from error
        self._misfit = bundle.damaged(f"{name}.onnx does not fit the sizes in {MANIFEST}")
        self._input_names = [entry.name for entry in self._session.get_inputs()]

    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        if not inputs.keys() >= set(self._input_names):
            raise self._misfit
        taken = {name: inputs[name] for name in self._input_names}
        if (count := len(taken[self._input_names[0]])) == 1:
            # One row is multiplied by other code, which rounds differently.
            taken = {name: rows.repeat(2, axis=0) for name, rows in taken.items()}
        try:
            log_odds: NDArray[np.float32] = self._session.run(None, taken)[0][:count, 0]
        except InvalidArgument as error:
            raise self._misfit from error
        return log_odds
