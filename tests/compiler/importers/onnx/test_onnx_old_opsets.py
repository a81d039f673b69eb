"""Opsets below 7 against the same node in a newer one, and the experimental operators against ONNX Runtime."""

import numpy as np
import pytest
from peer import assert_like_peer, case, case_name, noise, one_node, peer_outputs, save, stored, unsupported_in, weights
from support.command import assert_outputs_match

X = noise(2, 3, 4, 4)
POSITIVE = np.abs(noise(3)) + 0.5
STATISTICS = [stored(POSITIVE * i, np.float32) for i in (1, 2, 3, 4)]
CELL = [noise(3, 2, 4), weights(1, 5, 4), weights(1, 5, 5)]
PAIRS = [
    (case("Add", X, noise(3), opset=6, broadcast=1, axis=1), case("Add", X, noise(3).reshape(3, 1, 1))),
    (case("Div", X, noise(3, 4), opset=1, broadcast=1, axis=1), case("Div", X, noise(3, 4)[..., None])),
    (case("Less", X, noise(4), opset=1, broadcast=1), case("Less", X, noise(4))),
    (
        case("Pow", np.abs(X), noise(2), opset=1, broadcast=1, axis=0),
        case("Pow", np.abs(X), noise(2).reshape(2, 1, 1, 1)),
    ),
    (case("Relu", X, opset=1, consumed_inputs=[0]), case("Relu", X)),
    (case("PRelu", X, noise(3), opset=6), case("PRelu", X, noise(3).reshape(3, 1, 1))),
    (case("Selu", X, opset=1), case("Selu", X, alpha=1.6732, gamma=1.0507)),
    (case("Cast", X * 9, opset=1, to="INT32"), case("Cast", X * 9, to=6)),
    (case("Concat", X, X, opset=1), case("Concat", X, X, axis=1)),
    (case("Reshape", X, opset=1, shape=[0, -1]), case("Reshape", X, stored([0, -1]))),
    (case("Tile", X, stored(3), stored(1), opset=1), case("Tile", X, stored([1, 3, 1, 1]))),
    (case("Pad", noise(2, 3), opset=1, paddings=[0, 1, 2, 0]), case("Pad", noise(2, 3), stored([0, 1, 2, 0]))),
    (case("Split", X, stored([1, 2]), opset=1, axis=1, outputs=2), case("Split", X, stored([1, 2]), axis=1, outputs=2)),
    (
        case("Gemm", X, weights(5, 48), weights(5), opset=6, broadcast=1, transB=1),
        case("Gemm", X.reshape(2, 48), weights(5, 48), weights(5), transB=1),
    ),
    (
        case("BatchNormalization", X, *STATISTICS, opset=6, is_test=1, spatial=1),
        case("BatchNormalization", X, *STATISTICS),
    ),
    (case("Dropout", X, opset=6, is_test=1, ratio=0.3), case("Identity", X)),
    (
        case("AveragePool", X, opset=1, kernel_shape=[3, 3], pads=[1] * 4),
        case("AveragePool", X, kernel_shape=[3, 3], pads=[1] * 4),
    ),
    (case("GlobalLpPool", X, opset=1, p=3.0), case("GlobalLpPool", X, p=3)),
    (
        case("Upsample", X, opset=1, height_scale=2.0, width_scale=3.0),
        case("Upsample", X, opset=7, scales=[1.0, 1.0, 2.0, 3.0]),
    ),
    (case("RNN", *CELL, opset=1, hidden_size=5, output_sequence=1), case("RNN", *CELL, hidden_size=5)),
    (
        case("ConstantFill", X, opset=1, value=2.0, extra_shape=[2]),
        case("Identity", np.full((*X.shape, 2), 2, np.float32)),
    ),
    (case("GivenTensorFill", opset=1, values=[1.0, 2.0], shape=[2, 1]), case("Identity", np.float32([[1], [2]]))),
]


@pytest.mark.parametrize(("old", "new"), PAIRS, ids=[case_name(old) for old, _ in PAIRS])
def test_an_old_node_means_what_its_successor_does(plumb, old, new):
    model, feeds = one_node(new[0], new[1], **new[2])
    want = peer_outputs(save(plumb, model), feeds)
    model, feeds = one_node(old[0], old[1], **old[2])
    if not feeds:
        plumb("run", save(plumb, model), "-o", "out.npz")
        return assert_outputs_match(dict(np.load(plumb.folder / "out.npz")), want, 1e-6)
    return assert_outputs_match(plumb.run(save(plumb, model), feeds), want, 1e-6)


@pytest.mark.parametrize(
    "row",
    [
        case("Crop", noise(1, 2, 7, 9), border=[1, 2, 3, 0]),
        case("Crop", noise(1, 2, 7, 9), border=[1, 2, 0, 0], scale=[3, 5]),
        case("Scale", X, scale=2.5),
        case("MeanVarianceNormalization", X),
        case("MeanVarianceNormalization", X, across_channels=1),
        case("MeanVarianceNormalization", X, normalize_variance=0),
    ],
    ids=case_name,
)
@pytest.mark.parametrize("free", [False, True])
def test_experimental_operators(plumb, row, free):
    assert_like_peer(plumb, *one_node(row[0], row[1], opset=8, free=free, **row[2]))


def test_a_dropout_for_training_is_refused(plumb):
    model, _ = one_node("Dropout", [X], opset=6, is_test=0)
    assert "export the model for inference" in unsupported_in(plumb, model)["out0"][1]
