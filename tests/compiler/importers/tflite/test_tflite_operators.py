"""Each operator on floats and plain integers, against LiteRT's reference kernels."""

import itertools
import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers
from support.command import assert_outputs_match
from support.tflite_files import (
    RELU,
    RELU6,
    SAME,
    VALID,
    OpResolverType,
    Tensor,
    assert_like_litert,
    const,
    fed,
    litert_runs,
    new_graph,
    noise,
    one_op,
    options,
    schema,
)

X = noise(2, 5, 6, 4) * 3
Y = noise(6, 1, seed=1)
POSITIVE = np.abs(X) + np.float32(0.1)
INTS = (X * 5).astype(np.int32)
DIVISORS = np.array([3, -4, 7, -1], np.int32)
FLAGS = X > 0
WINDOW = {"strideH": 2, "strideW": 3, "filterHeight": 3, "filterWidth": 4}
VOLUME = {"strideD": 1, "strideH": 2, "strideW": 3}
IDS = fed([2, 0, -1, 2, 0])


def scalar(value):
    return const(np.float32(value))


def weights(*shape):
    return const(noise(*shape))


def strided(begin, end, strides, **masks):
    return "STRIDED_SLICE", [X, const(begin), const(end), const(strides)], "float32", options("StridedSlice", **masks)


