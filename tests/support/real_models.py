"""The real models beside the checkout, and what ONNX Runtime makes of them."""

import onnx
from support.command import load_arrays
from support.onnx_runtime import run_onnx


def every_tensor(model, inputs):
    """What each node of a ModelProto gives, in order."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:]
    names = [name for node in model.graph.node if node.op_type != "Constant" for name in node.output]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return run_onnx(exposed, inputs)


class RealModel:
    def __init__(self, shared, name):
        folder = shared / "models" / name if (shared / "models" / name).is_dir() else shared / "cases" / name
        (self.path,) = folder.glob("*.onnx")
        self.inputs_file = folder / "inputs.npz"
        self.inputs = load_arrays(self.inputs_file)
        self.expected = load_arrays(folder / "expected.npz")

    def run(self, **changed_inputs):
        return run_onnx(self.path, self.inputs | changed_inputs)

    def every_tensor(self):
        return every_tensor(onnx.load(self.path), self.inputs)
