"""Small ONNX files for the tests of the command."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def declare(name, shape, dtype=np.float32):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def save_model(path, nodes, inputs, outputs, weights=None):
    initializers = [numpy_helper.from_array(np.asarray(value), name) for name, value in (weights or {}).items()]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def echo_model(path, shape, dtype=np.float32, names=("x",)):
    """Gives each input NAME back as NAME_out, which shows what the command has read."""
    nodes = [helper.make_node("Identity", [name], [f"{name}_out"]) for name in names]
    inputs = [declare(name, shape, dtype) for name in names]
    return save_model(path, nodes, inputs, [declare(f"{name}_out", shape, dtype) for name in names])


def cnn_model(path, layers=4, damaged=None):
    """Conv and Relu, `layers` times. The weights are seeded; one of layer `damaged` is wrong."""
    rng = np.random.default_rng(0)
    nodes, weights, value = [], {}, "image"
    for i in range(layers):
        weights[f"w{i}"] = rng.normal(0, 0.17, (8, 8, 3, 3)).astype(np.float32)
        weights[f"b{i}"] = rng.normal(0, 0.1, 8).astype(np.float32)
        if i == damaged:
            weights[f"w{i}"][:, 3, 1, 1] += 0.5
        nodes.append(helper.make_node("Conv", [value, f"w{i}", f"b{i}"], [f"conv{i}_out"], f"conv{i}", pads=[1] * 4))
        value = f"relu{i}_out"
        nodes.append(helper.make_node("Relu", [f"conv{i}_out"], [value], f"relu{i}"))
    shape = ["batch", 8, 12, 10]
    return save_model(path, nodes, [declare("image", shape)], [declare(value, shape)], weights)
