"""info, devices, compile and verify, beside the command's."""

import ast
import itertools
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from support.command import available_backends, load_arrays
from support.package import with_package
from support.real_models import RealModel
from support.small_models import cnn_model, declare, save_model

import plumbnn
from plumbnn import _frameworks

IMAGES = np.random.default_rng(0).normal(size=(20, 8, 12, 10)).astype(np.float32)


@pytest.fixture
def cnn(tmp_path):
    return cnn_model(tmp_path / "cnn.onnx")


def without_sizes(document):
    """A software driver sizes its memory by the machine's at the time."""
    for backend in document["backends"]:
        backend["devices"] = [device | {"heaps": None, "largest_buffer": None} for device in backend["devices"]]
    return document


def test_the_documents_are_those_of_the_command(plumb, cnn):
    np.save(plumb.folder / "image.npy", IMAGES[:1])
    assert plumbnn.info(cnn) == plumb.json("info", cnn)
    assert without_sizes(plumbnn.devices()) == without_sizes(plumb.json("devices"))
    assert plumbnn.verify(cnn, IMAGES[:1], backends="cpu") == plumb.json("verify", cnn, "-i", "image.npy", "-b", "cpu")
    assert plumb("--version").stdout.split() == ["plumb", plumbnn.__version__]


def test_info_lists_what_is_unsupported(tmp_path):
    node = helper.make_node("Mystery", ["x"], ["y"], "first")
    path = save_model(tmp_path / "mystery.onnx", [node], [declare("x", [1])], [declare("y", [1])])
    assert [entry["node"] for entry in plumbnn.info(path)["models"][0]["unsupported"]] == ["first"]


def test_compile_writes_the_command_s_bytes(plumb, cnn, tmp_path):
    made = plumbnn.compile(cnn, tmp_path / "ours.plumb", shapes={"image": [2, 8, 12, 10]})
    assert (tmp_path / "ours.plumb").read_bytes() == plumb.compile(cnn, "--shape", "2x8x12x10").read_bytes()
    assert made == plumbnn.info(tmp_path / "ours.plumb")


@pytest.mark.skipif("vulkan" not in available_backends(), reason="needs Vulkan")
def test_compile_stores_what_a_backend_compiles(cnn, tmp_path):
    options = {"shapes": {"image": [1, 8, 12, 10]}, "backends": "Vulkan,", "precision": "fp16"}
    made = plumbnn.compile(cnn, tmp_path / "out.plumb", **options)
    assert list(made["models"][0]["backend_blobs"]) == ["vulkan"]
    tuned = plumbnn.compile(cnn, tmp_path / "out.plumb", tune=True, **options)
    assert tuned["models"][0]["backend_blobs"]["vulkan"] > made["models"][0]["backend_blobs"]["vulkan"]
    with pytest.raises(plumbnn.Error, match="no device 99"):
        plumbnn.compile(cnn, tmp_path / "out.plumb", device=99, **options)


def test_calibration_takes_columns_or_samples(plumb, cnn, tmp_path):
    np.savez(tmp_path / "data.npz", image=IMAGES, labels=np.arange(20))
    flags = ["--calibration-method", "percentile", "--percentile", 99.9, "--min-sqnr", 15, "--keep-float", "conv1"]
    want = plumb.compile(cnn, "--int8", "--calibration", "data.npz", "--io", "int8-outputs", *flags).read_bytes()
    options = {"calibration_method": "percentile", "percentile": 99.9, "min_sqnr": 15, "keep_float": ["conv1"]}
    samples = IMAGES[:, np.newaxis]
    for data in (IMAGES, samples, load_arrays(tmp_path / "data.npz"), list(samples), ({"image": x} for x in samples)):
        plumbnn.compile(cnn, tmp_path / "ours.plumb", int8=True, calibration=data, io="int8-outputs", **options)
        assert (tmp_path / "ours.plumb").read_bytes() == want


def test_calibration_fills_a_fixed_batch_as_the_command_does(plumb, cnn, tmp_path):
    np.save(tmp_path / "data.npy", IMAGES)
    flags = ("--shape", "image=3x8x12x10", "--int8", "--calibration", "data.npy", "--min-sqnr", 0)
    want = plumb.compile(cnn, *flags).read_bytes()
    options = {"shapes": {"image": (3, 8, 12, 10)}, "int8": True, "min_sqnr": 0}
    plumbnn.compile(cnn, tmp_path / "ours.plumb", calibration=IMAGES, **options)
    assert (tmp_path / "ours.plumb").read_bytes() == want
    with pytest.raises(plumbnn.Error, match="takes 3 samples at a time, but the data has 2"):
        plumbnn.compile(cnn, tmp_path / "few.plumb", calibration=IMAGES[:2], **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"int8": True}, "needs calibration"),
        ({"int8": True, "calibration": []}, "needs calibration"),
        ({"calibration": IMAGES}, "need int8=True"),
        ({"min_sqnr": 0}, "need int8=True"),
        ({"precision": "fp16"}, "need backends"),
        ({"tune": True}, "need backends"),
        ({"backends": "vulcan"}, "vulkan"),
        ({"int8": True, "calibration": IMAGES, "io": "int4"}, "int8-inputs"),
        ({"int8": True, "calibration": IMAGES, "calibration_method": "best"}, "entropy"),
        ({"int8": True, "calibration": {"a": IMAGES, "b": IMAGES}}, "none for input 'image'"),
        ({"int8": True, "calibration": [IMAGES[:1], IMAGES[0]]}, "calibration sample 1: input 'image' is"),
        ({"int8": True, "calibration": [{"image": "text"}]}, "'image' is not an array"),
    ],
)
def test_a_compilation_that_fails_writes_nothing(cnn, tmp_path, options, message):
    with pytest.raises(plumbnn.Error, match=message) as raised:
        plumbnn.compile(cnn, tmp_path / "out.plumb", **options)
    assert raised.value.code == "invalid_argument"
    assert list(tmp_path.iterdir()) == [cnn]


