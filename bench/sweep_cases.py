"""The models of the operator sweep: one node each, on seeded shapes from 1 to 512 channels."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
CHANNELS = [(1, 1), (2, 4), (5, 16), (17, 64), (65, 256), (512, 512)]
ELEMENTS = (60_000, 240_000)


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    feed: dict[str, Array]


class Stored(NamedTuple):
    """An input that is a weight of the model."""

    array: Array


def ints(*values: int) -> Stored:
    return Stored(np.array(values, np.int64))


def case_of(name: str, nodes: list[onnx.NodeProto], inputs: dict[str, Array | Stored], outputs: list[str]) -> Case:
    feed = {key: value for key, value in inputs.items() if not isinstance(value, Stored)}
    weights = [numpy_helper.from_array(value.array, key) for key, value in inputs.items() if isinstance(value, Stored)]
    declared = [
        helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for key, value in feed.items()
    ]
    graph = helper.make_graph(nodes, "case", declared, [*map(helper.make_empty_tensor_value_info, outputs)], weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    first = next(iter(feed.values()))
    return Case(f"{name} {first.dtype}{list(first.shape)}", onnx.shape_inference.infer_shapes(model), feed)


def node(name: str, *inputs: Array | Stored | None, results: int = 1, **attributes: Any) -> Case:
    """The name starts with the operator."""
    named = {f"x{i}": value for i, value in enumerate(inputs) if value is not None}
    operands = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    outputs = [f"y{i}" for i in range(results)]
    return case_of(name, [helper.make_node(name.split()[0], operands, outputs, **attributes)], named, outputs)


class Data:
    """An image, a volume and a matrix with one number of channels, and random arrays to go with them."""

    def __init__(self, rng: np.random.Generator, channels: int) -> None:
        self.rng, self.channels = rng, channels
        area = int(rng.integers(*ELEMENTS)) // channels
        self.height = int(math.sqrt(area * rng.uniform(0.5, 1)))
        self.width = area // self.height
        self.image = self.floats(1, channels, self.height, self.width)
        self.bytes = self.integers(256, *self.image.shape, dtype=np.uint8)
        self.volume = self.floats(1, channels, *[round(area ** (1 / 3))] * 3)
        self.matrix = self.floats(area, channels)

    def floats(self, *shape: int) -> Array:
        return self.rng.standard_normal(shape, np.float32)

    def integers(self, end: int, *shape: int, dtype: DTypeLike = np.int64) -> Array:
        return self.rng.integers(0, end, shape).astype(dtype)

    def weights(self, *shape: int) -> Stored:
        return Stored(self.floats(*shape))


def elementwise(data: Data) -> Iterator[Case]:
    x = data.image
    for op in ("Relu", "Sigmoid", "Tanh", "Exp", "Erf", "Gelu", "Softplus", "Sin", "Floor"):
        yield node(op, x)
    for op in ("Log", "Sqrt"):
        yield node(op, np.abs(x) + 1)
    for op in ("Add", "Div", "Max", "Less"):
        yield node(op, x, x[..., ::-1] + 9)
    yield node("Mul by channel", x, data.weights(data.channels, 1, 1))
    yield node("Mul by column", data.matrix, data.weights(data.channels))
    yield node("PRelu", x, data.weights(data.channels, 1, 1))
    yield node("Pow", np.abs(x), Stored(np.array(1.7, np.float32)))
    yield node("Add", data.bytes.astype(np.int64), data.bytes.astype(np.int64))
    yield node("Where", x > 0, x, -x)
    yield node("Cast to float32", data.bytes, to=onnx.TensorProto.FLOAT)
    yield node("Cast to uint8", data.bytes.astype(np.float32), to=onnx.TensorProto.UINT8)
    yield node("Cast to int64", x, to=onnx.TensorProto.INT64)
    yield node("Trilu", x)


def windows(data: Data) -> Iterator[Case]:
    x, channels = data.image, data.channels
    same: dict[str, Any] = {"pads": [1] * 4}
    yield node("Conv 1x1", x, data.weights(channels, channels, 1, 1))
    yield node("Conv 3x3", x, data.weights(channels, channels, 3, 3), **same)
    yield node("Conv depthwise", x, data.weights(channels, 1, 3, 3), group=channels, **same)
    yield node("Conv 3-D", data.volume, data.weights(8, channels, 3, 3, 3))
    for outputs in (1, 16):
        yield node(f"ConvTranspose to {outputs}", x, data.weights(channels, outputs, 4, 4), strides=[2, 2], **same)
    yield node("DeformConv", x, data.weights(16, channels, 3, 3), data.floats(1, 18, *x.shape[2:]), **same)
    for op in ("MaxPool", "AveragePool"):
        yield node(f"{op} 2x2/2", x, kernel_shape=[2, 2], strides=[2, 2])
        yield node(f"{op} 3x3", x, kernel_shape=[3, 3], **same)
        yield node(f"{op} 3x3/2", x, kernel_shape=[3, 3], strides=[2, 2], **same)
        yield node(f"{op} 7x7", x, kernel_shape=[7, 7], pads=[3] * 4)
        yield node(f"{op} 1-D", x.reshape(1, channels, -1), kernel_shape=[3], strides=[2])
        yield node(f"{op} 3-D", data.volume, kernel_shape=[3] * 3, strides=[2] * 3, pads=[1] * 6)
        yield node(f"Global{op}", x)
    yield node("MaxPool 3x3", data.bytes, kernel_shape=[3, 3], **same)
    yield node("MaxPool with indices", x, kernel_shape=[2, 2], strides=[2, 2], results=2)


def sampling(data: Data) -> Iterator[Case]:
    for scale in (0.6, 2):
        scales = Stored(np.array([1, 1, scale, scale], np.float32))
        for mode in ("nearest", "linear"):
            for x in (data.image, data.bytes):
                yield node(f"Resize {mode} by {scale}", x, None, scales, mode=mode)
        yield node(f"Resize cubic by {scale}", data.image, None, scales, mode="cubic")
        pixels = data.bytes.transpose(0, 2, 3, 1).copy()
        yield node(f"Resize NHWC by {scale}", pixels, None, Stored(scales.array[[0, 2, 3, 1]]), mode="linear")
    yield node("GridSample", data.image, np.tanh(data.floats(1, data.height, data.width, 2)))
    corners = np.sort(data.rng.uniform(0, data.height, (32, 2, 2)), 1).reshape(-1, 4).astype(np.float32)
    sides = {"output_height": 7, "output_width": 7, "sampling_ratio": 2}
    yield node("RoiAlign", data.image, corners, np.zeros(32, np.int64), **sides)


def products(data: Data) -> Iterator[Case]:
    x, channels = data.matrix[:1024], data.channels
    yield node("MatMul by weights", x, data.weights(channels, 64))
    for dtype in (np.float32, np.float64, np.int32):
        yield node("MatMul", x.astype(dtype), data.floats(channels, 64).astype(dtype))
    yield node("MatMul batched", data.image, data.floats(1, channels, data.width, 16))
    for op, gates in (("LSTM", 4), ("GRU", 3)):
        filters = data.weights(1, gates * 32, channels), Stored(data.floats(1, gates * 32, 32) / 8)
        yield node(op, x[:100, None], *filters, hidden_size=32)
    yield node("Det", data.floats(channels, 8, 8))
    yield node("DFT", data.floats(channels, 256, 1), None, Stored(np.array(1)), onesided=1)


def along_axes(data: Data) -> Iterator[Case]:
    x, channels = data.image, data.channels
    for axis, word in ((1, "channels"), (3, "rows")):
        for op in ("ReduceSum", "ReduceMax", "ReduceL2"):
            yield node(f"{op} of {word}", x, ints(axis))
        for op in ("ArgMax", "Softmax", "LogSoftmax"):
            yield node(f"{op} of {word}", x, axis=axis)
        yield node(f"CumSum of {word}", x, Stored(np.array(axis)))
        yield node(f"TopK of {word}", x, ints(min(x.shape[axis], 5)), axis=axis, results=2)
    yield node("TopK 300", x.reshape(1, -1), ints(300), results=2)
    yield node("LayerNormalization", data.matrix, data.weights(channels), data.weights(channels))
    yield node("InstanceNormalization", x, data.weights(channels), data.weights(channels))


def movement(data: Data) -> Iterator[Case]:
    x, channels = data.image, data.channels
    yield node("Reshape", x, ints(channels, -1))
    yield node("Transpose to NHWC", x, perm=[0, 2, 3, 1])
    yield node("Transpose to NHWC", data.bytes, perm=[0, 2, 3, 1])
    yield node("Transpose", data.matrix)
    yield node("Slice by 2", x, ints(0, 0), ints(9999, 9999), ints(2, 3), ints(2, 2))
    yield node("Concat", data.matrix, data.matrix, axis=1)
    yield node("Split", x, axis=3, num_outputs=2, results=2)
    yield node("Expand", data.matrix[:, :1].copy(), ints(1, channels))
    yield node("Tile", data.matrix, ints(1, 2))
    for mode in ("constant", "reflect"):
        yield node(f"Pad {mode}", x, ints(0, 0, 2, 2, 0, 0, 2, 2), mode=mode)
    rows = data.rng.permutation(len(data.matrix))
    columns = np.argsort(data.floats(*data.matrix.shape))
    yield node("Gather rows", data.matrix, rows)
    yield node("Gather columns", data.matrix, columns[0].copy(), axis=1)
    yield node("GatherElements", data.matrix, columns, axis=1)
    yield node("GatherND", data.matrix, rows[:, None])
    yield node("ScatterElements", data.matrix, columns, -data.matrix, axis=1)
    yield node("ScatterND", data.matrix, rows[:, None], -data.matrix)


def quantized(data: Data) -> Iterator[Case]:
    channels = data.channels
    byte = Stored(np.array(0.05, np.float32)), Stored(np.array(128, np.uint8))
    signed = Stored(np.array(0.002, np.float32)), Stored(np.array(0, np.int8))
    yield node("QuantizeLinear", data.image, *byte)
    yield node("DequantizeLinear", data.bytes, *byte)
    # Small weights, since ONNX Runtime's sums saturate without VNNI.
    taps = data.integers(64, channels, channels, 3, 3, dtype=np.int8) - 32
    yield node("QLinearConv", data.bytes, *byte, Stored(taps), *signed, *byte)
    rows = data.bytes.reshape(-1, channels)
    yield node("QLinearMatMul", rows, *byte, Stored(taps[..., 0, 0]), *signed, *byte)


def data_dependent(data: Data) -> Iterator[Case]:
    yield node("NonZero", data.image > 1)
    yield node("Unique", data.bytes.ravel().astype(np.int64))
    corners = np.sort(data.rng.uniform(0, 100, (1, 500, 2, 2)), 2).reshape(1, -1, 4).astype(np.float32)
    limits = ints(20), Stored(np.array([0.5], np.float32)), Stored(np.array([1], np.float32))
    yield node("NonMaxSuppression", corners, data.floats(1, data.channels, 500), *limits)
    nodes = [helper.make_node("NonZero", ["mask"], ["picks"]), helper.make_node("Gather", ["x", "picks"], ["y"])]
    yield case_of("Gather after NonZero", nodes, {"x": data.matrix, "mask": data.floats(100) > 0}, ["y"])


def loops(rng: np.random.Generator) -> Iterator[Case]:
    """Each turn adds one row of a matrix to a sum."""
    steps = {
        "Gather": "row = Gather(x, i)",
        "Slice": "one = Constant<value_ints = [1]>() at = Reshape(i, one) end = Add(at, one) row = Slice(x, at, end)",
    }
    for turns in (1_000, 10_000, 100_000):
        for name, step in steps.items():
            edges = "(int64 i, bool on, float[1,8] sum) => (bool still, float[1,8] next)"
            body = onnx.parser.parse_graph(f"body {edges} {{ {step} still = Identity(on) next = Add(sum, row) }}")
            loop = helper.make_node("Loop", ["turns", "", "zeros"], ["y"], body=body)
            x, zeros = rng.standard_normal((turns, 8), np.float32), np.zeros((1, 8), np.float32)
            yield case_of(f"Loop over {name}", [loop], {"x": x, "turns": np.array(turns), "zeros": zeros}, ["y"])


def all_cases(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for least, most in CHANNELS:
        data = Data(rng, int(rng.integers(least, most + 1)))
        for family in (elementwise, windows, sampling, products, along_axes, movement, quantized, data_dependent):
            yield from family(data)
    yield from loops(rng)
