"""The real models beside the checkout, and what ONNX Runtime makes of them."""

import onnx
import onnxruntime
from support.command import load_arrays


def run_onnxruntime(model, inputs):
    """The outputs by name, with optimisations off. `model` is a path or a ModelProto."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options)
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


def every_tensor(model, inputs):
    """What each node of a ModelProto gives, in order."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:]
    names = [name for node in model.graph.node if node.op_type != "Constant" for name in node.output]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return run_onnxruntime(exposed, inputs)


class RealModel:
    def __init__(self, shared, name):
        folder = shared / "models" / name if (shared / "models" / name).is_dir() else shared / "cases" / name
        (self.path,) = folder.glob("*.onnx")
        self.inputs_file = folder / "inputs.npz"
        self.inputs = load_arrays(self.inputs_file)
        self.expected = load_arrays(folder / "expected.npz")

    def run(self, **changed_inputs):
        return run_onnxruntime(self.path, self.inputs | changed_inputs)

    def every_tensor(self):
        return every_tensor(onnx.load(self.path), self.inputs)