UNARY = "ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1"
CASES = [
    *[(name, [X]) for name in [*UNARY.split(), "ROUND", "SIGN", "SIN", "SQUARE", "TANH", "ZEROS_LIKE"]],
    *[(name, [POSITIVE]) for name in ("LOG", "RSQRT", "SQRT")],
    *[(name, [X, Y]) for name in ("FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE")],
    *[(name, [INTS, DIVISORS], "int32") for name in ("ADD", "DIV", "FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR")],
    *[(name, [X.round(), Y.round()], "bool") for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL")],
    *[(name, [INTS, DIVISORS], "bool") for name in ("GREATER", "GREATER_EQUAL")],
    *[(name, [FLAGS, Y > 0], "bool") for name in ("LOGICAL_AND", "LOGICAL_OR")],
    *[
        (kind.upper(), [X, Y], "float32", options(kind, fusedActivationFunction=RELU6))
        for kind in ("Add", "Sub", "Mul", "Div")
    ],
    ("LOGICAL_NOT", [FLAGS], "bool"),
    ("RIGHT_SHIFT", [INTS, np.abs(DIVISORS)], "int32"),
    ("POW", [POSITIVE, Y]),
    ("ATAN2", [X.round() + np.float32(0), X[::-1].round() + np.float32(0)]),
    ("ADD_N", [X, POSITIVE, X]),
    ("GELU", [X], "float32", options("Gelu", approximate=True)),
    ("LEAKY_RELU", [X], "float32", options("LeakyRelu", alpha=0.3)),
    ("SOFTMAX", [X], "float32", options("Softmax", beta=0.7)),
    ("FAKE_QUANT", [X], "float32", options("FakeQuant", min=-1.3, max=4.1, numBits=6)),
    ("DEQUANTIZE", [X.astype(np.float16)]),
    ("CAST", [X], "int32"),
    ("CAST", [INTS], "bool"),
    ("BITCAST", [X], "int32"),
    ("SELECT", [np.array([True, False]), X, POSITIVE]),
    ("SELECT_V2", [FLAGS, X, Y]),
    ("RANGE", [fed(9), const(-4), const(-3)], "int32"),
    *[
        (name, [X], "float32", options("Pool2D", padding=padding, fusedActivationFunction=RELU, **WINDOW))
        for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
        for padding in (SAME, VALID)
    ],
    *[
        (name, [X, const(size)], "float32", options(kind, alignCorners=aligns, halfPixelCenters=centers))
        for name, kind in [("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")]
        for aligns, centers in [(False, False), (True, False), (False, True)]
        for size in ([15, 12], [9, 4], [1, 21])
    ],
    *[
        (name, inputs, "float32", options(kind, padding=padding, fusedActivationFunction=RELU6, **window))
        for name, kind, inputs in [
            ("CONV_2D", "Conv2D", [X, weights(3, 2, 3, 4), weights(3)]),
            ("CONV_2D", "Conv2D", [X, weights(6, 3, 2, 2), weights(6)]),
            ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", [X, weights(1, 2, 3, 8), weights(8)]),
        ]
        for padding, window in [
            (SAME, {"strideH": 2, "strideW": 3}),
            (VALID, {"strideH": 1, "strideW": 1, "dilationHFactor": 2}),
        ]
    ],
    *[
        (
            "TRANSPOSE_CONV",
            [given([2, *size, 3]), weights(3, *taps, 4), X, weights(3)],
            "float32",
            options("TransposeConv", padding=padding, strideH=2, strideW=3, fusedActivationFunction=RELU),
        )
        for given in (const, fed)
        for padding, taps, size in [(SAME, (3, 4), (10, 18)), (SAME, (4, 2), (9, 17)), (VALID, (3, 2), (12, 19))]
    ],
    ("CONV_3D", [noise(1, 4, 5, 6, 2), weights(2, 3, 2, 2, 3), weights(3)], "float32", options("Conv3D", **VOLUME)),
    (
        "CONV_3D_TRANSPOSE",
        [const([1, 4, 10, 18, 3]), weights(2, 3, 4, 3, 2), noise(1, 4, 5, 6, 2), weights(3)],
        "float32",
        options("Conv3D", **VOLUME),
    ),
    ("SPACE_TO_BATCH_ND", [X, const([2, 3]), const([[1, 0], [1, 2]])]),
    ("SPACE_TO_BATCH_ND", [X[0], const([4]), const([[1, 1]])]),
    ("BATCH_TO_SPACE_ND", [noise(12, 2, 3, 2), const([2, 3]), const([[1, 0], [1, 2]])]),
    ("FULLY_CONNECTED", [X, weights(7, 24), weights(7)], "float32", options("FullyConnected")),
    ("FULLY_CONNECTED", [X, noise(7, 4), None], "float32", options("FullyConnected", keepNumDims=True)),
    ("BATCH_MATMUL", [X, noise(5, 4, 3)], "float32", options("BatchMatMul")),
    ("BATCH_MATMUL", [X, weights(3, 6)], "float32", options("BatchMatMul", adjX=True, adjY=True)),
    *[
        (name, [X, const(axes)], "float32", options("Reducer", keepDims=keep))
        for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
        for axes, keep in [([1, 2, -3], True), (-1, False)]
    ],
    *[(name, [FLAGS, const([3])], "bool", options("Reducer")) for name in ("REDUCE_ALL", "REDUCE_ANY")],
    ("ARG_MAX", [X.round(), const(-2)], "int32", options("ArgMax", outputType=schema.TensorType.INT32)),
    ("ARG_MIN", [X.round(), const([1])], "int64", options("ArgMin", outputType=schema.TensorType.INT64)),
    ("CUMSUM", [X, const(2)], "float32", options("Cumsum", exclusive=True, reverse=True)),
    ("L2_NORMALIZATION", [X * (Y > 0)], "float32", options("L2Norm")),
    ("TOPK_V2", [X.round() + np.float32(0), const(3)], ["float32", "int32"]),
    ("UNIQUE", [INTS.ravel()], ["int32", "int32"], options("Unique")),
    ("SHAPE", [X], "int32", options("Shape", outType=schema.TensorType.INT32)),
    ("RANK", [X], "int32"),
    ("RESHAPE", [X, fed([4, -1, 3])]),
    ("RESHAPE", [X], "float32", options("Reshape", newShape=[-1, 8])),
    ("SQUEEZE", [noise(1, 3, 1, 2)], "float32", options("Squeeze")),
    ("SQUEEZE", [noise(1, 3, 1, 2)], "float32", options("Squeeze", squeezeDims=[-2])),
    ("EXPAND_DIMS", [X, const(-2)]),
    ("TRANSPOSE", [X, const([3, 0, -2, 1])]),
    ("CONCATENATION", [X, X[:, :, :2]], "float32", options("Concatenation", axis=-2)),
    ("PACK", [X, POSITIVE], "float32", options("Pack", valuesCount=2, axis=-2)),
    ("UNPACK", [X], ["float32"] * 4, options("Unpack", num=4, axis=-1)),
    ("SPLIT", [const(2), X], ["float32"] * 3, options("Split", numSplits=3)),
    ("SPLIT_V", [X, const([1, -1, 2]), const(2)], ["float32"] * 3, options("SplitV", numSplits=3)),
    ("PAD", [X, fed([[0, 1], [2, 0], [1, 1], [0, 3]])]),
    ("PADV2", [X, const([[0, 0], [2, 0], [1, 1], [0, 3]]), scalar(7)]),
    *[
        ("MIRROR_PAD", [X, const([[0, 0], [2, 0], [1, 4], [0, 3]])], "float32", options("MirrorPad", mode=mode))
        for mode in (0, 1)
    ],
    ("TILE", [X, const([2, 1, 1, 3])]),
    ("BROADCAST_TO", [Y, fed([2, 6, 3])]),
    ("BROADCAST_ARGS", [fed([3, 1, 5]), fed([4, 1])], "int32"),
    ("FILL", [fed([2, 3]), scalar(1.5)]),
    ("REVERSE_V2", [X, const([2])]),
    ("DEPTH_TO_SPACE", [noise(2, 3, 4, 8)], "float32", options("DepthToSpace", blockSize=2)),
    ("SPACE_TO_DEPTH", [noise(2, 3, 6, 2)], "float32", options("SpaceToDepth", blockSize=3)),
    ("SLICE", [X, fed([1, 0, 2, 1]), const([1, -1, 3, -1])]),
    strided([0, 1, -1, 0], [2, 99, 0, 3], [1, 2, -2, 1]),
    strided([1, -1, 0], [0, 0, 2], [1, 1, -1], shrinkAxisMask=2, beginMask=4, endMask=1),
    strided([1, 0, 0, 2], [2, 0, 0, 3], [1, 1, 1, 1], shrinkAxisMask=1, ellipsisMask=2, newAxisMask=4),
    strided([0, 1, 2, 1], [2, 3, 2, 1], [1, 1, 1, 1], offset=True),
    ("GATHER", [X, fed([[3, 0], [1, 1]])], "float32", options("Gather", axis=-2)),
    ("GATHER", [X, fed([[3, 0, 5], [1, 1, 2]])], "float32", options("Gather", axis=2, batchDims=1)),
    ("GATHER_ND", [X, fed([[1, 4], [0, 2]])]),
    ("EMBEDDING_LOOKUP", [fed([3, 0, 3]), weights(5, 4)]),
    ("ONE_HOT", [fed([[2, -1], [0, 7]]), const(3), scalar(5), scalar(-1)], "float32", options("OneHot", axis=1)),
    ("WHERE", [FLAGS], "int64"),
    ("SCATTER_ND", [fed([[1], [3], [1]]), noise(3, 2), const([4, 2])]),
    (
        "SPARSE_TO_DENSE",
        [fed([[0, 1], [2, 2]]), const([3, 4]), noise(2), scalar(9)],
        "float32",
        options("SparseToDense"),
    ),
    ("SEGMENT_SUM", [X[0], fed([0, 0, 1, 2, 2])]),
    *[(f"UNSORTED_SEGMENT_{kind}", [INTS[0], IDS, const(4)], "int32") for kind in ("MAX", "MIN", "PROD", "SUM")],
    ("DYNAMIC_UPDATE_SLICE", [X, noise(1, 2, 3, 4), fed([1, 4, 1, 0])]),
    ("REVERSE_SEQUENCE", [X, fed([3, 6])], "float32", options("ReverseSequence", seqDim=2, batchDim=0)),
    ("MATRIX_DIAG", [X]),
    ("MATRIX_SET_DIAG", [X, noise(2, 5, 4)]),
    ("BUCKETIZE", [X.round()], "int32", options("Bucketize", boundaries=[-1.0, 0.5, 2.0])),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_operator(plumb, case):
    assert_like_litert(plumb, one_op(*case))


def test_local_response_normalization(plumb):
    """LiteRT's reference kernel disagrees with its default one, which is what models are deployed on."""
    table = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.1, beta=0.6)
    graph = one_op("LOCAL_RESPONSE_NORMALIZATION", [X], table=table)
    assert_like_litert(plumb, graph, resolver=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


@pytest.mark.parametrize("lengths", [[1, 8], [4, 16]])
def test_spectrum(plumb, lengths):
    graph = new_graph()
    spectrum = graph.op("RFFT2D", [noise(3, min(lengths[0], 3), 10), const(lengths)], "complex64")
    flat = graph.op("RESHAPE", [spectrum, const([3, -1])], "complex64")
    assert_like_litert(plumb, graph.give(*(graph.op(name, [flat]) for name in ("COMPLEX_ABS", "REAL", "IMAG"))))


def test_complex_casts_and_products(plumb):
    graph = new_graph()
    spectrum = graph.op("RFFT2D", [noise(3, 1, 8), const([1, 8])], "complex64")
    gains = graph.op("CAST", [noise(5)], "complex64")
    filtered = graph.op("MUL", [graph.op("MUL", [spectrum, gains], "complex64"), spectrum], "complex64")
    assert_like_litert(plumb, graph.give(graph.op("CAST", [filtered]), graph.op("IMAG", [filtered])))


@pytest.mark.parametrize(("most", "overlap", "floor"), [(8, 1.0, 0.0), (40, 0.4, 0.3)])
def test_soft_suppression(plumb, most, overlap, floor):
    limits = [const(np.int32(most)), *(const(np.float32(number)) for number in (overlap, floor, 0.5))]
    inputs = [noise(30, 4), np.abs(noise(30)), *limits]
    assert_like_litert(plumb, one_op("NON_MAX_SUPPRESSION_V5", inputs, ["int32", "float32", "int32"]))


@pytest.mark.parametrize("crops", [[[0, 1], [0, 0]], [[3, 0], [0, 1]]], ids=["within_padding", "past_padding"])
def test_dilated_convolution_between_batch_moves(plumb, crops):
    graph = new_graph()
    blocks = graph.op("SPACE_TO_BATCH_ND", [X, const([2, 3]), const([[2, 3], [3, 3]])])
    table = options("Conv2D", padding=VALID, strideH=1, strideW=1, fusedActivationFunction=RELU)
    dense = graph.op("CONV_2D", [blocks, weights(3, 3, 3, 4), weights(3)], table=table)
    assert_like_litert(plumb, graph.give(graph.op("BATCH_TO_SPACE_ND", [dense, const([2, 3]), const(crops)])))
    if crops[0][0] == 0:
        assert plumb.json("info", plumb.compile("model.tflite"))["models"][0]["operators"].keys() == {"Conv", "Unary"}


def test_mediapipe_transposed_convolution(plumb):
    """Of LiteRT's kernels, only XNNPACK has this operator."""
    inputs = [X, weights(3, 2, 2, 4), weights(3)]
    graph = one_op("Convolution2DTransposeBias", inputs, Tensor(shape=(2, 10, 12, 3)), struct.pack("3i", 1, 2, 2))
    assert_like_litert(plumb, graph, resolver=OpResolverType.AUTO)


def test_sparse_weights_in_blocks(plumb):
    def level(size=0, segments=None, indices=None):
        if segments is None:
            return schema.DimensionMetadataT(denseSize=size)
        kinds = schema.SparseIndexVector
        lists = kinds.Int32Vector, schema.Int32VectorT(segments), kinds.Uint8Vector, schema.Uint8VectorT(indices)
        return schema.DimensionMetadataT(schema.DimensionType.SPARSE_CSR, 0, *lists)

    sparsity = schema.SparsityParametersT([0, 1, 2], [1], [level(3), level(0, [0, 2, 2, 3], [0, 2, 1]), level(2)])
    graph = new_graph()
    dense = graph.op("DENSIFY", [const(noise(6), shape=(3, 6), fields={"sparsity": sparsity})])
    assert_like_litert(plumb, graph.give(graph.op("ADD", [noise(3, 6, seed=1), dense])))


@pytest.mark.parametrize("version", [4, 5])
def test_non_max_suppression(plumb, version):
    corners = np.abs(noise(30, 2))
    inputs = [np.hstack([corners, corners + 1]), noise(30), const(20), scalar(0.4), scalar(-0.5)]
    if version == 4:
        assert_like_litert(plumb, one_op("NON_MAX_SUPPRESSION_V4", inputs, ["int32", "int32"]))
    else:
        assert_like_litert(plumb, one_op("NON_MAX_SUPPRESSION_V5", [*inputs, scalar(0)], ["int32", "float32", "int32"]))


@pytest.mark.parametrize(
    ("regular", "per_box", "threshold"), [*itertools.product([False, True], [1], [0.0, 1.8, 9.0]), (False, 2, 1.0)]
)
def test_detection_postprocess(plumb, regular, per_box, threshold):
    settings = {
        "max_detections": 10,
        "max_classes_per_detection": per_box,
        "detections_per_class": 4,
        "use_regular_nms": regular,
        "nms_score_threshold": threshold,
        "nms_iou_threshold": 0.3,
        "num_classes": 3,
    } | {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    inputs = [noise(1, 60, 4), noise(1, 60, 4, seed=1), const(np.abs(noise(60, 4)) + np.float32(0.5))]
    graph = one_op("TFLite_Detection_PostProcess", inputs, ["float32"] * 4, bytes(flexbuffers.Dumps(settings)))
    path = graph.save(plumb.folder)
    (want,) = litert_runs(path, [graph.samples])
    *rows, count = want.values()
    # LiteRT leaves the rows past the last detection unwritten.
    for array in rows:
        array[:, int(count[0]) * per_box :] = 0
    assert_outputs_match(plumb.run(path, graph.samples), want, 1e-5)
    shapes = [output["shape"] for output in plumb.json("info", path)["models"][0]["outputs"]]
    assert shapes == [list(array.shape) for array in want.values()]
