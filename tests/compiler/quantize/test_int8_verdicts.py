"""What `compile --int8` and `verify --against` may call good, and the steps between int8 and float."""

import numpy as np
import onnx
import pytest
from onnx import helper
from support.command import available_backends
from support.onnx_runtime import run_onnx, sqnr
from support.small_models import declare, save_model

INT8 = ("--int8", "--calibration", "samples.npz")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def report_of(plumb, artifact):
    return plumb.json("info", artifact)["models"][0]["int8"]


def precisions(plumb, artifact):
    return {layer["name"]: layer["precision"] for layer in report_of(plumb, artifact)["layers"]}


def classifier(path, offset=0, tail=(), outputs=None):
    """From x through two layers to 40 logits that all have an offset."""
    weights = {"w0": noise(24, 48) / 5, "w1": noise(48, 40, seed=1) / 5, "b1": np.full(40, offset, np.float32)}
    nodes = [
        helper.make_node("MatMul", ["x", "w0"], ["sum"], "fc0"),
        helper.make_node("Relu", ["sum"], ["hidden"]),
        helper.make_node("Gemm", ["hidden", "w1", "b1"], ["logits"], "fc1"),
        *tail,
    ]
    weights["k"] = np.array([5])
    return save_model(path, nodes, [declare("x", ["n", 24])], outputs or [declare("logits", ["n", 40])], weights)


@pytest.fixture(autouse=True)
def samples(tmp_path):
    np.savez(tmp_path / "samples.npz", x=noise(200, 24, seed=2))


def test_an_offset_is_no_signal(plumb, tmp_path):
    plain, offset = (report_of(plumb, plumb.compile(classifier(tmp_path / "m.onnx", each), *INT8)) for each in (0, -7))
    assert offset["outputs"][0]["sqnr_db"] == pytest.approx(plain["outputs"][0]["sqnr_db"], abs=0.3)
    assert 0.9 < plain["outputs"][0]["agreement"] <= 1 and 0 < plain["outputs"][0]["largest_error"] < 0.2
    assert [each["name"] for each in plain["inputs"]] == ["x"] and plain["modelled_speedup"] > 1


def test_verify_fails_a_model_that_was_calibrated_on_another_scale(plumb, tmp_path):
    source = classifier(tmp_path / "m.onnx", -7)
    np.savez(tmp_path / "samples.npz", x=255 * noise(200, 24))
    np.savez(tmp_path / "real.npz", x=noise(1, 24))
    report = plumb.json(
        "verify", plumb.compile(source, *INT8), "--against", source, "-i", "real.npz", "-b", "cpu", status=1
    )
    assert report["compared"][-1]["sqnr_db"] > 14
    assert "without what the model gives for any input" in report["findings"][0]["message"]


def test_a_validation_set_shows_samples_of_another_scale(plumb, tmp_path):
    source = classifier(tmp_path / "m.onnx", -7)
    np.savez(tmp_path / "real.npz", x=20 * noise(50, 24))
    result = plumb.json("compile", source, "-o", "x.plumb", *INT8, "--validation", "real.npz", status=1)
    assert "same preprocessing" in result["error"] and result["int8"]["inputs"][0]["clipped"] > 0.5


def test_a_validation_set_with_labels(plumb, tmp_path):
    source = classifier(tmp_path / "m.onnx")
    x = noise(600, 24, seed=3)
    labels = run_onnx(source, {"x": x})["logits"].argmax(1)
    labels[:150] = (labels[:150] + 20) % 40
    np.savez(tmp_path / "judged.npz", x=x)
    np.save(tmp_path / "labels.npy", labels)
    artifact = plumb.compile(source, *INT8, "--validation", "judged.npz", "--labels", "labels.npy")
    report = report_of(plumb, artifact)
    assert (report["calibration_samples"], report["held_out_samples"]) == (200, 600)
    assert report["outputs"][0]["float_accuracy"] == 0.75
    assert report["outputs"][0]["accuracy"] == np.mean(plumb.run(artifact, {"x": x})["logits"].argmax(1) == labels)
    assert "--validation" in plumb.error("compile", source, "-o", "x.plumb", *INT8, "--labels", "labels.npy")


