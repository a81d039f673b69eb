"""Builds small ONNX models, and compares Plumb with ONNX Runtime on them."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from support.command import assert_outputs_match
from support.small_models import declare

IR_VERSION = 10


@dataclass
class Stored:
    """Marks an operand as an initializer."""

    array: np.ndarray


def noise(*shape, seed=0, dtype=np.float32):
    """The same for the same arguments, whatever the order of the tests."""
    rng = np.random.default_rng([seed, *shape])
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def weights(*shape, **options):
    return Stored(noise(*shape, **{"seed": 100, **options}))


def stored(values, dtype=np.int64):
    return Stored(np.array(values, dtype))


def make_model(graph, opset=17, functions=(), ir_version=IR_VERSION):
    domains = {"": opset, "com.microsoft": 1} | {function.domain: 1 for function in functions}
    opsets = [helper.make_opsetid(domain, version) for domain, version in domains.items()]
    return helper.make_model(graph, opset_imports=opsets, functions=functions, ir_version=ir_version)


def parse(text, opset=17, functions=(), ir_version=IR_VERSION, **initializers):
    """A model from a graph, and functions, in ONNX's text syntax."""
    graph = onnx.parser.parse_graph(text)
    graph.initializer.extend(numpy_helper.from_array(np.asarray(array), name) for name, array in initializers.items())
    return make_model(graph, opset, [onnx.parser.parse_function(function) for function in functions], ir_version)


def one_node(op, operands, opset=17, outputs=1, free=False, **attributes):
    """A model of one node, and its inputs. `outputs` is a count or a list of names. `free` leaves extents open."""
    domain, _, op_type = op.rpartition(".")
    names = ["" if operand is None else f"in{i}" for i, operand in enumerate(operands)]
    named = dict(zip(names, operands, strict=True))
    feeds = {name: np.asarray(value) for name, value in named.items() if name and not isinstance(value, Stored)}
    results = [f"out{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    graph = helper.make_graph(
        [helper.make_node(op_type, names, results, domain=domain, **attributes)],
        "one_node",
        [declare(name, [None] * array.ndim if free else array.shape, array.dtype) for name, array in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
        [numpy_helper.from_array(value.array, name) for name, value in named.items() if isinstance(value, Stored)],
    )
    return make_model(graph, opset), feeds


def session_options(level=onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return options


def peer_outputs(path, feeds):
    session = onnxruntime.InferenceSession(path, session_options())
    arrays = session.run(None, {name: np.asarray(value) for name, value in feeds.items()})
    return {output.name: np.asarray(array) for output, array in zip(session.get_outputs(), arrays, strict=True)}


def save(plumb, model, name="model.onnx"):
    onnx.save(model, plumb.folder / name)
    return plumb.folder / name


def assert_like_peer(plumb, model, *all_feeds, tolerance=1e-5):
    """`model` is a model or a path. Integers must be equal, and floats close relative to the largest."""
    path = save(plumb, model) if isinstance(model, onnx.ModelProto) else model
    for feeds in all_feeds:
        assert_outputs_match(plumb.run(path, feeds), peer_outputs(path, feeds), tolerance)


def case(op, *operands, **options):
    """One row of a table for `check_case`."""
    return op, operands, options


def case_name(row):
    return row[0].rpartition(".")[2]


def check_case(plumb, row):
    """Compares one node with fixed input shapes, and again with free ones."""
    op, operands, options = row
    for free in (False, True):
        assert_like_peer(plumb, *one_node(op, operands, free=free, **options))


def unsupported_in(plumb, model):
    """{node: (op, reason)}, as `info` reports them."""
    (info,) = plumb.json("info", save(plumb, model))["models"]
    return {entry["node"]: (entry["op"], entry["reason"]) for entry in info["unsupported"]}
