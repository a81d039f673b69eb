"""Stand-ins for devices: ONNX Runtime on a model in float32, in fp16, or from its own static quantiser."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization, set_default_logger_severity
from support.real_models import every_tensor

set_default_logger_severity(3)
DEQUANTISED = "_DequantizeLinear_Output"


def copy_of(model):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def in_float32(subject):
    return subject.model


def in_fp16(subject):
    """Weights and all that a node computes are rounded to fp16."""
    model = copy_of(subject.model)
    floats = every_tensor(model, {subject.input: subject.value})
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            rounded = numpy_helper.to_array(tensor).astype(np.float16).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        name = node.output[0]
        if name in floats and floats[name].dtype == np.float32 and floats[name].size > 4:
            node.output[0] = f"{name}_exact"
            nodes.append(helper.make_node("Cast", [f"{name}_exact"], [f"{name}_half"], to=TensorProto.FLOAT16))
            nodes.append(helper.make_node("Cast", [f"{name}_half"], [name], to=TensorProto.FLOAT))
    graph = model.graph
    graph.CopyFrom(helper.make_graph(nodes, "halves", graph.input, graph.output, graph.initializer))
    return model


def quantised(subject, **options):
    class Reader:
        left = iter(subject.calibration)

        def get_next(self):
            return next(({subject.input: value} for value in self.left), None)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        quantization.quantize_static(copy_of(subject.model), path, Reader(), **options)
        return onnx.load(path)


def in_int8(subject):
    return quantised(subject, per_channel=True)


def in_coarse_int8(subject):
    """As on many NPUs: symmetric ranges, and one scale for each layer's weights."""
    return quantised(subject, extra_options={"ActivationSymmetric": True})


# With the word for --expect.
DEVICES = {
    "float32": (in_float32, None),
    "fp16": (in_fp16, "fp16"),
    "int8": (in_int8, "int8"),
    "coarse int8": (in_coarse_int8, "int8"),
}


def layer_dumps(model, subject, inputs):
    """What the device holds for each of the source's tensors that it keeps."""
    tensors = every_tensor(model, inputs)
    found = {name: tensors.get(name + DEQUANTISED, tensors.get(name)) for name in subject.shapes}
    return {name: value.reshape(subject.shapes[name]) for name, value in found.items() if value is not None}
