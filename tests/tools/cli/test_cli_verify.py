"""`verify` passes correct models, however sensitive, and traces a fault to its layer."""

import numpy as np
import onnx
import pytest
from onnx import helper
from support.small_models import cnn_model, declare, echo_model, save_model


def test_a_correct_model_passes_from_source_and_from_an_artifact(plumb, tmp_path):
    source = cnn_model(tmp_path / "cnn.onnx", layers=40)
    artifact = plumb.compile(source)
    for arguments in [[source], [artifact], [artifact, "--against", source]]:
        report = plumb.json("verify", *arguments)
        assert (report["ok"], report["interface_changes"], report["findings"]) == (True, [], [])
        assert "reference" not in [backend["backend"] for backend in report["backends"]]
        assert all(b["ok"] and b["first_bad"] is None and b["tensors_checked"] >= 20 for b in report["backends"])
    assert plumb("verify", source).stdout.endswith("PASS\n")


@pytest.mark.parametrize("layer", range(4))
def test_a_wrong_weight_is_traced_to_its_step(plumb, tmp_path, layer):
    source = cnn_model(tmp_path / "cnn.onnx")
    artifact = plumb.compile(cnn_model(tmp_path / "damaged.onnx", damaged=layer))
    report = plumb.json("verify", artifact, "--against", source, "-b", "cpu", status=1)
    (backend,) = report["backends"]
    bad = backend["first_bad"]
    assert not report["ok"] and not backend["ok"]
    assert bad["op"] == "Conv" and f"conv{layer}" in bad["nodes"]
    assert sum(step["verdict"].startswith("wrong") for step in backend["steps"] + backend["outputs"]) == 1
    text = plumb("verify", artifact, "--against", source, status=1).stdout
    assert f"'{bad['tensor']}'" in text and text.endswith("FAIL\n")


def test_a_flipped_bit_in_an_artifact_fails_its_hash(plumb, tmp_path):
    weight = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    source = save_model(tmp_path / "m.onnx", [node], [declare("x", [1, 64])], [declare("y", [1, 64])], {"w": weight})
    artifact = plumb.compile(source)
    content = bytearray(artifact.read_bytes())
    content[content.index(weight[5, 5].tobytes())] ^= 1
    artifact.write_bytes(content)
    report = plumb.json("verify", artifact, status=1)
    assert "weights" in report["findings"][0]["message"]


def test_every_interface_difference_is_reported(plumb, tmp_path):
    source = echo_model(tmp_path / "source.onnx", ["batch", 2], names=("a", "b"))
    model = onnx.load(source)
    model.graph.output.reverse()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    onnx.save(model, tmp_path / "changed.onnx")
    report = plumb.json("verify", "changed.onnx", "--against", source, status=1)
    assert report["interface_changes"] == [
        "input 'a' is float32[n,2], but float32[batch,2] in the source",
        "output 'a_out' is at position 1, but at 0 in the source",
        "output 'b_out' is at position 0, but at 1 in the source",
    ]
    assert all(backend["ok"] for backend in report["backends"])
    other = echo_model(tmp_path / "other.onnx", [1, 1, 1, 2], np.int8)
    assert len(plumb.json("verify", other, "--against", source, status=1)["interface_changes"]) == 6


def test_a_shape_fixed_on_request_is_reported_but_passes(plumb, tmp_path):
    source = cnn_model(tmp_path / "cnn.onnx")
    report = plumb.json("verify", plumb.compile(source, "--shape", "image=2x8x12x10"), "--against", source)
    assert report["ok"] and "float32[2,8,12,10]" in report["interface_changes"][0]


def test_jumps_after_rounding_are_no_faults(plumb, tmp_path):
    model = onnx.load(cnn_model(tmp_path / "cnn.onnx"))
    nodes = [
        *model.graph.node,
        helper.make_node("Mul", ["relu3_out", "large"], ["scaled"]),
        helper.make_node("Floor", ["scaled"], ["floor"]),
        helper.make_node("Sub", ["scaled", "floor"], ["fraction"]),
        helper.make_node("ArgMax", ["fraction"], ["best"], axis=1),
        helper.make_node("TopK", ["fraction", "k"], ["values", "indices"]),
        helper.make_node("QuantizeLinear", ["fraction", "step"], ["bytes"]),
    ]
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    weights |= {"large": np.float32(3e5), "step": np.float32(1 / 255), "k": np.array([3])}
    outputs = [declare("best", None, np.int64), declare("indices", None, np.int64), declare("bytes", None, np.uint8)]
    source = save_model(tmp_path / "m.onnx", nodes, model.graph.input, outputs, weights)
    report = plumb.json("verify", source, "-b", "cpu")
    assert report["ok"] and report["findings"] == []
    assert "drift" in [output["verdict"] for output in report["backends"][0]["outputs"]]


def test_a_pass_on_nan_says_that_it_proves_little(plumb, tmp_path):
    node = helper.make_node("Sqrt", ["x"], ["y"])
    report = plumb.json("verify", save_model(tmp_path / "m.onnx", [node], [declare("x", [40])], [declare("y", [40])]))
    assert report["ok"] and "NaN" in report["notes"][0]
