"""Looking inside a run, and steering it: --dump, --pin-cpu and the self-test."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.command import assert_outputs_match, available_backends, save_arrays, tolerance_of
from support.real_models import RealModel
from support.small_models import cnn_model, declare, save_model


@pytest.mark.parametrize("backend", available_backends())
@pytest.mark.parametrize("name", ["seed_ssd_permute_flatten", "awkward_names", "yunet"])
def test_a_dump_has_the_sources_names_and_layout(plumb, shared, tmp_path, name, backend):
    model = RealModel(shared, name)
    plumb("run", model.path, "-i", model.inputs_file, "-b", backend, "--dump", "dump")
    index = json.loads((tmp_path / "dump/index.json").read_text())
    statuses = {entry["name"]: entry["status"] for entry in json.loads((tmp_path / "dump/layers.json").read_text())}
    tensors = model.every_tensor()
    dumped = {name: np.load(tmp_path / "dump" / index[name]) for name in tensors if name in index}
    assert_outputs_match(dumped, {name: tensors[name] for name in dumped}, tolerance_of(model.path.parent))
    assert set(model.expected) <= set(index) and 2 * len(dumped) > len(tensors)
    assert {name for name, status in statuses.items() if status != "folded"} == set(index)
    assert plumb.json("verify", model.path, "--compare", "dump")["ok"]


def test_a_dump_tells_fused_from_folded_tensors(plumb, tmp_path):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["conv"]),
        helper.make_node("Mul", ["conv", "two"], ["doubled"]),
        helper.make_node("Relu", ["doubled"], ["y"]),
    ]
    weights = {"w": np.ones((8, 8, 1, 1), np.float32), "two": np.float32(2)}
    model = save_model(tmp_path / "m.onnx", nodes, [declare("x", [1, 8, 4, 4])], [declare("y", [1, 8, 4, 4])], weights)
    plumb.run(model, {"x": -np.ones((1, 8, 4, 4), np.float32)}, "--dump", "dump")
    statuses = {entry["name"]: entry["status"] for entry in json.loads((tmp_path / "dump/layers.json").read_text())}
    assert statuses == {"x": "input", "conv": "folded", "doubled": "recomputed", "y": "computed"}
    assert (np.load(tmp_path / "dump/doubled.npy") == -16).all()


@pytest.mark.parametrize("backend", [name for name in available_backends() if name != "cpu"])
def test_pinned_nodes_run_on_the_cpu(plumb, tmp_path, backend):
    model = cnn_model(tmp_path / "cnn.onnx")
    inputs = {"image": np.random.default_rng(0).normal(size=(1, 8, 12, 10)).astype(np.float32)}
    flags = ["-b", backend, "--pin-cpu", "conv1,relu2_out"]
    assert_outputs_match(plumb.run(model, inputs, *flags), plumb.run(model, inputs), 1e-4)
    fallbacks = plumb.json("run", model, *flags)["fallbacks"]
    assert [fallback["node"] for fallback in fallbacks if "pinned" in fallback["reason"]] == ["conv1", "relu2"]
    assert "did you mean 'conv1'" in plumb.error("run", model, "-b", backend, "--pin-cpu", "Conv1")
    assert "allow fallback" in plumb.error("run", model, *flags, "--no-fallback")


def test_a_self_test_travels_in_the_artifact(plumb, tmp_path):
    source = cnn_model(tmp_path / "cnn.onnx")
    assert "no self-test" in plumb.error("run", source, "--self-test")
    save_arrays(tmp_path / "inputs.npz", {"image": np.ones((2, 8, 12, 10), np.float32)})
    artifact = plumb.compile(source, "--self-test", "inputs.npz")
    answer = plumb.run(artifact, "inputs.npz", "-b", "reference")["relu3_out"]
    report = plumb.json("verify", artifact)
    assert (
        "on cpu, the stored self-test passes" in report["notes"]
        and report["backends"][0]["outputs"][0]["shape"][0] == 2
    )
    for _ in range(2):
        plumb("run", artifact, "--self-test-record", "record.txt")
    assert (tmp_path / "record.txt").read_text().count("passed on cpu") == 1

    artifact.write_bytes(artifact.read_bytes().replace(answer.tobytes(), (answer + 1).tobytes()))
    assert "no backend passes" in plumb.error("run", artifact, "--mmap", "--self-test-record", "record.txt")
    assert any(
        "self-test fails" in finding["message"] for finding in plumb.json("verify", artifact, status=1)["findings"]
    )


@pytest.fixture
def tested(plumb, tmp_path):
    """An artifact whose self-test has a batch of 2."""
    save_arrays(tmp_path / "inputs.npz", {"image": np.ones((2, 8, 12, 10), np.float32)})
    return plumb.compile(cnn_model(tmp_path / "cnn.onnx"), "--self-test", "inputs.npz")


def test_a_self_test_that_a_change_spoils_is_left_out_with_a_warning(plumb, tested):
    for flags in (["--shape", "1x8x12x10"], ["--output-nodes", "relu1"]):
        assert "self-test is left out" in plumb("compile", tested, *flags, "-o", "changed.plumb").stderr
        assert plumb.json("verify", "changed.plumb", "-b", "cpu")["ok"]
    assert plumb("compile", tested, "--shape", "2x8x12x10", "-o", "fixed.plumb").stderr == ""
    plumb("run", "fixed.plumb", "--self-test")


def test_a_self_test_loads_no_driver_that_is_not_listed(plumb, tested, monkeypatch):
    monkeypatch.setenv("LD_DEBUG", "files")
    loaded = plumb("run", tested, "--self-test-record", "record.txt").stderr
    assert "libc.so" in loaded and "libvulkan" not in loaded and "libOpenCL" not in loaded


def test_inputs_alone_prove_nothing(plumb, tested):
    assert "only inputs" in plumb.error("verify", tested, "--compare", "inputs.npz")


def test_wrong_self_test_inputs_leave_no_file(plumb, tmp_path):
    save_arrays(tmp_path / "inputs.npz", {"picture": np.ones(3, np.float32)})
    assert "'image'" in plumb.error(
        "compile", cnn_model(tmp_path / "cnn.onnx"), "--self-test", "inputs.npz", "-o", "m.plumb"
    )
    assert not (tmp_path / "m.plumb").exists()


def test_tensors_that_would_overflow_fp16_are_named(plumb):
    nodes = [helper.make_node("Mul", ["x", "large"], ["big"]), helper.make_node("Tanh", ["big"], ["y"])]
    model = save_model(
        plumb.folder / "m.onnx", nodes, [declare("x", [40])], [declare("y", [40])], {"large": np.float32(1e6)}
    )
    assert any("fp16 would overflow: 'big'" in note for note in plumb.json("verify", model)["notes"])


@pytest.mark.parametrize(
    ("name", "every"),
    [
        ("go1_policy", 1),
        ("yunet", 30),
        pytest.param("yunet", 1, marks=pytest.mark.slow),
        pytest.param("ultraface_onnx", 1, marks=pytest.mark.slow),
    ],
)
def test_a_wrong_weight_in_any_layer_of_a_real_model_is_traced(plumb, shared, tmp_path, name, every):
    model = RealModel(shared, name)
    layers = [node for node in onnx.load(model.path).graph.node if node.op_type in ("Conv", "Gemm")]
    assert len(layers) > 3
    for layer in layers[::every]:
        proto = onnx.load(model.path)
        weight = next(tensor for tensor in proto.graph.initializer if tensor.name == layer.input[1])
        values = numpy_helper.to_array(weight)
        weight.CopyFrom(
            numpy_helper.from_array(
                np.where(values == values.max(), 2 * values, values) * np.float32(1.01), weight.name
            )
        )
        for node in proto.graph.node:
            node.name = "culprit" if node.output == layer.output else node.name
        onnx.save(proto, tmp_path / "damaged.onnx")
        report = plumb.json(
            "verify", "damaged.onnx", "--against", model.path, "-i", model.inputs_file, "-b", "cpu", status=1
        )
        assert "culprit" in report["backends"][0]["first_bad"]["nodes"], layer.output
