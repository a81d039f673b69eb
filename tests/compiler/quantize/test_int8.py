"""`compile --int8` on small models, against ONNX Runtime's float answers."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper
from support.onnx_runtime import run_onnx, sqnr
from support.small_models import cnn_model, declare, save_model

INT8 = ("--int8", "--calibration", "samples.npz")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.fixture
def cnn(tmp_path):
    np.savez(tmp_path / "samples.npz", image=noise(40, 8, 12, 10))
    return cnn_model(tmp_path / "cnn.onnx")


UNSEEN = {"image": noise(4, 8, 12, 10, seed=1)}


def report_of(plumb, artifact):
    return plumb.json("info", artifact)["models"][0]["int8"]


def precisions(plumb, artifact):
    return {layer["name"]: layer["precision"] for layer in report_of(plumb, artifact)["layers"]}


@pytest.mark.parametrize("method", ["auto", "minmax", "percentile", "entropy", "MSE"])
def test_each_method_is_as_accurate_as_it_says(plumb, cnn, method):
    artifact = plumb.compile(cnn, *INT8, "--calibration-method", method)
    got, want = plumb.run(artifact, UNSEEN)["relu3_out"], run_onnx(cnn, UNSEEN)["relu3_out"]
    report = report_of(plumb, artifact)
    assert sqnr(got, want) > 27
    of_what_varies = 10 * np.log10(want.var(0, ddof=1).mean() / np.square(got - want).mean())
    assert abs(report["outputs"][0]["sqnr_db"] - of_what_varies) < 2
    assert (report["calibration_samples"], report["held_out_samples"]) == (32, 8)
    assert precisions(plumb, artifact) == {f"conv{i}": "int8" for i in range(4)}


def test_the_cnn_stays_in_integers_and_compiles_reproducibly(plumb, cnn):
    artifact = plumb.compile(cnn, *INT8)
    operators = plumb.json("info", artifact)["models"][0]["operators"]
    assert (operators["QuantizedConv"], operators["Quantize"]) == (4, 1)
    first = artifact.read_bytes()
    assert plumb.compile(cnn, *INT8).read_bytes() == first


def test_keep_float(plumb, cnn):
    assert list(precisions(plumb, plumb.compile(cnn, *INT8, "--keep-float", "conv1,conv3_out")).values()) == [
        "int8", "float", "int8", "float",
    ]  # fmt: skip
    assert "'conv1'" in plumb.error("compile", cnn, "-o", "x.plumb", *INT8, "--keep-float", "Conv_1")


def harmful_layers():
    """From x0 to x3. Layer 1 reads small differences on top of a large offset, which 8 bits cannot hold."""
    weights = {f"w{i}": noise(16, 16, seed=i) / 4 for i in range(3)}
    weights |= {"b0": np.full(16, 300, np.float32), "b1": -300 * weights["w1"].sum(0), "b2": np.zeros(16, np.float32)}
    nodes = [helper.make_node("Gemm", [f"x{i}", f"w{i}", f"b{i}"], [f"x{i + 1}"], f"fc{i}") for i in range(3)]
    return nodes, weights


def test_the_floor_returns_the_harmful_layer(plumb, tmp_path):
    nodes, weights = harmful_layers()
    model = save_model(tmp_path / "m.onnx", nodes, [declare("x0", ["n", 16])], [declare("x3", ["n", 16])], weights)
    np.savez(tmp_path / "samples.npz", x0=noise(200, 16))
    unseen = {"x0": noise(50, 16, seed=9)}
    want = run_onnx(model, unseen)["x3"]
    assert sqnr(plumb.run(plumb.compile(model, *INT8, "--min-sqnr", 0), unseen)["x3"], want) < 15
    artifact = plumb.compile(model, *INT8, "--min-sqnr", 25)
    assert precisions(plumb, artifact) == {"fc0": "int8", "fc1": "float", "fc2": "int8"}
    assert sqnr(plumb.run(artifact, unseen)["x3"], want) > 25


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(np.float32).min])
def test_masked_logits_hide_no_damage(plumb, tmp_path, mask):
    nodes, weights = harmful_layers()
    nodes.append(helper.make_node("Where", ["legal", "x3", "mask"], ["y"]))
    inputs = [declare("x0", ["n", 16]), declare("legal", ["n", 16], bool)]
    weights["mask"] = np.float32(mask)
    model = save_model(tmp_path / "m.onnx", nodes, inputs, [declare("y", ["n", 16])], weights)
    np.savez(tmp_path / "samples.npz", x0=noise(200, 16), legal=noise(200, 16, seed=1) > -0.5)
    assert precisions(plumb, plumb.compile(model, *INT8))["fc1"] == "float"
    damaged = plumb.compile(model, *INT8, "--min-sqnr", 0)
    report = plumb.json("verify", damaged, "--against", model, "-i", "samples.npz", "-b", "cpu", status=None)
    assert report["compared"][-1]["sqnr_db"] < 15


def test_no_range_is_guessed_from_zeros(plumb, tmp_path):
    nodes = [helper.make_node("MatMul", [name, "w"], [f"{name}_out"], name + "_fc") for name in ("x", "state")]
    inputs, outputs = ([declare(name + end, ["n", 16]) for name in ("x", "state")] for end in ("", "_out"))
    model = save_model(tmp_path / "m.onnx", nodes, inputs, outputs, {"w": noise(16, 16)})
    np.savez(tmp_path / "samples.npz", x=noise(50, 16), state=np.zeros((50, 16), np.float32))
    artifact = plumb.compile(model, *INT8)
    assert precisions(plumb, artifact) == {"x_fc": "int8", "state_fc": "float"}
    feed = {"x": noise(2, 16), "state": 9 * noise(2, 16, seed=1)}
    np.testing.assert_allclose(plumb.run(artifact, feed)["state_out"], run_onnx(model, feed)["state_out"], atol=1e-4)
    np.savez(tmp_path / "samples.npz", x=np.zeros((9, 16), np.float32), state=np.zeros((9, 16), np.float32))
    assert "all zeros" in plumb.error("compile", model, "-o", "x.plumb", *INT8)


def test_a_floor_that_cannot_hold_writes_no_model(plumb, cnn, tmp_path):
    result = plumb.json("compile", cnn, "-o", "x.plumb", *INT8, "--min-sqnr", 90, "--report", "r.html", status=1)
    assert not result["ok"] and "relu3_out" in result["error"]
    assert not (tmp_path / "x.plumb").exists()
    assert "conv2" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("joined", [True, False])
def test_scores_survive_beside_boxes(plumb, tmp_path, joined):
    weights = {"w": noise(16, 3, 3, 3) / 5, "box": noise(4, 16, 1, 1) * 100, "score": noise(2, 16, 1, 1, seed=1) / 4}
    nodes = [helper.make_node("Conv", ["x", "w"], ["sum"]), helper.make_node("Relu", ["sum"], ["features"])]
    if joined:
        nodes += [
            helper.make_node("Conv", ["features", "box"], ["boxes"]),
            helper.make_node("Conv", ["features", "score"], ["logits"]),
            helper.make_node("Sigmoid", ["logits"], ["scores"]),
            helper.make_node("Concat", ["boxes", "scores"], ["y"], axis=1),
        ]
    else:
        weights["head"] = np.concatenate([weights.pop("box"), weights.pop("score")])
        nodes.append(helper.make_node("Conv", ["features", "head"], ["y"]))
    model = save_model(
        tmp_path / "m.onnx", nodes, [declare("x", [1, 3, 10, 10])], [declare("y", [1, 6, 8, 8])], weights
    )
    np.savez(tmp_path / "samples.npz", x=noise(30, 3, 10, 10))
    unseen = {"x": noise(1, 3, 10, 10, seed=5)}
    got = plumb.run(plumb.compile(model, *INT8), unseen)["y"]
    assert sqnr(got[:, 4:], run_onnx(model, unseen)["y"][:, 4:]) > 28
    # One int8 scale for both would round every score to zero.
    assert "slice [:, " in plumb("compile", model, "-o", "x.plumb", *INT8, "--io", "int8", status=1).stderr


def test_int8_interface(plumb, cnn):
    artifact = plumb.compile(cnn, *INT8, "--io", "int8")
    info = plumb.json("info", artifact)["models"][0]
    (given,), (result,) = info["inputs"], info["outputs"]
    for edge in (given, result):
        assert (edge["dtype"], edge["shape"], edge["strides"]) == ("int8", ["batch", 8, 12, 10], [960, 120, 10, 1])
    assert len(info["interface_changes"]) == 2
    into, out = given["quantization"], result["quantization"]
    levels = np.clip(np.rint(UNSEEN["image"] / np.float32(into["scale"][0])) + into["zero_point"][0], -128, 127)
    got = plumb.run(artifact, {"image": levels.astype(np.int8)})["relu3_out"]
    real = (got.astype(np.float32) - out["zero_point"][0]) * out["scale"][0]
    assert sqnr(real, run_onnx(cnn, UNSEEN)["relu3_out"]) > 25
    np.testing.assert_allclose(plumb.run(artifact, UNSEEN, "--float-io")["relu3_out"], real, atol=1e-5)


def test_qdq_export_and_encodings(plumb, cnn, tmp_path):
    plumb("compile", cnn, "-o", "qdq.onnx", *INT8, "--encodings", "encodings.json")
    model = onnx.load(tmp_path / "qdq.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert {node.op_type for node in model.graph.node} == {"QuantizeLinear", "DequantizeLinear", "Conv", "Relu"}
    for optimised in (False, True):
        got = run_onnx(tmp_path / "qdq.onnx", UNSEEN, optimised)["relu3_out"]
        assert sqnr(got, run_onnx(cnn, UNSEEN)["relu3_out"]) > 27

    encodings = json.loads((tmp_path / "encodings.json").read_text())
    assert {name: len(entries) for name, entries in encodings["param_encodings"].items()} == {
        f"w{i}": 8 for i in range(4)
    }
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    quantizers = {node.input[0]: node.input[1:] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    assert (
        list(encodings["activation_encodings"]) == list(quantizers) == ["image", "relu0_out", "relu1_out", "relu2_out"]
    )
    for name, (scale, zero_point) in quantizers.items():
        (entry,) = encodings["activation_encodings"][name]
        assert (entry["scale"], -entry["offset"] - 128) == (pytest.approx(stored[scale]), stored[zero_point])


def test_every_form_of_data_gives_the_same_model(plumb, cnn, tmp_path):
    samples = noise(40, 8, 12, 10)
    np.savez_compressed(tmp_path / "packed.npz", image=samples.astype(np.float64), labels=np.arange(40))
    np.savez(tmp_path / "unnamed.npz", samples[:, None])
    np.save(tmp_path / "stack.npy", np.asfortranarray(samples))
    (tmp_path / "folder").mkdir()
    for i, sample in enumerate(samples):
        np.save(tmp_path / "folder" / f"{i}.npy", sample)
        sample.tofile(tmp_path / f"{i}.raw")
    (tmp_path / "input_list.txt").write_text("".join(f"image:={i}.raw\r\n" for i in range(40)))
    want = plumb.compile(cnn, *INT8).read_bytes()
    for data in ("packed.npz", "unnamed.npz", "stack.npy", "folder", "input_list.txt"):
        assert plumb.compile(cnn, "--int8", "--calibration", data).read_bytes() == want, data


def test_bad_data_is_refused(plumb, cnn, tmp_path):
    compile_to = ("compile", cnn, "-o", "x.plumb")
    assert "--calibration" in plumb.error(*compile_to, "--int8")
    assert "--int8" in plumb.error(*compile_to, "--io", "int8")
    assert "floor" in plumb.error(*compile_to, *INT8, "--min-sqnr", "nan")
    spoiled = noise(9, 8, 12, 10)
    spoiled[3, 0, 0, 0] = np.nan
    for samples, words in ((spoiled, "sample 3"), (noise(9, 8, 12, 11), "12,10"), (noise(0, 8, 12, 10), "no sample")):
        np.savez(tmp_path / "samples.npz", image=samples)
        assert words in plumb.error(*compile_to, *INT8)
    assert not (tmp_path / "x.plumb").exists()
