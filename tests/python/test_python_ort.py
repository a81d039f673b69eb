"""plumbnn.ort beside ONNX Runtime, and under packages that were written for that."""

import dataclasses
import importlib

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from PIL import Image, ImageDraw, ImageFont
from support.command import ROOT
from support.small_models import declare, save_model

import plumbnn
from plumbnn import ort

FEED = {"x": np.float32([[1, 5, 2], [7, 0, 3]]), "scale": np.float64([2])}


@pytest.fixture
def path(tmp_path):
    nodes = [
        helper.make_node("Add", ["x", "bias"], ["sum"]),
        helper.make_node("ArgMax", ["sum"], ["best"], axis=1),
        helper.make_node("Neg", ["scale"], ["negative"]),
    ]
    inputs = [declare("x", ["batch", 3]), declare("scale", [None], np.float64), declare("bias", [3])]
    outputs = [declare("sum", ["batch", 3]), declare("best", ["batch", 1], np.int64)]
    outputs.append(declare("negative", [None], np.float64))
    model = onnx.load(save_model(tmp_path / "model.onnx", nodes, inputs, outputs, {"bias": np.float32([0, 0, 1])}))
    model.producer_name, model.domain, model.doc_string, model.model_version = "tests", "org.example", "About", 3
    model.graph.doc_string = "The graph"
    helper.set_model_props(model, {"character": "a\n字", "empty": ""})
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.mark.parametrize("getter", ["get_inputs", "get_outputs", "get_overridable_initializers"])
def test_the_interface_reads_alike(path, getter):
    ours, theirs = (getattr(module.InferenceSession(path), getter)() for module in (ort, onnxruntime))
    assert [(it.name, it.type, it.shape) for it in ours] == [(it.name, it.type, it.shape) for it in theirs]


def test_the_metadata_reads_alike(path):
    for source in (path, path.read_bytes(), ROOT / "examples" / "fashion" / "fashion_cnn.onnx"):
        ours = dataclasses.asdict(ort.InferenceSession(source).get_modelmeta())
        theirs = onnxruntime.InferenceSession(source).get_modelmeta()
        assert ours == {name: getattr(theirs, name) for name in ours}


@pytest.mark.parametrize("names", [None, [], ["negative", "sum"]])
@pytest.mark.parametrize("feed", [FEED, FEED | {"bias": np.float32([9, 0, 0])}, FEED | {"x": [[1, 2, 3]]}])
def test_runs_give_the_same_lists(path, names, feed):
    got, want = (module.InferenceSession(str(path)).run(names, feed) for module in (ort, onnxruntime))
    assert type(got) is list
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("module", [ort, onnxruntime])
def test_either_package_s_options_are_taken(path, module):
    options = module.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = module.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_reuse = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(path, options, [("CPUExecutionProvider", {})])
    assert session.run(["best"], FEED, module.RunOptions())[0].tolist() == [[1], [0]]


def test_another_provider_is_skipped_with_a_warning(path):
    with pytest.warns(plumbnn.PlumbWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(path, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert session.get_providers() == ort.get_available_providers() == ["CPUExecutionProvider"]


def test_wrong_names_are_errors(path):
    session = ort.InferenceSession(path)
    with pytest.raises(plumbnn.Error, match="no output named 'total'"):
        session.run(["total"], FEED)
    with pytest.raises(plumbnn.Error, match="input 'scale' is missing"):
        session.run(None, {"x": FEED["x"]})


@pytest.mark.slow
def test_rapidocr_reads_a_line(monkeypatch):
    rapidocr = importlib.import_module("rapidocr")
    line = "Plumb reads 42 lines of text"
    picture = Image.new("RGB", (640, 160), "white")
    ImageDraw.Draw(picture).text((30, 55), line, "black", ImageFont.load_default(40))

    def read():
        # It would fetch a model that its own package lacked.
        monkeypatch.setattr("requests.get", lambda url, **options: pytest.fail(f"rapidocr asked for {url}"))
        engine = rapidocr.RapidOCR()
        return engine(np.asarray(picture)), [it.session.session for it in (engine.text_det, engine.text_rec)]

    want, _ = read()
    monkeypatch.setattr("rapidocr.inference_engine.onnxruntime.main.InferenceSession", ort.InferenceSession)
    got, sessions = read()
    assert all(isinstance(session, ort.InferenceSession) for session in sessions)
    assert got.txts == want.txts == (line,)
    np.testing.assert_array_equal(got.boxes, want.boxes)
    np.testing.assert_allclose(got.scores, want.scores, atol=1e-4)


@pytest.mark.slow
def test_magika_identifies_files(monkeypatch):
    magika = importlib.import_module("magika")
    files = {"README.md": "markdown", "scripts/tidy.py": "python", "examples/fashion/samples/bag.png": "png"}
    want = magika.Magika().identify_paths([ROOT / name for name in files])
    monkeypatch.setattr(onnxruntime, "InferenceSession", ort.InferenceSession)
    swapped = magika.Magika()
    got = swapped.identify_paths([ROOT / name for name in files])
    assert isinstance(swapped._onnx_session, ort.InferenceSession)
    assert [it.dl.label for it in got] == [it.dl.label for it in want] == list(files.values())
    np.testing.assert_allclose([it.score for it in got], [it.score for it in want], atol=1e-4)
