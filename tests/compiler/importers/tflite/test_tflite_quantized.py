"""Quantised operators against LiteRT's reference kernels: to the bit."""

import numpy as np
import pytest
from support.tflite_files import (
    RELU,
    RELU6,
    SAME,
    VALID,
    Tensor,
    assert_like_litert,
    const,
    fed,
    noise,
    one_op,
    options,
    schema,
)

WINDOW = {"padding": SAME, "strideH": 2, "strideW": 1}
BORDER = const([[0, 0], [1, 2], [2, 0], [0, 0]])


def cases_of(dtype):
    middle = 128 if dtype == "uint8" else 0

    def levels(*shape, scale=0.047, zero_point=-9, seed=0):
        return fed(noise(*shape, dtype=dtype, seed=seed), scale=scale, zero_point=middle + zero_point)

    def result(scale=0.061, zero_point=5):
        return Tensor(dtype, scale, middle + zero_point)

    def layer(*shape, axis=0):
        scale = np.linspace(0.002, 0.004, shape[axis]) if dtype == "int8" else 0.003
        bias = noise(shape[axis], dtype="int16").astype(np.int32) // 4
        stored = const(noise(*shape, dtype=dtype), scale=scale, zero_point=middle and 120, axis=axis)
        return stored, const(bias, scale=scale * 0.047)

    x, other, same = levels(2, 7, 6, 8), levels(6, 8, scale=0.03, zero_point=20, seed=1), result(0.047, -9)
    pool = options("Pool2D", filterHeight=3, filterWidth=2, fusedActivationFunction=RELU, **WINDOW)
    ties = np.arange(-300, 300, dtype=np.float32) / 4
    exact = [
        ("CONV_2D", [x, *layer(5, 3, 3, 8)], result(), options("Conv2D", fusedActivationFunction=RELU6, **WINDOW)),
        (
            "DEPTHWISE_CONV_2D",
            [x, *layer(1, 3, 3, 16, axis=3)],
            result(),
            options("DepthwiseConv2D", depthMultiplier=2, **WINDOW),
        ),
        ("FULLY_CONNECTED", [x, *layer(40, 8)], result(), options("FullyConnected", fusedActivationFunction=RELU)),
        *[(kind.upper(), [x, other], result(), options(kind)) for kind in ("Add", "Sub", "Mul")],
        *[(name, [x], same, pool) for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D")],
        *[("MEAN", [x, const([1, 2])], result(0.01), options("Reducer", keepDims=keep)) for keep in (True, False)],
        *[(name, [x], result()) for name in ("RELU", "RELU6", "RELU_N1_TO_1", "QUANTIZE")],
        *[("HARD_SWISH", [levels(999, scale=scale)], result(scale * 0.6, -100)) for scale in (0.01, 0.047, 0.4)],
        ("LEAKY_RELU", [x], result(), options("LeakyRelu", alpha=0.2)),
        ("LOGISTIC", [x], result(1 / 256, -128)),
        ("TANH", [x], result(1 / 128, 0)),
        ("QUANTIZE", [ties], result(0.5)),
        ("QUANTIZE", [x], Tensor("int8" if middle else "uint8", 0.047, -9 if middle else 119)),
        ("DEQUANTIZE", [x]),
        ("PAD", [x, BORDER], same),
        ("SPACE_TO_BATCH_ND", [x, const([2, 2]), const([[1, 0], [2, 2]])], same),
        ("MAXIMUM", [x, levels(8, seed=2)], same),
        ("REDUCE_MAX", [x, const([1])], same, options("Reducer")),
        ("ARG_MAX", [x, const(3)], "int32", options("ArgMax", outputType=schema.TensorType.INT32)),
        ("RESIZE_NEAREST_NEIGHBOR", [x, const([14, 12])], same, options("ResizeNearestNeighbor")),
        ("RESIZE_BILINEAR", [x, const([14, 12])], same, options("ResizeBilinear", halfPixelCenters=True)),
    ]
    for kernel, padding, size in ((3, SAME, (14, 6)), (4, SAME, (13, 6)), (1, VALID, (14, 6)), (5, VALID, (18, 10))):
        filters, bias = layer(5, kernel, kernel, 8)
        table = options("TransposeConv", fusedActivationFunction=RELU, **WINDOW | {"padding": padding})
        exact.append(("TRANSPOSE_CONV", [const([2, *size, 5]), filters, x, bias], result(), table))
    exact.append(("PRELU", [x, const(noise(8, dtype=dtype), scale=0.005, zero_point=middle + 3)], result()))
    exact.append(("SUM", [x, const([2])], result(0.2), options("Reducer")))
    exact += [
        ("SOFTMAX", [x], result(1 / 256, -128), options("Softmax", beta=1.0)),
        ("L2_NORMALIZATION", [x], result(1 / 128, 0), options("L2Norm")),
    ]
    for flags in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
        for size in ([10, 333], [3, 40]):
            resize = ("RESIZE_BILINEAR", [levels(1, 7, 100, 2), const(size)], same, options("ResizeBilinear", **flags))
            exact.append(resize)
    if dtype == "uint8":
        exact.append(("CONCATENATION", [levels(2, 8), other], result(), options("Concatenation")))
    else:
        exact.append(("BATCH_MATMUL", [x, other], result(0.3), options("BatchMatMul", adjY=True)))
        exact.append(("GELU", [x], result(), options("Gelu")))
        exact.append(("SQUARED_DIFFERENCE", [x, other], result(0.4, -128)))
        exact.append(("RSQRT", [fed(np.arange(-127, 128), dtype, scale=0.02, zero_point=-128)], result(0.03, -128)))
    return [pytest.param(case, id=f"{case[0]}-{dtype}") for case in exact]


@pytest.mark.parametrize("case", [*cases_of("int8"), *cases_of("uint8")])
def test_8_bit_operator(plumb, case):
    assert_like_litert(plumb, one_op(*case))


def test_16_bit_activations(plumb):
    x = fed(noise(1, 5, 5, 4, dtype="int16"), scale=1e-4)
    filters = const(noise(3, 3, 3, 4, dtype="int8"), scale=[0.001, 0.002, 0.003])
    bias = const([90000, -5000, 0], np.int64, scale=[1e-7, 2e-7, 3e-7])
    graph = one_op("CONV_2D", [x, filters, bias], Tensor("int16", 1e-3), options("Conv2D", **WINDOW))
    assert_like_litert(plumb, graph)


def test_4_bit_weights(plumb):
    packed = const(noise(20, dtype="int8"), shape=(5, 8), scale=0.05, fields={"type": schema.TensorType.INT4})
    inputs = [fed(noise(3, 8, dtype="int8"), scale=0.05), packed, None]
    assert_like_litert(plumb, one_op("FULLY_CONNECTED", inputs, Tensor("int8", 0.04), options("FullyConnected")))


def stored(*shape, axis=None):
    scale = 0.01 if axis is None else np.linspace(0.005, 0.02, shape[axis])
    return const(noise(*shape, dtype="int8"), scale=scale, axis=axis or 0)


def dynamic_range_cases():
    rows = np.vstack([noise(3, 16) + 1, np.zeros((1, 16), np.float32)])
    bias = const(noise(8))
    for asymmetric in (False, True):
        table = options("FullyConnected", asymmetricQuantizeInputs=asymmetric, fusedActivationFunction=RELU)
        for axis in (None, 0):
            yield "FULLY_CONNECTED", [rows, stored(8, 16, axis=axis), bias], "float32", table
        yield (
            "BATCH_MATMUL",
            [rows, stored(16, 5)],
            "float32",
            options("BatchMatMul", asymmetricQuantizeInputs=asymmetric),
        )
    for batch in (1, 2):
        x = noise(batch, 5, 6, 8) + 1
        for axis in (None, 0):
            yield "CONV_2D", [x, stored(8, 3, 3, 8, axis=axis), bias], "float32", options("Conv2D", **WINDOW)
        table = options("DepthwiseConv2D", depthMultiplier=1, **WINDOW)
        yield "DEPTHWISE_CONV_2D", [x, stored(1, 3, 3, 8, axis=3), bias], "float32", table
    inputs = [const([2, 10, 6, 8]), stored(8, 3, 3, 8, axis=0), x, bias]
    yield "TRANSPOSE_CONV", inputs, "float32", options("TransposeConv", **WINDOW)
    for axis in (None, 0):
        yield "EMBEDDING_LOOKUP", [fed([4, 0, 2]), stored(5, 6, axis=axis)]


@pytest.mark.parametrize("case", list(dynamic_range_cases()), ids=lambda case: case[0])
def test_dynamic_range_operator(plumb, case):
    """The tolerance is far below the error of quantising the activations, so it proves that they are."""
    assert_like_litert(plumb, one_op(*case))


@pytest.mark.parametrize("name", ["PAD", "REDUCE_MAX", "RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"])
def test_16_bit_levels_are_moved_exactly(plumb, name):
    operand = {"PAD": BORDER, "REDUCE_MAX": const([1])}.get(name, const([10, 14]))
    x = fed(noise(1, 5, 5, 4, dtype="int16"), scale=1e-4)
    table = {"REDUCE_MAX": options("Reducer"), "RESIZE_BILINEAR": options("ResizeBilinear")}.get(name)
    assert_like_litert(plumb, one_op(name, [x, operand], Tensor("int16", 1e-4), table))


def test_transposed_convolution_of_a_free_size_runs_on_the_integer_kernels(plumb):
    x = fed(noise(2, 5, 4, 8, dtype="int8"), scale=0.05, zero_point=3, signature=[-1, -1, -1, 8])
    result = Tensor("int8", 0.3, shape=(1, 1, 1, 4), signature=[-1, -1, -1, 4])
    table = options("TransposeConv", padding=SAME, strideH=2, strideW=3)
    graph = one_op("TRANSPOSE_CONV", [fed([2, 10, 12, 4]), stored(4, 3, 4, 8, axis=0), x], result, table)
    assert_like_litert(plumb, graph)
    assert "QuantizedConv" in plumb.json("info", plumb.compile("model.tflite"))["models"][0]["operators"]
