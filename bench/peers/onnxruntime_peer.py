"""ONNX Runtime's CPU provider, with inputs and outputs bound once."""

from functools import partial

import numpy as np
import onnxruntime
from outputs import Tensors

from peers import Loaded, Request


def load(request: Request) -> Loaded:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = request.threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(str(request.file), options, providers=["CPUExecutionProvider"])

    binding = session.io_binding()
    for name, tensor in request.inputs.items():
        binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(tensor))
    outputs = {name: np.zeros(shape, np.float32) for name, shape in request.output_shapes.items()}
    for name, tensor in outputs.items():
        binding.bind_output(name, "cpu", 0, np.float32, tensor.shape, tensor.ctypes.data)
    infer = partial(session.run_with_iobinding, binding)

    def infer_and_fetch() -> Tensors:
        infer()
        return outputs

    return Loaded(infer, infer_and_fetch)