@pytest.mark.parametrize("op", ["TopK", "ArgMax"])
def test_picking_the_best_scores_changes_no_choice(plumb, tmp_path, op):
    tail = helper.make_node("TopK", ["logits", "k"], ["values", "classes"])
    outputs = [declare("values", ["n", 5]), declare("classes", ["n", 5], np.int64)]
    if op == "ArgMax":
        tail, outputs = (
            helper.make_node("ArgMax", ["logits"], ["classes"], axis=1),
            [declare("classes", None, np.int64)],
        )
    source = classifier(tmp_path / "m.onnx", tail=[tail], outputs=outputs)
    artifact = plumb.compile(source, *INT8)
    assert precisions(plumb, artifact) == {"fc0": "int8", "fc1": "int8"}
    assert report_of(plumb, artifact)["outputs"][-1]["agreement"] == 1
    verify = ("verify", artifact, "--against", source, "-b", "cpu", "-i")
    plumb(*verify, "samples.npz")
    np.savez(tmp_path / "faint.npz", x=noise(50, 24) / 200)
    assert "classes" in [finding["tensor"] for finding in plumb.json(*verify, "faint.npz", status=1)["findings"]]
    assert "cannot hold" in plumb("compile", source, "-o", "x.plumb", *INT8, "--min-sqnr", 70, status=1).stderr


def test_a_floor_for_one_output(plumb, tmp_path):
    outputs = [declare("hidden", ["n", 48]), declare("logits", ["n", 40])]
    source = classifier(tmp_path / "m.onnx", outputs=outputs)
    artifact = plumb.compile(source, *INT8, "--min-sqnr", 10, "--min-sqnr", "hidden=80")
    assert precisions(plumb, artifact) == {"fc0": "float", "fc1": "int8"}
    assert [output["min_sqnr_db"] for output in report_of(plumb, artifact)["outputs"]] == [80, 10]
    assert "'hidden'" in plumb.error("compile", source, "-o", "x.plumb", *INT8, "--min-sqnr", "hiden=30")


def test_too_few_or_too_alike_samples_prove_no_floor(plumb, tmp_path):
    command = ("compile", classifier(tmp_path / "m.onnx"), "-o", "x.plumb", *INT8)
    for x, words in ((noise(7, 24), "too few"), (noise(1, 24) + noise(50, 24) / 100, "too alike")):
        np.savez(tmp_path / "samples.npz", x=x)
        assert words in plumb(*command, status=1).stderr
        assert not (tmp_path / "x.plumb").exists()
    plumb(*command, "--min-sqnr", 0)


@pytest.mark.parametrize("start", [0, 0.01])
def test_a_layer_that_reads_an_unseen_state_stays_in_float(plumb, tmp_path, start):
    nodes = [
        helper.make_node("MatMul", ["x", "w0"], ["seen"], "first"),
        helper.make_node("Concat", ["seen", "state"], ["both"], axis=1),
        helper.make_node("MatMul", ["both", "w1"], ["y"], "joined"),
    ]
    inputs = [declare("x", ["n", 24]), declare("state", ["n", 8])]
    source = save_model(
        tmp_path / "m.onnx", nodes, inputs, [declare("y", ["n", 8])], {"w0": noise(24, 8) / 5, "w1": noise(16, 8)}
    )
    np.savez(tmp_path / "samples.npz", x=noise(50, 24), state=np.full((50, 8), start, np.float32))
    artifact = plumb.compile(source, *INT8)
    assert precisions(plumb, artifact) == {"first": "int8", "joined": "float"}
    feed = {"x": noise(4, 24), "state": 30 * noise(4, 8)}
    assert sqnr(plumb.run(artifact, feed)["y"], run_onnx(source, feed)["y"]) > 40


