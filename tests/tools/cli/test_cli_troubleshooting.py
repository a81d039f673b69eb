"""The commands of docs/troubleshooting.md, as they are printed, each on a model with that symptom."""

import numpy as np
import onnx
import pytest
from support.command import ROOT, assert_outputs_match, load_arrays, save_arrays
from support.manual import shell_lines
from support.onnx_runtime import run_onnx
from support.small_models import cnn_model, declare

SECTIONS = (ROOT / "docs" / "troubleshooting.md").read_text().split("\n## ")[1:]


@pytest.fixture
def follow(plumb, tmp_path):
    """Runs the commands under the heading that has `words`, and returns what they print."""
    model = onnx.load(cnn_model(tmp_path / "model.onnx"))
    model.graph.output.append(declare("relu2_out", ["batch", 8, 12, 10]))
    onnx.save(model, tmp_path / "model.onnx")
    samples = np.random.default_rng(0).normal(size=(17, 8, 12, 10)).astype(np.float32)
    save_arrays(tmp_path / "inputs.npz", {"image": samples[:1]})
    save_arrays(tmp_path / "calibration.npz", {"image": samples[1:]})

    def run(words, *statuses):
        (section,) = [text for text in SECTIONS if words in text.splitlines()[0]]
        commands = [line.removeprefix("plumb ") for line in shell_lines(section)]
        return "".join(plumb(*line.split(), status=code).stdout for line, code in zip(commands, statuses, strict=True))

    return run


def test_every_symptom_has_a_test():
    assert len(SECTIONS) == 6


def test_swapped_outputs(follow, tmp_path):
    outputs = run_onnx(tmp_path / "model.onnx", load_arrays(tmp_path / "inputs.npz"))
    (tmp_path / "device_outputs").mkdir()
    for i, array in enumerate(reversed(outputs.values())):
        array.tofile(tmp_path / "device_outputs" / f"Output_{i}.raw")
    assert follow("swapped", 1).count("finding: order") == 2


def test_a_changed_interface(follow, tmp_path):
    model = onnx.load(tmp_path / "model.onnx")
    model.graph.output.reverse()
    onnx.save(model, tmp_path / "converted.onnx")
    assert "is at position 1, but at 0 in the source" in follow("converted model", 1)


def test_a_gpu_that_differs(follow, tmp_path):
    assert "none wrong" in follow("GPU differs", 0, 0) and not (tmp_path / "repro").exists()


def test_int8_that_was_calibrated_on_other_data(follow, tmp_path):
    assert "PASS" in follow("int8", 0, 0) and "Error by depth" in (tmp_path / "int8.html").read_text()
    save_arrays(tmp_path / "inputs.npz", {"image": 30 * load_arrays(tmp_path / "inputs.npz")["image"]})
    assert "finding: saturation at 'image'" in follow("int8", 0, 1)


def test_seeing_inside(follow, tmp_path):
    follow("inside", 0)
    assert np.load(tmp_path / "layers" / "conv1_out.npy").shape == (1, 8, 12, 10)


def test_memory(follow, tmp_path):
    assert "peak memory" in follow("memory", 0) and "Memory over time" in (tmp_path / "bench.html").read_text()


def test_a_repro_is_the_bad_step_alone(plumb, tmp_path):
    source, damaged = cnn_model(tmp_path / "cnn.onnx"), cnn_model(tmp_path / "damaged.onnx", damaged=2)
    plumb("verify", damaged, "--against", source, "-b", "cpu", "--repro", "repro", status=1)
    step = onnx.load(tmp_path / "repro/model.onnx")
    onnx.checker.check_model(step, full_check=True)
    assert [node.op_type for node in step.graph.node] == ["Conv", "Relu"]
    inputs, expected = load_arrays(tmp_path / "repro/inputs.npz"), load_arrays(tmp_path / "repro/expected.npz")
    assert (list(inputs), list(expected)) == (["relu1_out"], ["relu2_out"])
    assert_outputs_match(run_onnx(step, inputs), expected, 1e-4)
    assert "Driver: cpu: " in (tmp_path / "repro/about.txt").read_text()
    plumb("verify", "repro/model.onnx", "-i", "repro/inputs.npz", "--compare", "repro/got.npz", status=1)


@pytest.mark.usefixtures("follow")
def test_a_requested_change_of_the_interface_is_reported_but_passes(plumb):
    artifact = plumb.compile("model.onnx", "--int8", "--calibration", "calibration.npz", "--io", "int8")
    coding = plumb.json("info", artifact)["models"][0]["inputs"][0]["quantization"]
    levels = np.rint(load_arrays(plumb.folder / "inputs.npz")["image"] / coding["scale"]) + coding["zero_point"]
    np.save(plumb.folder / "levels.npy", levels.clip(-128, 127).astype(np.int8))
    report = plumb.json("verify", artifact, "--against", "model.onnx", "-i", "levels.npy")
    assert report["ok"] and any("is int8" in change for change in report["interface_changes"])
    assert [row["sqnr_db"] > 15 for row in report["compared"] if row["tensor"] == "relu3_out"] == [True]
