"""The backend of examples/onednn_backend, through the command."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from plugin_builds import follow_readme
from support.command import REAL_MODEL_TOLERANCE, ROOT, assert_outputs_match
from support.installed import output_of
from support.onnx_runtime import run_onnx
from support.real_models import RealModel
from support.small_models import cnn_model, declare, save_model

import plumbnn

FASHION = ROOT / "examples" / "fashion" / "fashion_cnn.onnx"
IMAGE = {"image": np.random.default_rng(0).random((1, 1, 28, 28), np.float32)}


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return follow_readme("onednn_backend", tmp_path_factory.mktemp("onednn"))


@pytest.fixture
def on_onednn(library):
    return ("--plugin", library, "-b", "onednn")


def traced_run(plumb, model, *flags):
    """The warnings, other than of fallbacks, and the events of the trace."""
    result = plumb("run", model, "--trace", "trace.json", *flags)
    events = json.loads((plumb.folder / "trace.json").read_text())["traceEvents"]
    warnings = [line for line in result.stderr.splitlines() if line.startswith("warning") and "back to" not in line]
    return warnings, events


def origins(events):
    return {event["args"]["from"] for event in events if event.get("cat") == "compile"}


def test_it_links_nothing_of_plumb(library):
    assert "libplumb" not in output_of("objdump", "-p", library).replace(library.name, "")


def test_python_finds_it(library):
    assert "onednn" in [backend["name"] for backend in plumbnn.devices(plugins=library)["backends"]]
    with pytest.warns(plumbnn.PlumbWarning, match="falls back"):
        session = plumbnn.Session(FASHION, backends="onednn,cpu", plugins=library)
        assert_outputs_match(session.run(IMAGE), run_onnx(FASHION, IMAGE), 1e-4)
    assert session.placement["onednn"] >= 5


def test_it_exists_only_when_it_is_named(plumb, library):
    assert "--plugin" in plumb.error("run", FASHION, "-b", "onednn")
    assert "onednn" not in plumb("devices").stdout
    listed = plumb.json("devices", "--plugin", library, "--plugin", library)["backends"][-1]
    assert (listed["name"], listed["available"]) == ("onednn", True)
    assert "oneDNN" in listed["devices"][0]["name"]


def test_it_takes_its_place_in_the_preference_list(plumb, library):
    first = plumb.json("run", FASHION, "--plugin", library, "-b", "OneDNN,cpu")
    assert first["placement"]["onednn"] > first["placement"]["cpu"] > 0
    assert all(each["reason"].startswith("onednn: ") for each in first["fallbacks"])
    assert list(plumb.json("run", FASHION, "--plugin", library, "-b", "cpu,onednn")["placement"]) == ["cpu"]
    assert "onednn: " in plumb.error("run", FASHION, "--plugin", library, "-b", "onednn", "--no-fallback")
    assert "no device 1" in plumb.error("run", FASHION, "--plugin", library, "-b", "onednn", "--device", "1")


@pytest.mark.parametrize("name", ["ultraface_onnx", "yunet", "go1_policy", "ppocr_cls"])
def test_real_models_run_and_verify(plumb, shared, on_onednn, name):
    model = RealModel(shared, name)
    assert_outputs_match(plumb.run(model.path, model.inputs_file, *on_onednn), model.expected, REAL_MODEL_TOLERANCE)
    fallen = plumb.json("run", model.path, "-i", model.inputs_file, *on_onednn)["fallbacks"]
    assert not {"Conv", "Gemm"} & {each["op"] for each in fallen}
    if name == "yunet":
        assert plumb.json("verify", model.path, "-i", model.inputs_file, *on_onednn)["ok"]


WINDOWS = [
    ("Conv", {"strides": [2, 1], "pads": [0, 1, 2, 0], "dilations": [1, 2]}),
    ("Conv", {"strides": [2, 2], "auto_pad": "SAME_UPPER", "group": 2}),
    ("Conv", {"strides": [2, 2], "auto_pad": "SAME_LOWER", "group": 4}),
    ("MaxPool", {"strides": [2, 2], "ceil_mode": 1}),
    ("AveragePool", {"strides": [2, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1}),
    ("AveragePool", {"strides": [2, 3], "pads": [1, 1, 1, 1], "count_include_pad": 1}),
]


@pytest.mark.parametrize(("op", "attributes"), WINDOWS)
def test_windows_agree_with_onnx_runtime(plumb, tmp_path, on_onednn, op, attributes):
    rng = np.random.default_rng(1)
    filters = rng.normal(size=(8, 4 // attributes.get("group", 1), 3, 3)).astype(np.float32)
    weights = {"w": filters} if op == "Conv" else {}
    node = helper.make_node(op, ["x", *weights], ["y"], "layer", kernel_shape=[3, 3], **attributes)
    model = save_model(tmp_path / "m.onnx", [node], [declare("x", [2, 4, 10, 8])], [declare("y", None)], weights)
    inputs = {"x": rng.normal(size=(2, 4, 10, 8)).astype(np.float32)}
    assert_outputs_match(plumb.run(model, inputs, *on_onednn), run_onnx(model, inputs), 1e-5)
    assert plumb.json("run", model, *on_onednn)["placement"]["onednn"] == 1


def test_verify_checks_it_step_by_step(plumb, tmp_path, library, on_onednn):
    model = cnn_model(tmp_path / "cnn.onnx")
    report = plumb("verify", model, "--plugin", library).stdout
    assert report.count("onednn.Conv") == 4
    assert report.endswith("PASS\n")
    damaged = plumb.compile(cnn_model(tmp_path / "damaged.onnx", damaged=2), "--shape", "image=1x8x12x10", *on_onednn)
    assert (
        "the first wrong tensor is 'relu2_out'"
        in plumb("verify", damaged, "--against", model, *on_onednn, status=1).stdout
    )


def test_pins_and_profiles_reach_its_steps(plumb, tmp_path, on_onednn):
    model = cnn_model(tmp_path / "cnn.onnx")
    profile = plumb.json("bench", model, *on_onednn, "--pin-cpu", "conv1", "--profile", "--runs", "1")["profile"]
    backends = {node: step["backend"] for step in profile["steps"] for node in step["nodes"]}
    assert [backends[f"conv{i}"] for i in (1, 2, 3)] == ["cpu", "onednn", "onednn"]


def test_the_trace_has_its_layers(plumb, tmp_path, on_onednn):
    _, events = traced_run(plumb, cnn_model(tmp_path / "cnn.onnx"), *on_onednn)
    layers = [event["name"] for event in events if event["args"].get("kernel") == "onednn.Conv"]
    assert layers == [f"conv{i}+relu{i}" for i in range(4)]
    assert origins(events) == {"graph"}


def test_the_blob_is_stored_and_used(plumb, on_onednn):
    artifact = plumb.compile(FASHION, *on_onednn)
    assert plumb.json("info", artifact)["models"][0]["backend_blobs"]["onednn"] > FASHION.stat().st_size / 2
    warnings, events = traced_run(plumb, artifact, "--trusted", *on_onednn)
    assert (warnings, origins(events)) == ([], {"artifact"})
    for flags in (on_onednn, ()):
        assert_outputs_match(plumb.run(artifact, IMAGE, "--trusted", *flags), run_onnx(FASHION, IMAGE), 1e-4)
    (warning,), events = traced_run(plumb, artifact, *on_onednn)
    assert "--trusted" in warning and origins(events) == {"graph"}
    plumb("compile", artifact, "-o", "copy.plumb")
    assert origins(traced_run(plumb, "copy.plumb", "--trusted", *on_onednn)[1]) == {"artifact"}
    assert "add -b onednn" in plumb("compile", artifact, "--strip-nodes", "Softmax", "-o", "cut.plumb").stderr
    assert plumb.json("info", "cut.plumb")["models"][0]["backend_blobs"] == {}


def test_it_passes_a_self_test_whose_shapes_the_blob_has(plumb, on_onednn):
    np.save(plumb.folder / "three.npy", np.repeat(IMAGE["image"], 3, 0))
    artifact = plumb.compile(FASHION, "--self-test", "three.npy", *on_onednn)
    warnings, events = traced_run(plumb, artifact, "--trusted", "-i", "three.npy", "--self-test", *on_onednn)
    assert (warnings, origins(events)) == ([], {"artifact"})


def test_a_blob_for_other_shapes_or_a_damaged_one_is_one_warning(plumb, on_onednn):
    artifact = plumb.compile(FASHION, *on_onednn)
    (warning,), events = traced_run(plumb, artifact, "--trusted", "--shape", "image=2x1x28x28", *on_onednn)
    assert ("other shapes" in warning, origins(events)) == (True, {"graph"})
    artifact.write_bytes(artifact.read_bytes()[:-1] + b"\x55")
    (warning,), events = traced_run(plumb, artifact, "--trusted", *on_onednn)
    assert ("damaged" in warning, origins(events)) == (True, {"graph"})


@pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="needs two x86 instruction sets")
def test_a_blob_from_another_processor_is_one_warning(plumb, on_onednn, monkeypatch):
    with monkeypatch.context() as older:
        older.setenv("DNNL_MAX_CPU_ISA", "SSE41")
        artifact = plumb.compile(FASHION, *on_onednn)
    (warning,), _ = traced_run(plumb, artifact, "--trusted", *on_onednn)
    assert "another processor" in warning
    assert_outputs_match(plumb.run(artifact, IMAGE, "--trusted", *on_onednn), run_onnx(FASHION, IMAGE), 1e-4)
