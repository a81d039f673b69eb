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


def test_an_overridden_dimension_is_fixed_alike(path):
    def session_of(module):
        options = module.SessionOptions()
        options.add_free_dimension_override_by_name("batch", 2)
        return module.InferenceSession(path, options)

    ours, theirs = session_of(ort), session_of(onnxruntime)
    assert [it.shape for it in ours.get_inputs()] == [it.shape for it in theirs.get_inputs()]
    np.testing.assert_array_equal(ours.run(None, FEED)[0], theirs.run(None, FEED)[0])
    with pytest.raises(plumbnn.Error, match="fix 'batch' at 2"):
        ours.run(None, FEED | {"x": FEED["x"][:1]})


def test_what_libraries_read_of_a_session_is_alike(path):
    for source in (path, str(path), path.read_bytes()):
        ours, theirs = (module.InferenceSession(source) for module in (ort, onnxruntime))
        assert (ours._model_path, ours._model_bytes) == (theirs._model_path, theirs._model_bytes)
    assert ort.__version__ == onnxruntime.__version__
    assert set(ort.get_all_providers()) <= set(onnxruntime.get_all_providers())


def test_onnx_runtimes_own_binding_can_be_made_but_not_run(path):
    session = ort.InferenceSession(path)
    with pytest.raises(plumbnn.Error, match=r"onnxruntime\.IOBinding = "):
        session.run_with_iobinding(onnxruntime.IOBinding(session))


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


@pytest.mark.parametrize("module", [ort, onnxruntime])
def test_an_added_initializer_is_applied_or_an_error(path, tmp_path, module):
    bias, options = np.float32([9, 0, 0]), module.SessionOptions()
    options.add_initializer("bias", value := module.OrtValue.ortvalue_from_numpy(bias))
    assert value.shape() == [3]
    got = ort.InferenceSession(path, options).run(["sum"], FEED)
    np.testing.assert_array_equal(got, onnxruntime.InferenceSession(path).run(["sum"], FEED | {"bias": bias}))
    nodes = [helper.make_node("Add", ["x", "bias"], ["y"])]
    fixed = save_model(tmp_path / "fixed.onnx", nodes, [declare("x", [3])], [declare("y", [3])], {"bias": 0 * bias})
    with pytest.raises(plumbnn.Error, match="add_initializer: 'bias'"):
        ort.InferenceSession(fixed, options)


def test_external_initializers_and_adapters_are_errors(path, tmp_path):
    bias, options = onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([9, 0, 0])), onnxruntime.SessionOptions()
    options.add_external_initializers(["bias"], [bias])
    with pytest.raises(plumbnn.Error, match="external initializers"):
        ort.InferenceSession(path, options)
    stored, adapter, run_options = onnxruntime.AdapterFormat(), onnxruntime.LoraAdapter(), onnxruntime.RunOptions()
    stored.set_parameters({"bias": bias})
    stored.export_adapter(str(tmp_path / "a.onnx_adapter"))
    adapter.Load(str(tmp_path / "a.onnx_adapter"))
    run_options.add_active_adapter(adapter)
    with pytest.raises(plumbnn.Error, match="adapter"):
        ort.InferenceSession(path).run(None, FEED, run_options)


def test_weights_are_for_caffe_only(path):
    with pytest.raises(plumbnn.Error, match="Caffe"):
        plumbnn.Model(path, weights=path)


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


def with_new_outputs(session, value_class):
    binding = session.io_binding()
    x = FEED["x"].copy()
    binding.bind_cpu_input("x", x)
    binding.bind_ortvalue_input("scale", value_class.ortvalue_from_numpy(FEED["scale"]))
    for name in ("negative", "sum", "negative"):
        binding.bind_output(name)
    session.run_with_iobinding(binding)
    first = binding.copy_outputs_to_cpu()
    x += 1
    session.run_with_iobinding(binding)
    return first + [value.numpy() for value in binding.get_outputs()]


def with_the_caller_s_buffers(session, value_class):
    binding = session.io_binding()
    x, best = FEED["x"].copy(), np.zeros((2, 1), np.int64)
    scale = value_class.ortvalue_from_numpy(np.float64([0]))
    total = value_class.ortvalue_from_shape_and_type([2, 3], np.float32)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_ortvalue_input("scale", scale)
    binding.bind_output("best", "cpu", 0, onnx.TensorProto.INT64, best.shape, best.ctypes.data)
    binding.bind_ortvalue_output("sum", total)
    binding.bind_output("negative", "cpu")
    scale.update_inplace(FEED["scale"])
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    return [best, total.numpy(), *binding.copy_outputs_to_cpu()]


def with_an_output_fed_back(session, value_class):
    binding = session.io_binding()
    state = value_class.ortvalue_from_numpy(FEED["x"])
    for _ in range(3):
        binding.clear_binding_inputs()
        binding.clear_binding_outputs()
        binding.bind_ortvalue_input("x", state)
        binding.bind_cpu_input("scale", FEED["scale"])
        binding.bind_output("sum")
        session.run_with_iobinding(binding)
        state = value_class.ortvalue_from_numpy(binding.get_outputs()[0].numpy().copy())
    return [state.numpy()]


def with_values(session, value_class):
    feed = {name: value_class.ortvalue_from_numpy(array) for name, array in FEED.items()}
    return session.run(None, feed) + [value.numpy() for value in session.run_with_ort_values(["best", "sum"], feed)]


@pytest.mark.parametrize("values", [ort, onnxruntime])
@pytest.mark.parametrize("program", [with_new_outputs, with_the_caller_s_buffers, with_an_output_fed_back, with_values])
def test_programs_with_bindings_give_the_same_arrays(path, program, values):
    want = program(onnxruntime.InferenceSession(path), onnxruntime.OrtValue)
    for ours, theirs in zip(program(ort.InferenceSession(path), values.OrtValue), want, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("array", [FEED["x"], FEED["scale"], np.array(True), np.zeros((0, 2), np.uint16)])
def test_values_describe_themselves_alike(array):
    ours, theirs = (module.OrtValue.ortvalue_from_numpy(array) for module in (ort, onnxruntime))
    for method in ("shape", "data_type", "element_type", "device_name", "is_tensor", "tensor_size_in_bytes"):
        assert getattr(ours, method)() == getattr(theirs, method)(), method
    assert ours.data_ptr() == array.ctypes.data


def test_wrong_bindings_are_errors_and_write_nothing(path):
    session = ort.InferenceSession(path)
    binding, best = session.io_binding(), np.full((2, 1), 9)
    for name, array in FEED.items():
        binding.bind_cpu_input(name, array)
    for action, message in [
        (lambda: session.run_with_iobinding(binding), "no output is bound"),
        (lambda: binding.bind_cpu_input("y", best), "no input named 'y'"),
        (lambda: binding.bind_output("total"), "no output named 'total'"),
        (lambda: binding.bind_output("sum", "cuda"), "CPU's memory"),
        (lambda: binding.bind_input("x", "cpu", 0, np.float32, [2, 3], 0), "needs an address"),
    ]:
        with pytest.raises(plumbnn.Error, match=message):
            action()
    binding.bind_ortvalue_output("best", ort.OrtValue.ortvalue_from_numpy(best))
    binding.bind_ortvalue_output("sum", ort.OrtValue.ortvalue_from_shape_and_type([4, 2, 3], np.float32))
    with pytest.raises(plumbnn.Error, match=r"'sum' is float32\[2, 3\], but its buffer"):
        session.run_with_iobinding(binding)
    assert (best == 9).all()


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
