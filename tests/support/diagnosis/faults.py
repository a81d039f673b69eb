"""The faults that are planted. Each has the name of the cause that must be found."""

import dataclasses

import cv2
import numpy as np
from onnx import helper, numpy_helper
from support.diagnosis.subjects import photo

# At the input. Each changes the pipeline from a picture, or else the input's values.


def letterboxed(picture, size):
    zoom = min(size[0] / picture.shape[1], size[1] / picture.shape[0])
    small = cv2.resize(picture, (round(picture.shape[1] * zoom), round(picture.shape[0] * zoom)))
    spare = np.subtract(size[::-1], small.shape[:2])
    return np.pad(small, [*zip(spare // 2, spare - spare // 2, strict=True), (0, 0)], constant_values=114)


def through_yuv(change):
    def colour(pixels):
        luma, red, blue = np.moveaxis(cv2.cvtColor(pixels / 255, cv2.COLOR_RGB2YCrCb), -1, 0)
        return cv2.cvtColor(np.stack(change(luma, red, blue), -1), cv2.COLOR_YCrCb2RGB).clip(0, 1) * 255

    return colour


def to_video_range(luma, *chroma):
    return (16 + 219 * luma) / 255, *(0.5 + (value - 0.5) * 224 / 255 for value in chroma)


PIPELINE_FAULTS = {
    "letterbox": lambda _: {"fit": letterboxed},
    "resizer": lambda _: {"fit": lambda picture, size: cv2.resize(picture, size, interpolation=cv2.INTER_NEAREST)},
    "nv21": lambda _: {"colour": through_yuv(lambda luma, red, blue: (luma, blue, red))},
    "video_range": lambda _: {"colour": through_yuv(to_video_range)},
    "bgr": lambda pipeline: {"bgr": not pipeline.bgr},
    "normalisation": lambda pipeline: (
        {"mean": (127.5,), "deviation": (127.5,)}
        if pipeline.deviation == (255,)
        else {"mean": (0,), "deviation": (255,)}
    ),
}
VALUE_FAULTS = {
    "axis_order": lambda x: x.transpose(0, 2, 3, 1).reshape(x.shape) if x.ndim == 4 else x,
    "clipping": lambda x: x.clip(-0.4 * np.abs(x).max(), 0.4 * np.abs(x).max()),
    "never_arrived": np.zeros_like,
}
INPUT_FAULTS = [*PIPELINE_FAULTS, *VALUE_FAULTS]


def fed(subject, faults):
    value = subject.value
    if subject.pipeline:
        changes = {
            key: new
            for name in faults
            if name in PIPELINE_FAULTS
            for key, new in PIPELINE_FAULTS[name](subject.pipeline).items()
        }
        value = dataclasses.replace(subject.pipeline, **changes)(photo(subject.photo))
    for name, change in VALUE_FAULTS.items():
        value = change(value) if name in faults else value
    return {subject.input: np.ascontiguousarray(value, np.float32)}


# At an output, in the order in which they would happen.


def integer_codes(x):
    low, high = min(x.min(), 0), max(x.max(), 0)
    scale = (high - low) / 250 or 1
    return (np.rint(x / scale) - np.rint(low / scale) - 126).astype(np.int8)


def padded_rows(x):
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % 64 or 64)])


OUTPUT_FAULTS = {
    "clipping": lambda x: x.clip(None, np.quantile(x, 0.7)),
    "factor": lambda x: 2 * x,
    "integer_codes": integer_codes,
    "axis_order": lambda x: np.moveaxis(x, 1, -1) if x.ndim > 2 else x,
    "padding": padded_rows,
}


def producer(model, name):
    return next((node for node in model.graph.node if name in node.output), None)


def strip_activations(model, output):
    """Turns the last Softmax and Sigmoid nodes into nothing, with the rounding that follows them."""
    moves = ("Concat", "Transpose", "Reshape", "Cast", "QuantizeLinear", "DequantizeLinear")

    def strip(name):
        node = producer(model, name)
        is_activation = node is not None and node.op_type in ("Softmax", "Sigmoid")
        if not is_activation and (node is None or node.op_type not in moves):
            return False
        found = is_activation or any([strip(each) for each in node.input[: None if node.op_type == "Concat" else 1]])  # noqa: C419
        if found and (is_activation or "Linear" in node.op_type):
            node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output))
        return found

    strip(output)


# In a layer. Each changes a node of the device's model, and says whether that node suits it.


def attribute(node, name):
    return next((each for each in node.attribute if each.name == name), None)


def stored(model, name):
    """The initializer behind any DequantizeLinear."""
    name = producer(model, name).input[0] if producer(model, name) else name
    return next((tensor for tensor in model.graph.initializer if tensor.name == name), None)


def move_padding(_, node):
    pads = attribute(node, "pads") if node.op_type == "Conv" else None
    if pads and min(pads.ints) > 0:
        pads.ints[:] = np.add(pads.ints, [-1, -1, 1, 1])
        return True
    return False


def change_weights(change):
    def plant(model, node):
        tensor = stored(model, node.input[1]) if node.op_type in ("Conv", "Gemm", "MatMul") else None
        if tensor is None:
            return False
        weights = numpy_helper.to_array(tensor)
        tensor.CopyFrom(
            numpy_helper.from_array(np.ascontiguousarray(change(weights)).reshape(weights.shape), tensor.name)
        )
        return not np.array_equal(numpy_helper.to_array(tensor), weights)

    return plant


def drop_bias(_, node):
    if node.op_type not in ("Conv", "Gemm") or len(node.input) < 3:
        return False
    del node.input[2]
    return True


def drop_activation(_, node):
    if node.op_type != "Relu":
        return False
    node.op_type = "Identity"
    return True


def resize_linearly(_, node):
    if node.op_type != "Resize":
        return False
    attribute(node, "mode").s = b"linear"
    return True


LAYER_FAULTS = {
    "padding_side": move_padding,
    "weight_layout": change_weights(lambda weights: np.moveaxis(weights, 1, -1) if weights.ndim == 4 else weights.T),
    "dropped_bias": drop_bias,
    "dropped_activation": drop_activation,
    "resize_mode": resize_linearly,
    "unexplained": change_weights(
        lambda weights: weights * np.random.default_rng(0).choice([0, 1, 1], weights.shape).astype(weights.dtype)
    ),
}
