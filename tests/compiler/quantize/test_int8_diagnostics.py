"""`--dump`, `verify` and memory use for models that Plumb quantises."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper
from support.command import save_arrays
from support.onnx_runtime import run_onnx, sqnr
from support.small_models import cnn_model, declare, save_model

INT8 = ("--int8", "--calibration", "samples.npz")
IMAGES = np.random.default_rng(0).normal(size=(41, 8, 12, 10)).astype(np.float32)


@pytest.fixture(autouse=True)
def data(tmp_path):
    np.savez(tmp_path / "samples.npz", image=IMAGES[:40])
    np.savez(tmp_path / "unseen.npz", image=IMAGES[40:])


def branching_model(path):
    """Has a table, a sum, a pool and a Concat between its layers."""
    rng = np.random.default_rng(1)
    weights = {f"w{i}": rng.normal(0, 0.3, (8, 16 if i == 2 else 8, 1, 1)).astype(np.float32) for i in range(3)}
    nodes = [
        helper.make_node("Conv", ["image", "w0"], ["first"]),
        helper.make_node("Tanh", ["first"], ["curved"]),
        helper.make_node("Conv", ["curved", "w1"], ["second"]),
        helper.make_node("Add", ["second", "curved"], ["sum"]),
        helper.make_node("Concat", ["sum", "first"], ["joined"], axis=1),
        helper.make_node("MaxPool", ["joined"], ["pooled"], kernel_shape=[2, 2]),
        helper.make_node("Conv", ["pooled", "w2"], ["y"]),
    ]
    return save_model(path, nodes, [declare("image", [1, 8, 12, 10])], [declare("y", [1, 8, 11, 9])], weights)


def dump(plumb, model, folder):
    plumb("run", model, "-i", "unseen.npz", "--dump", folder)
    index = json.loads((plumb.folder / folder / "index.json").read_text())
    return {name: np.load(plumb.folder / folder / file) for name, file in index.items()}


def test_inner_tensors_keep_their_names_and_real_values(plumb, tmp_path):
    source = branching_model(tmp_path / "m.onnx")
    artifact = plumb.compile(source, *INT8)
    want, got = dump(plumb, source, "float"), dump(plumb, artifact, "int8")
    assert got.keys() == want.keys()
    for name, tensor in want.items():
        assert (got[name].dtype, got[name].shape) == (tensor.dtype, tensor.shape)
        assert sqnr(got[name], tensor) > 25, name
    report = plumb.json("verify", artifact, "--against", source, "-i", "unseen.npz", "-b", "cpu")
    assert {row["tensor"] for row in report["compared"]} == want.keys()
    assert plumb.json("verify", artifact, "--compare", "int8")["findings"] == []


def test_equalised_tensors_keep_marked_names(plumb, tmp_path):
    rng = np.random.default_rng(2)
    gains = np.geomspace(0.03, 1, 8, dtype=np.float32).reshape(8, 1, 1, 1)
    first, second = rng.normal(size=(2, 8, 8, 1, 1)).astype(np.float32)
    nodes = [
        helper.make_node("Conv", ["image", "w0"], ["sum"]),
        helper.make_node("Relu", ["sum"], ["hidden"]),
        helper.make_node("MaxPool", ["hidden"], ["pooled"], kernel_shape=[2, 2]),
        helper.make_node("Conv", ["pooled", "w1"], ["y"]),
    ]
    weights = {"w0": first * gains, "w1": second / gains.reshape(1, 8, 1, 1)}
    source = save_model(tmp_path / "m.onnx", nodes, [declare("image", [1, 8, 12, 10])], [declare("y", None)], weights)
    artifact = plumb.compile(source, *INT8)
    assert [layer["name"] for layer in plumb.json("info", artifact)["models"][0]["int8"]["layers"]] == ["sum", "y"]
    assert dump(plumb, artifact, "int8")["pooled.equalised"].dtype == np.float32
    assert plumb.json("verify", artifact, "--compare", "int8")["findings"] == []
    rows = plumb.json("verify", artifact, "--against", source, "-i", "unseen.npz", "-b", "cpu")["compared"]
    assert 25 < next(row["sqnr_db"] for row in rows if row["tensor"] == "pooled.equalised") < 60

    plumb("compile", source, "-o", "qdq.onnx", *INT8, "--keep-float", "pooled")
    rounded = [
        node.input[0] for node in onnx.load(tmp_path / "qdq.onnx").graph.node if node.op_type == "QuantizeLinear"
    ]
    assert rounded == ["image", "pooled.equalised"]


def test_scores_that_share_a_scale_with_boxes_are_a_finding(plumb, tmp_path):
    ends = [declare("x", [1, 6, 50])], [declare("y", [1, 6, 50])]
    save_model(tmp_path / "float.onnx", [helper.make_node("Abs", ["x"], ["y"])], *ends)
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "scale"], ["levels"]),
        helper.make_node("DequantizeLinear", ["levels", "scale"], ["y"]),
    ]
    save_model(tmp_path / "vendor.onnx", nodes, *ends, {"scale": np.float32(2.5)})
    verify = ("verify", "vendor.onnx", "--against", "float.onnx", "-b", "cpu", "-i", "x.npy")
    values = np.random.default_rng(0).uniform(0, 630, (1, 6, 50)).astype(np.float32)
    np.save(tmp_path / "x.npy", values)
    assert plumb.json(*verify)["ok"]
    values[:, 4:] /= 630
    np.save(tmp_path / "x.npy", values)
    (finding,) = plumb.json(*verify, status=1)["findings"]
    assert (finding["kind"], "index 4 of axis 1" in finding["message"]) == ("precision", True)


def test_negative_inputs_after_a_positive_calibration_are_saturation(plumb, tmp_path):
    source = cnn_model(tmp_path / "cnn.onnx")
    np.savez(tmp_path / "samples.npz", image=np.abs(IMAGES[:40]))
    report = plumb.json(
        "verify", plumb.compile(source, *INT8), "--against", source, "-i", "unseen.npz", "-b", "cpu", status=1
    )
    assert [(finding["kind"], finding["tensor"]) for finding in report["findings"]] == [("saturation", "image")]


def test_a_wrong_inner_tensor_is_named(plumb, tmp_path):
    artifact = plumb.compile(cnn_model(tmp_path / "cnn.onnx"), *INT8, "--encodings", "unequalised.json")
    tensors = dump(plumb, artifact, "int8")
    save_arrays(tmp_path / "device.npz", tensors | {"relu1_out": tensors["relu1_out"].transpose(0, 2, 3, 1).ravel()})
    findings = plumb.json("verify", artifact, "--compare", "device.npz", status=1)["findings"]
    assert [(finding["kind"], finding["tensor"]) for finding in findings] == [("layout", "relu1_out")]


def test_verify_takes_real_numbers_for_int8_inputs(plumb, tmp_path):
    source = cnn_model(tmp_path / "cnn.onnx")
    artifact = plumb.compile(source, *INT8, "--io", "int8")
    verify = ("verify", artifact, "--against", source, "-b", "cpu", "-i")
    got, want = plumb.run(artifact, "unseen.npz", "--float-io"), run_onnx(source, {"image": IMAGES[40:]})
    measured = sqnr(got["relu3_out"], want["relu3_out"])
    assert plumb.json(*verify, "unseen.npz")["compared"][-1]["sqnr_db"] == pytest.approx(measured, abs=0.1)
    np.savez(tmp_path / "loud.npz", image=20 * IMAGES[40:])
    findings = plumb.json(*verify, "loud.npz", status=1)["findings"]
    assert [(finding["kind"], finding["tensor"]) for finding in findings] == [("saturation", "image")]
    assert "--float-io" in plumb.error("run", artifact, "-i", "unseen.npz")


def peak_mib(plumb, *arguments):
    """Through a small process, since a child's peak starts from the size of the one that forked it."""
    watch = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
    watch += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-S", "-c", watch, plumb.program, *arguments]
    return int(subprocess.run(command, cwd=plumb.folder, capture_output=True, check=True).stdout) / 1024


