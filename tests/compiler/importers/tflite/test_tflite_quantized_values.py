"""Every quantised kernel gives LiteRT's levels: in 8 and 16 bits, over many scales, on every backend and as ONNX."""

import os
import random

import numpy as np
import pytest
from support.command import assert_outputs_match, available_backends
from support.onnx_runtime import run_exported
from support.tflite_files import (
    RELU,
    RELU6,
    SAME,
    VALID,
    Tensor,
    const,
    fed,
    litert_runs,
    new_graph,
    noise,
    options,
    schema,
    state,
)

LAYERS = 8 * int(os.environ.get("PLUMB_TEST_SEEDS", "1"))
WINDOW = {"padding": SAME, "strideH": 2, "strideW": 1}
BYTES, SIGNED, ALL = ["int8", "uint8"], ["int8", "int16"], ["int8", "uint8", "int16"]
KERNELS = {}


class Draw:
    """Tensors with random quantisations. Round scales make many ties, which show how a multiplier was worked out."""

    def __init__(self, dtype, seed):
        self.dtype, self.random, self.seed = dtype, random.Random(seed), seed
        self.lowest = np.iinfo(dtype).min

    def scale(self, size=1):
        is_round = self.seed % 2 == 0
        digits = self.random.choice([1, 2, 3, 4, 5, 6, 7, 9]) if is_round else self.random.uniform(1, 9)
        return digits * size / (25_600 if self.dtype == "int16" else 100)

    def zero_point(self):
        return 0 if self.dtype == "int16" else self.lowest + self.random.randint(100, 156)

    def levels(self, *shape, size=1):
        values = noise(*shape, dtype=self.dtype, seed=self.random.random())
        return fed(values, scale=self.scale(size), zero_point=self.zero_point())

    def every_level(self, positive=False):
        zero_point = self.zero_point()
        values = np.arange(zero_point if positive else self.lowest, np.iinfo(self.dtype).max + 1)
        return fed(values, self.dtype, scale=self.scale(), zero_point=zero_point)

    def result(self, size=1):
        return Tensor(self.dtype, self.scale(size), self.zero_point())

    def fraction(self):
        """The fixed quantisation of a result from 0 to 1."""
        return Tensor("int16", 2**-15) if self.dtype == "int16" else Tensor(self.dtype, 2**-8, self.lowest)

    def signed_fraction(self):
        return Tensor("int16", 2**-15) if self.dtype == "int16" else Tensor(self.dtype, 2**-7, self.lowest + 128)

    def layer(self, x, *shape, axis=0, bias_type="int64"):
        """Weights and a bias. Small weights keep the multiplier large, and so the ties many."""
        is_unsigned = self.dtype == "uint8"
        scale = np.float32([self.random.randint(1, 9) / 100 for _ in range(1 if is_unsigned else shape[axis])])
        values = noise(*shape, dtype="int8", seed=self.seed) // (32 if self.seed % 4 < 2 else 1)
        values = (values.astype(int) + 128).astype(np.uint8) if is_unsigned else values
        bias = noise(shape[axis], dtype="int8").astype(bias_type if self.dtype == "int16" else np.int32)
        return const(values, scale=scale, zero_point=128 * is_unsigned, axis=axis), const(bias, scale=scale * x.scale)

    def layer_result(self):
        return self.result(1 if self.seed % 4 < 2 else 30)

    def activation(self):
        return {"fusedActivationFunction": self.random.choice([0, 0, RELU, RELU6])}


def kernel(dtypes, *names):
    """Registers a function from a Draw and an operator's name to its inputs, result and options."""

    def register(make):
        KERNELS.update({(name, dtype, make.__name__): make for name in names for dtype in dtypes})
        return make

    return register


def like(x):
    return Tensor(x.dtype, x.scale, x.zero_point)