@pytest.mark.parametrize("op", ["MatMul", "Conv"])
def test_an_input_with_outliers_gets_16_bits(plumb, tmp_path, op):
    """A rare huge value at any channel, which Tanh then flattens, leaves 8 bits nothing for the others."""
    shape, kernel = ([1, 32, 250], []) if op == "MatMul" else ([1, 250, 5, 7], [3, 3])
    weights = {f"w{i}": noise(250, 250, *kernel, seed=i) / 50 for i in range(2)}
    pads = {"pads": [1] * 4} if kernel else {}
    nodes = [
        helper.make_node(op, ["x", "w0"], ["sum"], "wide", **pads),
        helper.make_node("Tanh", ["sum"], ["flat"]),
        helper.make_node(op, ["flat", "w1"], ["y"], "narrow", **pads),
    ]
    source = save_model(tmp_path / "m.onnx", nodes, [declare("x", shape)], [declare("y", shape)], weights)
    x = noise(41, *shape[1:])
    x[np.random.default_rng(1).random(x.shape) < 0.001] *= 60
    np.savez(tmp_path / "samples.npz", x=x[1:])
    flags = (*INT8, "--calibration-method", "minmax")
    artifact = plumb.compile(source, *flags)
    assert precisions(plumb, artifact) == {"wide": "int16", "narrow": "int8"}
    feed = {"x": x[:1]}
    got = plumb.run(artifact, feed)["y"]
    assert sqnr(got, run_onnx(source, feed)["y"]) > 20
    for backend in available_backends():
        plumb("verify", artifact, "-i", "run_inputs.npz", "-b", backend)
    plumb("compile", source, "-o", "qdq.onnx", *flags)
    onnx.checker.check_model(tmp_path / "qdq.onnx", full_check=True)
    assert sqnr(got, run_onnx(tmp_path / "qdq.onnx", feed)["y"]) > 40


def test_a_depthwise_layer_with_unlike_channels_stays_in_float_between_int8_products(plumb, tmp_path):
    gains = np.geomspace(0.01, 3, 96, dtype=np.float32).reshape(96, 1, 1, 1)
    weights = {
        "expand": noise(96, 40, 1, 1) / 6 * gains,
        "taps": noise(96, 1, 3, 3) / 3 / gains * gains[::-1],
        "project": noise(40, 96, 1, 1) / 10 / gains[::-1].reshape(1, 96, 1, 1),
    }
    nodes = [
        helper.make_node("Conv", ["x", "expand"], ["a"], "expand"),
        helper.make_node("HardSwish", ["a"], ["b"]),
        helper.make_node("Conv", ["b", "taps"], ["c"], "depthwise", group=96, pads=[1] * 4),
        helper.make_node("HardSwish", ["c"], ["d"]),
        helper.make_node("GlobalAveragePool", ["d"], ["mean"]),
        helper.make_node("Sigmoid", ["mean"], ["gate"]),
        helper.make_node("Mul", ["d", "gate"], ["e"]),
        helper.make_node("Conv", ["e", "project"], ["f"], "project"),
        helper.make_node("Add", ["f", "x"], ["y"]),
    ]
    ends = [[declare(name, ["n", 40, 9, 11])] for name in "xy"]
    source = save_model(tmp_path / "m.onnx", nodes, *ends, weights)
    np.savez(tmp_path / "samples.npz", x=noise(30, 40, 9, 11))
    artifact = plumb.compile(source, *INT8, "--min-sqnr", 27)
    assert precisions(plumb, artifact) == {"expand": "int8", "depthwise": "float", "project": "int8"}
    feed = {"x": noise(3, 40, 9, 11, seed=7)}
    assert sqnr(plumb.run(artifact, feed)["y"], run_onnx(source, feed)["y"]) > 26
    for threads in (1, 3):
        report = plumb.json(
            "verify", artifact, "--against", source, "-i", "run_inputs.npz", "-b", "cpu", "--threads", threads
        )
    assert {"int8_pointwise+depthwise+mean", "scale+quantize"} <= {
        step["kernel"] for step in report["backends"][0]["steps"]
    }
