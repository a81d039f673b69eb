"""What a model's right answer is."""

from pathlib import Path

import telemetry
from outputs import Tensors, load_tensors
from peers import Request


def reference_outputs(model: Path, inputs: Path) -> Tensors:
    """The outputs of LiteRT's reference kernels, or of ONNX Runtime with graph optimisation off, in declared order."""
    telemetry.switch_off()
    if model.suffix == ".tflite":
        from peers import litert_peer

        return litert_peer.load(Request(model, load_tensors(inputs), {}, 1, "reference")).infer_and_fetch()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, load_tensors(inputs)), strict=True))
