"""ONNX Runtime as the source of expected values, and measures of int8 error."""

import numpy as np
import onnx
import onnxruntime


def run_onnx(model, inputs, optimised=False):
    """The outputs by name, in declared order. `model` is a path or a ModelProto."""
    options = onnxruntime.SessionOptions()
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def run_exported(plumb, model, inputs):
    """What ONNX Runtime makes of `compile -o OUT.onnx`, without the outputs that stand for variables."""
    path = plumb.folder / "exported.onnx"
    plumb("compile", model, "-o", path)
    onnx.checker.check_model(path)
    outputs = run_onnx(path, {name: np.asarray(value) for name, value in inputs.items()})
    return {name: value for name, value in outputs.items() if not name.endswith(".next")}


def sqnr(got, want):
    noise = np.square(got.astype(np.float64) - want).sum()
    return 10 * np.log10(np.square(want.astype(np.float64)).sum() / max(noise, 1e-300))
