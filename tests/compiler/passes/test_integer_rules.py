"""QDQ graphs become integer operators, and keep ONNX Runtime's levels."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.onnx_runtime import run_onnx

SHAPE = (1, 8, 6, 6)
STEP = 0.0437


class Qdq:
    """Writes a graph from the float input `x`, which is quantised first."""

    def __init__(self, dtype):
        self.dtype = dtype
        self.rng = np.random.default_rng(1)
        self.nodes = []
        self.constants = []
        self.x = self.quantized("x", 0.0213, 120)

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, op, *inputs, **attributes):
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(op, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def quantized(self, value, scale=STEP, zero=100):
        parameters = np.float32(scale), self.dtype(zero + np.iinfo(self.dtype).min)
        return self.node("DequantizeLinear", self.node("QuantizeLinear", value, *parameters), *parameters)

    def weights(self, shape, axis):
        scale = self.rng.uniform(0.001, 0.003, shape[axis]).astype(np.float32)
        levels = self.rng.integers(-127, 128, shape, dtype=np.int8)
        return self.node("DequantizeLinear", levels, scale, np.zeros(shape[axis], np.int8), axis=axis)

    def bias(self, count):
        return self.rng.uniform(-1, 1, count).astype(np.float32)

    def save(self, result, path):
        output = helper.make_empty_tensor_value_info(self.quantized(result))
        output.type.tensor_type.elem_type = TensorProto.FLOAT
        inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, SHAPE)]
        graph = helper.make_graph(self.nodes, "qdq", inputs, [output], self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def padded_conv(g):
    padded = g.node("Pad", g.x, np.array([0, 0, 1, 0, 0, 0, 2, 1]))
    conv = g.node("Conv", padded, g.weights((6, 4, 3, 3), 0), g.bias(6), group=2)
    return g.node("Clip", conv, np.float32(-0.5), np.float32(2))


def gemm(g):
    return g.node("Relu", g.node("Gemm", g.node("Flatten", g.x), g.weights((20, 288), 0), g.bias(20), transB=1))


def silu(g):
    return g.node("Mul", g.x, g.quantized(g.node("Sigmoid", g.x), 1 / 256, 0))


def excite(g):
    return g.node("Mul", g.x, g.quantized(g.node("Reshape", g.node("GlobalMaxPool", g.x), np.array([8, 1, 1]))))


def join(g):
    return g.node("Concat", g.quantized(g.node("Tanh", g.x), 0.0091), g.x, axis=1)


def pools(g):
    largest = g.node("MaxPool", g.x, kernel_shape=[2, 2])
    return g.node("AveragePool", largest, kernel_shape=[3, 3], pads=[1, 1, 1, 1])


def depthwise_before_float(g):
    conv = g.node("Conv", g.x, g.weights((8, 1, 3, 3), 0), g.bias(8), group=8, pads=[1, 1, 1, 1])
    return g.node("Softmax", conv, axis=1)


def weights_scaled_per_input(g):
    return g.node("Conv", g.x, g.weights((8, 8, 1, 1), 1))


def padded_with_ones(g):
    return g.node("Pad", g.x, np.array([0, 0, 1, 0, 0, 0, 2, 1]), np.float32(1))


PATTERNS = [
    (padded_conv, {"QuantizedConv"}, {"Conv", "Pad", "Unary", "Binary"}),
    (gemm, {"QuantizedMatMul"}, {"MatMul", "Unary", "Binary"}),
    (silu, {"Lookup"}, {"QuantizedBinary", "Unary", "Binary"}),
    (excite, {"QuantizedBinary"}, {"Binary"}),
    (join, {"Lookup", "Concat"}, {"Unary"}),
    (pools, {"Pool", "QuantizedAveragePool"}, set()),
    (lambda g: g.node("GlobalAveragePool", g.x), {"QuantizedMean"}, {"Reduce"}),
    (depthwise_before_float, {"Conv"}, {"QuantizedConv"}),
    (weights_scaled_per_input, {"Conv"}, {"QuantizedConv"}),
    (padded_with_ones, {"Pad"}, set()),
]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(("build", "present", "absent"), PATTERNS)
def test_pattern(plumb, tmp_path, dtype, build, present, absent):
    graph = Qdq(dtype)
    path = tmp_path / "qdq.onnx"
    graph.save(build(graph), path)
    words = set(plumb("info", plumb.compile(path)).stdout.split())
    assert present <= words
    assert not absent & words

    inputs = {"x": graph.rng.normal(0.2, 1, SHAPE).astype(np.float32)}
    (wanted,) = run_onnx(path, inputs).values()
    (got,) = plumb.run(path, inputs).values()
    steps = np.rint(np.abs(got - wanted) / STEP)
    assert steps.max() <= 1
    assert steps.mean() < 0.02
    plumb("verify", path, "-i", "run_inputs.npz")
