"""Quantised networks as ONNX Runtime saves them at its default level of optimisation."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization
from peer import assert_like_peer, noise, one_node, parse, save, session_options, stored, weights

NETWORK = """g (float[1,3,20,20] x) => (float[1,16] y) {
    a = Conv <pads = [1, 1, 1, 1]> (x, w1, b)
    r = Relu (a)
    p = MaxPool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1> (r)
    d = Conv <group = 16, pads = [1, 1, 1, 1]> (p, w2)
    s = Add (d, p)
    q = AveragePool <kernel_shape = [2, 2]> (s)
    c = Conv (q, w3)
    m = GlobalAveragePool (c)
    y = Flatten (m)
}"""


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = [{"x": noise(1, 3, 20, 20, seed=seed)} for seed in range(3)]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("way", ["QDQ", "QOperator", "dynamic"])
def test_a_saved_network_gives_the_same_answers(plumb, way):
    filters = {"w1": noise(16, 3, 3, 3), "w2": noise(16, 1, 3, 3), "w3": noise(16, 16, 1, 1), "b": noise(16)}
    source, quantised = save(plumb, parse(NETWORK, **filters)), plumb.folder / "int8.onnx"
    unsigned = quantization.QuantType.QUInt8
    if way == "dynamic":
        quantization.quantize_dynamic(source, quantised, weight_type=unsigned)
    else:
        form = quantization.QuantFormat[way]
        quantization.quantize_static(
            source, quantised, Samples(), form, per_channel=True, reduce_range=True, activation_type=unsigned
        )
    options = session_options(onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL)
    options.optimized_model_filepath = str(plumb.folder / "saved.onnx")
    onnxruntime.InferenceSession(quantised, options)
    assert any(node.domain for node in onnx.load(plumb.folder / "saved.onnx").graph.node)
    assert_like_peer(plumb, plumb.folder / "saved.onnx", {"x": noise(1, 3, 20, 20)}, tolerance=1e-2)


def test_quantised_embeddings(plumb):
    ids = np.int32([[1, 4, 0], [2, 2, 3]])
    tables = [weights(*shape, dtype=np.uint8) for shape in [(5, 8), (4, 8), (2, 8), (8,), (8,)]]
    scales = [stored(0.01 * (i + 1), np.float32) for i in range(5)]
    zero_points = [stored(100 + i, np.uint8) for i in range(5)]
    operands = [ids, ids % 2, *tables, np.int32([[1, 1, 0], [1, 1, 1]]), *scales, *zero_points]
    assert_like_peer(plumb, *one_node("com.microsoft.QEmbedLayerNormalization", operands, outputs=2))