def test_a_floor_that_cannot_hold_comes_with_its_report(cnn, tmp_path):
    with pytest.raises(plumbnn.AccuracyError, match="floor of 200 dB") as raised:
        plumbnn.compile(cnn, tmp_path / "out.plumb", int8=True, calibration=IMAGES, min_sqnr=200)
    assert len(pickle.loads(pickle.dumps(raised.value)).report["layers"]) == 4


def test_verify_names_the_first_wrong_layer(cnn, tmp_path):
    plumbnn.compile(cnn_model(tmp_path / "damaged.onnx", damaged=2), tmp_path / "damaged.plumb")
    report = plumbnn.verify(tmp_path / "damaged.plumb", against=cnn, backends="cpu", report=tmp_path / "page.html")
    assert not report and not report.ok
    assert report["backends"][0]["first_bad"]["nodes"] == ["conv2", "relu2"]
    assert "relu2_out" in str(report) and "random" in str(report)
    assert "relu2_out" in (tmp_path / "page.html").read_text()


def test_verify_compares_every_tensor_with_onnx_runtime(cnn):
    report = plumbnn.verify(cnn.read_bytes(), IMAGES[:2], against="onnxruntime", backends="cpu")
    assert report, str(report)
    names = [f"{op}{i}_out" for i, op in itertools.product(range(4), ["conv", "relu"])]
    assert [(row["tensor"], row["verdict"]) for row in report["compared"]] == [(name, "ok") for name in names]


def test_verify_finds_where_the_importer_and_the_framework_part(cnn, tmp_path, monkeypatch):
    """ONNX Runtime is given another weight, as if the importer had misread it."""
    damaged = cnn_model(tmp_path / "damaged.onnx", damaged=2)
    misread = ("onnx", lambda path, wanted: _frameworks.open_onnxruntime(damaged, wanted))
    monkeypatch.setitem(_frameworks.FRAMEWORKS, "onnxruntime", misread)
    report = plumbnn.verify(cnn, against="onnxruntime", backends="cpu")
    assert not report
    assert [finding["tensor"] for finding in report["findings"]] == ["conv2_out"]


def test_rounding_that_a_layer_magnifies_is_no_finding(tmp_path, monkeypatch):
    nodes = [helper.make_node("Abs", ["x"], ["size"]), helper.make_node("Log", ["size"], ["y"])]
    path = save_model(tmp_path / "log.onnx", nodes, [declare("x", [3])], [declare("y", [3])])
    x = np.float32([1, 0.5, 1e-9])
    rounded = {"size": x + np.float32(1e-9), "y": np.log(x + np.float32(1e-9))}
    monkeypatch.setitem(_frameworks.FRAMEWORKS, "onnxruntime", ("onnx", lambda path, wanted: lambda inputs: rounded))
    report = plumbnn.verify(path, x, against="onnxruntime", backends="cpu")
    assert report and [row["verdict"] for row in report["compared"]] == ["ok", "inherited"]


def test_verify_uses_onnx_runtime_even_where_its_session_is_swapped(cnn, monkeypatch):
    monkeypatch.setattr("onnxruntime.InferenceSession", None)
    assert len(plumbnn.verify(cnn, against="onnxruntime", backends="cpu")["compared"]) == 8


def test_verify_refuses_a_framework_that_cannot_read_the_model(cnn, tmp_path):
    plumbnn.compile(cnn, tmp_path / "cnn.plumb")
    cases = [(cnn, "litert", "tflite"), (tmp_path / "cnn.plumb", "onnxruntime", "source"), (cnn, "ort", "onnxruntime")]
    for source, against, message in cases:
        with pytest.raises(plumbnn.Error, match=message):
            plumbnn.verify(source, against=against)


@pytest.mark.parametrize("name", ["go1_policy", "yunet", "silero_vad", "matmul_u8s8_saturation"])
def test_real_models_agree_with_onnx_runtime(shared, name):
    model = RealModel(shared, name)
    report = plumbnn.verify(model.path, model.inputs, against="onnxruntime", backends="cpu")
    assert report, str(report)
    assert {row["tensor"] for row in report["compared"]} >= set(model.expected)


@pytest.mark.parametrize("name", ["blazeface_fp16", "vww_int8"])
def test_real_models_agree_with_litert(shared, name):
    folder = shared / "models" / name
    inputs = load_arrays(folder / "inputs.npz")
    report = plumbnn.verify(next(folder.glob("*.tflite")), inputs, against="litert", backends="cpu")
    assert report, str(report)
    assert len(report["compared"]) > 25


def test_the_stub_describes_the_native_module():
    """mypy checks the package against the stub, and this the stub against the module."""
    stub = ast.parse(Path(plumbnn.__file__).with_name("_native.pyi").read_text())

    def declared(body):
        return {getattr(it, "name", None) or it.target.id: it for it in body if not isinstance(it, ast.ImportFrom)}

    def public(names):
        return {name for name in names if not name.startswith("_")}

    assert public(declared(stub.body)) == public(vars(plumbnn._native))
    for name, node in declared(stub.body).items():
        if isinstance(node, ast.ClassDef):
            assert public(declared(node.body)) == public(vars(getattr(plumbnn._native, name)))


def test_importing_loads_no_framework():
    script = "import sys, plumbnn, plumbnn.ort; print({'onnx', 'onnxruntime', 'torch', 'ray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], env=with_package(), text=True) == "set()\n"