@pytest.mark.parametrize("form", ["samples.npz", "compressed.npz", "samples.npy", "folder"])
def test_calibration_memory_does_not_grow_with_the_samples(plumb, tmp_path, form):
    shape = [1, 4, 256, 256]  # 1 MiB
    weights = {"w": np.ones((1, 4, 1, 1), np.float32)}
    node = helper.make_node("Conv", ["x", "w"], ["y"], strides=[8, 8])
    save_model(tmp_path / "m.onnx", [node], [declare("x", shape)], [declare("y", [1, 1, 32, 32])], weights)
    (tmp_path / "folder").mkdir()
    sample = np.resize(IMAGES[0], shape)
    peaks = []
    for count in (40, 120):
        samples = np.broadcast_to(sample, [count, *shape[1:]])
        if form == "folder":
            for i in range(count):
                np.save(tmp_path / form / str(i), sample)
        elif form == "samples.npy":
            np.save(tmp_path / form, samples)
        else:
            (np.savez if form == "samples.npz" else np.savez_compressed)(tmp_path / form, x=samples)
        peaks.append(
            peak_mib(plumb, "compile", "m.onnx", "-o", "m.plumb", "--int8", "--calibration", form, "--min-sqnr", "0")
        )
    assert peaks[1] - peaks[0] < 8, "80 MiB more data"