@kernel(ALL, "RELU", "RELU6", "QUANTIZE", "LEAKY_RELU", "GELU")
@kernel(BYTES, "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH")
@kernel(SIGNED, "ABS", "EXP", "LOG")
@kernel(["int8"], "ELU")
def pointwise(draw, name):
    tables = {
        "LEAKY_RELU": options("LeakyRelu", alpha=draw.random.choice([0.1, 0.2, 0.01, 1.5])),
        "GELU": options("Gelu", approximate=draw.seed % 4 < 2),
    }
    return [draw.every_level()], draw.result(), tables.get(name)


@kernel(SIGNED, "SQRT", "RSQRT")
def root(draw, _):
    return [draw.every_level(positive=True)], draw.result()


@kernel(ALL, "LOGISTIC", "TANH")
def bounded(draw, name):
    x = draw.every_level()
    x.scale = {0: 2**-12, 2: 2**-11, 4: 2**-10}.get(draw.seed, x.scale)
    return [x], draw.fraction() if name == "LOGISTIC" else draw.signed_fraction()


@kernel(["int16"], "QUANTIZE")
def other_width(draw, _):
    narrow = Draw("int8", draw.seed)
    wide = fed(noise(999, dtype="int32") // 2**12, scale=draw.scale(0.1))
    return [
        ([draw.every_level()], narrow.result()),
        ([narrow.every_level()], draw.result()),
        ([draw.every_level()], Tensor("int32", draw.scale(0.01))),
        ([wide], draw.result()),
        ([np.float32(noise(999) * 3)], draw.result()),
    ][draw.seed % 5]


@kernel(ALL, "SOFTMAX")
def softmax(draw, _):
    x = draw.levels(200, draw.random.choice([1, 2, 5, 21, 300]), size=draw.random.choice([0.2, 1, 5]))
    result = Tensor("int16", 2**-16, -32768) if draw.dtype != "int16" and draw.seed % 4 == 3 else draw.fraction()
    return [x], result, options("Softmax", beta=draw.random.choice([1.0, 1.0, 0.4]))


@kernel(BYTES, "LOG_SOFTMAX")
def log_softmax(draw, _):
    x = draw.levels(200, draw.random.choice([1, 2, 5, 21, 300]), size=draw.random.choice([0.2, 1, 5]))
    return [x], Tensor(draw.dtype, 1 / 16, draw.lowest + 255), options("LogSoftmax")


@kernel(BYTES, "L2_NORMALIZATION")
def l2_normalization(draw, _):
    return [draw.levels(500, draw.random.choice([1, 2, 3, 64]))], draw.signed_fraction(), options("L2Norm")


@kernel(ALL, "ADD", "SUB", "MUL", "PRELU")
@kernel(["int8"], "SQUARED_DIFFERENCE")
def binary(draw, name):
    a, b = draw.levels(100, 80), draw.levels(*draw.random.choice([(100, 80), (80,)]))
    if name == "PRELU" and draw.dtype == "int16":
        b = Draw("int8", draw.seed).levels(80, size=0.2)
    has_options = name in ("ADD", "SUB", "MUL")
    return [a, b], draw.result(2), options(name.capitalize(), **draw.activation()) if has_options else None


@kernel(ALL, "DIV")
def quotient(draw, _):
    """LiteRT refuses a divisor of 0, and its shift overflows for a quotient below one level."""
    a, b = draw.levels(100, 80), draw.levels(80)
    for operand, least in [(a, np.iinfo(draw.dtype).max // 8), (b, 1)]:
        operand.value[abs(operand.value.astype(int) - operand.zero_point) < least] = operand.zero_point + least
    result = draw.result()
    result.scale = a.scale / b.scale / draw.random.randint(30, 60) / (256 if draw.dtype == "int16" else 1)
    return [a, b], result, options("Div", **draw.activation())


@kernel(["int16"], "ADD", "SUB")
def powers_of_two(draw, name):
    a, b = draw.levels(999), draw.levels(999)
    a.scale, b.scale = draw.random.sample([2**-12, 2 ** -draw.random.randint(12, 15)], 2)
    return [a, b], Tensor("int16", 2**-12), options(name.capitalize(), potScaleInt16=draw.seed % 2 == 0)


@kernel(["int16"], "MUL")
def gate(draw, _):
    a, b = draw.levels(999), draw.levels(999)
    a.scale = b.scale = 2**-15
    return [a, b], Draw(BYTES[draw.seed % 2], 0).signed_fraction(), options("Mul")


@kernel(ALL, "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
def comparison(draw, _):
    return [draw.levels(100, 1, size=0.1), draw.levels(100, size=0.1)], "bool"


@kernel(SIGNED, "NEG")
def negation(draw, _):
    x = draw.levels(99)
    return [x], like(x)


@kernel(ALL, "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
def layer(draw, name):
    x = draw.levels(2, 9, 8, 8)
    bias_type = "int32" if draw.seed % 3 == 0 else "int64"
    chosen = draw.activation()
    if name == "DEPTHWISE_CONV_2D":
        table = options("DepthwiseConv2D", depthMultiplier=2, **WINDOW, **chosen)
        return [x, *draw.layer(x, 1, 3, 3, 16, axis=3)], draw.layer_result(), table
    if draw.dtype == "int16":
        chosen["quantizedBiasType"] = getattr(schema.TensorType, bias_type.upper())
    if name == "FULLY_CONNECTED":
        return [x, *draw.layer(x, 20, 8, bias_type=bias_type)], draw.layer_result(), options("FullyConnected", **chosen)
    filters, bias = draw.layer(x, 12, 3, 2, 8, bias_type=bias_type)
    if name == "CONV_2D":
        return [x, filters, bias], draw.layer_result(), options("Conv2D", **WINDOW, **chosen)
    return [const([2, 18, 8, 12]), filters, x, bias], draw.layer_result(), options("TransposeConv", **WINDOW, **chosen)


@kernel(SIGNED, "BATCH_MATMUL")
def product(draw, _):
    a, b = draw.levels(2, 40, 6), draw.levels(50, 6)
    if draw.seed % 4 < 2:
        b.value = (b.value // (np.iinfo(draw.dtype).max // 3)).astype(draw.dtype)
        b.scale, b.zero_point = draw.random.randint(1, 9) / 10, 0
    return [a, b], draw.result(8), options("BatchMatMul", adjY=True)


@kernel(BYTES, "MUL", "PRELU", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
@kernel(["int8"], "BATCH_MATMUL")
def halves(draw, name):
    """Each odd product lies within a rounding error of a half, so the last bits of the multiplier decide its level."""
    x = draw.every_level()
    x.value = x.value.reshape(1, 16, 16, 1)
    x.shape = x.value.shape
    shape = {"MUL": (1,), "PRELU": (1,), "FULLY_CONNECTED": (1, 1), "BATCH_MATMUL": (1, 1)}.get(name, (1, 1, 1, 1))
    one = const(np.ones(shape, draw.dtype), scale=draw.scale(10))
    result = draw.result()
    result.scale = x.scale * one.scale * 2
    bias = const([0], scale=x.scale * one.scale)
    strides = {"strideH": 1, "strideW": 1}
    return {
        "MUL": ([x, one], result, options("Mul")),
        "PRELU": ([x, one], result),
        "BATCH_MATMUL": ([x, one], result, options("BatchMatMul")),
        "CONV_2D": ([x, one, bias], result, options("Conv2D", **strides)),
        "DEPTHWISE_CONV_2D": ([x, one, bias], result, options("DepthwiseConv2D", depthMultiplier=1, **strides)),
        "FULLY_CONNECTED": ([x, one, bias], result, options("FullyConnected")),
    }[name]


@kernel(["int16"], "FULLY_CONNECTED")
def wide_weights(draw, _):
    weights = const(noise(20, 8, dtype="int16"), scale=draw.scale())
    return [draw.levels(90, 8), weights, None], draw.result(10), options("FullyConnected")


@kernel(["int8"], "SVDF")
def filters(draw, _):
    x, features = draw.levels(200, 2), const(noise(12, 2, dtype="int8") // 40, scale=draw.scale())
    times = const(noise(12, 2, dtype="int16") // 2**14, scale=draw.scale(10))
    kept = state((200, 24), "int16", scale=draw.scale(0.01))
    return [x, features, times, None, kept], draw.result(0.01), options("SVDF", rank=1, fusedActivationFunction=RELU)


@kernel(ALL, "AVERAGE_POOL_2D", "MAX_POOL_2D")
def pool(draw, _):
    x = draw.levels(2, 33, 32, 3)
    height, width, padding = draw.random.choice([(3, 2, SAME), (2, 2, VALID), (32, 30, SAME)])
    window = WINDOW | {"padding": padding, "filterHeight": height, "filterWidth": width}
    return [x], like(x), options("Pool2D", **window, **draw.activation())


@kernel(ALL, "MEAN", "SUM")
@kernel(SIGNED, "REDUCE_PROD")
def reduction(draw, name):
    axes = const(draw.random.choice([[1], [2], [1, 2]] if name != "REDUCE_PROD" else [[1], [-2]]))
    size = {"MEAN": 0.5, "SUM": 3, "REDUCE_PROD": 20}[name]
    return [draw.levels(20, 3, 2, 30), axes], draw.result(size), options("Reducer", keepDims=draw.seed % 3 == 0)


@kernel(ALL, "RESIZE_BILINEAR")
def resize(draw, _):
    x = draw.levels(1, 7, 30, 2)
    flags = [{}, {"alignCorners": True}, {"halfPixelCenters": True}][draw.seed % 3]
    size = const(draw.random.choice([[10, 100], [3, 40], [14, 60], [21, 50], [1, 1]]))
    return [x, size], like(x), options("ResizeBilinear", **flags)


@kernel(["uint8"], "CONCATENATION")
def concatenation(draw, _):
    return [draw.every_level(), draw.every_level()], draw.result(), options("Concatenation")


@pytest.mark.parametrize("key", KERNELS, ids="-".join)
def test_levels_equal_those_of_litert(plumb, key):
    name, dtype, _ = key
    graph = new_graph()
    for seed in range(LAYERS):
        graph.give(graph.op(name, *KERNELS[key](Draw(dtype, seed), name)))
    path = graph.save(plumb.folder)
    (want,) = litert_runs(path, [graph.samples])
    assert_outputs_match(plumb.run(path, graph.samples), want, 0)
    artifact = plumb.compile(path)
    for backend in available_backends():
        assert_outputs_match(plumb.run(artifact, graph.samples, "-b", backend), want, 0)
    assert_outputs_match(run_exported(plumb, path, graph.samples), want, 0)


def test_floor_division_of_floats_is_that_of_float64(plumb):
    a, b = np.float32([[1, 7, -1, 0.3, 1, -1, np.inf]]).T, np.float32([0.1, -0.1, 0.7, 3, np.inf])
    graph = new_graph()
    path = graph.give(graph.op("FLOOR_DIV", [a, b])).save(plumb.folder)
    ((want,),) = (outputs.values() for outputs in litert_runs(path, [graph.samples]))
    (got,) = plumb.run(path, graph.samples).values()
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize(("name", "dtype"), [("SOFTMAX", "int8"), ("SOFTMAX", "int16"), ("LOGISTIC", "int16")])
def test_stripping_an_operator_of_many_steps_leaves_its_input(plumb, name, dtype):
    draw, graph = Draw(dtype, 1), new_graph()
    x = draw.levels(3, 5)
    before = graph.op("NEG", [x], like(x))
    graph.give(graph.op(name, [before], draw.fraction(), options("Softmax", beta=1.0) if name == "SOFTMAX" else None))
    (got,) = plumb.run(plumb.compile(graph.save(plumb.folder), "--strip-nodes", name), graph.samples).values()
    np.testing.assert_array_equal(got, -x.value)
