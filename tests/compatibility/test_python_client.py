"""A client of plumbnn 0.1, which later versions must run unchanged. Never edit it: add another."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import plumbnn
import plumbnn.onnx_backend
import plumbnn.ort

HERE = Path(__file__).parent
ARTIFACT = HERE / "fashion-v1.plumb"
SOURCE = HERE.parents[1] / "examples" / "fashion" / "fashion_cnn.onnx"
IMAGES = np.load(HERE / "fashion-v1.inputs.npz")["image"]
EXPECTED = np.load(HERE / "fashion-v1.expected.npz")["probabilities"]


def check(probabilities):
    np.testing.assert_allclose(probabilities, EXPECTED, rtol=0, atol=1e-4, strict=True)


def test_sessions():
    model = plumbnn.Model(ARTIFACT, model_name="fashion_cnn", shapes={}, weights="", plugins=[])
    (image,) = model.inputs
    assert isinstance(image, plumbnn.TensorInfo)
    assert (image.name, image.dtype, image.shape, image.quantization) == (
        "image",
        "float32",
        ("batch", 1, 28, 28),
        None,
    )
    assert (model.name, model.outputs[0].name, model.overridable) == ("fashion_cnn", "probabilities", ())

    options = {"fallback": False, "device": 0, "precision": "fp32", "isa": "", "pin_cpu": [], "self_test": False}
    with plumbnn.Session(model, backends=["cpu"], threads=1, plugins=[], **options) as session:
        for outputs in (session.run(IMAGES), session.run([IMAGES]), session.run(image=IMAGES)):
            assert isinstance(outputs, plumbnn.Outputs)
            check(outputs["probabilities"])
        check(pickle.loads(pickle.dumps(session)).run({"image": IMAGES})[0])
        assert (session.model, session.inputs, session.outputs) == (model, model.inputs, model.outputs)
        assert session.backends == list(session.placement) == ["cpu"]
        session.reset_variables()
    session.close()


def test_layers():
    layers = []
    check(plumbnn.Session(SOURCE).run_layers(IMAGES, before=None, after=layers.append, recompute_fused=True)[0])
    last = layers[-1]
    assert isinstance(last, plumbnn.Layer)
    assert (last.op, last.backend, last.recomputed) == ("Softmax", "cpu", [])
    assert last.nodes and last.kernel and last.inputs
    check(last.outputs["probabilities"])


def test_errors_and_warnings(tmp_path):
    with pytest.raises(plumbnn.Error) as raised:
        plumbnn.Session(tmp_path / "absent.plumb")
    assert raised.value.code == "io"
    with pytest.raises(plumbnn.AccuracyError) as raised:
        plumbnn.compile(SOURCE, tmp_path / "out.plumb", int8=True, calibration=IMAGES, min_sqnr=300)
    assert raised.value.report["layers"]
    assert issubclass(plumbnn.PlumbWarning, UserWarning)


def test_tools(tmp_path):
    assert plumbnn.__version__
    assert "cpu" in [backend["name"] for backend in plumbnn.devices()["backends"] if backend["available"]]
    assert plumbnn.info(ARTIFACT)["models"][0]["inputs"][0]["name"] == "image"

    options = {"calibration_method": "percentile", "percentile": 99.99, "min_sqnr": 0, "keep_float": [], "io": "float"}
    made = plumbnn.compile(SOURCE, tmp_path / "int8.plumb", int8=True, calibration={"image": IMAGES}, **options)
    assert made["models"][0]["int8"]["method"] == "percentile"

    page = tmp_path / "page.html"
    report = plumbnn.verify(ARTIFACT, IMAGES, against=SOURCE, backends="cpu", device=0, precision="fp32", report=page)
    assert isinstance(report, plumbnn.Report)
    assert report and report.ok and report["findings"] == [] and page.is_file()
    assert plumbnn.verify(SOURCE, against="onnxruntime", backends="cpu")["compared"]


def test_adapters():
    options = plumbnn.ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = plumbnn.ort.InferenceSession(str(ARTIFACT), sess_options=options, providers=["CPUExecutionProvider"])
    (image,) = session.get_inputs()
    assert (image.name, image.type, image.shape) == ("image", "tensor(float)", ["batch", 1, 28, 28])
    check(session.run([session.get_outputs()[0].name], {"image": IMAGES})[0])
    check(plumbnn.onnx_backend.run_model(SOURCE.read_bytes(), [IMAGES], "CPU")[0])
