"""Sessions: inputs, outputs, errors, callbacks and pickles."""

import copy
import pickle
import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from support.command import ROOT, assert_outputs_match, available_backends
from support.onnx_runtime import run_onnx
from support.package import examples_of, run_examples
from support.real_models import RealModel, every_tensor
from support.small_models import cnn_model, declare, echo_model, save_model

import plumbnn

IMAGE = np.random.default_rng(0).normal(size=(2, 8, 12, 10)).astype(np.float32)
DTYPES = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool".split()  # noqa: SIM905


@pytest.fixture
def cnn(tmp_path):
    return cnn_model(tmp_path / "cnn.onnx")


@pytest.fixture
def pair(tmp_path):
    """Neither its inputs nor its outputs are in alphabetical order."""
    nodes = [helper.make_node("Sub", ["y", "x:0"], ["minus"]), helper.make_node("Add", ["y", "x:0"], ["add"])]
    inputs = [declare("y", ["n"]), declare("x:0", ["n"])]
    path = save_model(tmp_path / "pair.onnx", nodes, inputs, [declare("minus", ["n"]), declare("add", [None])])
    return plumbnn.Session(path)


def echo(tmp_path, dtype=np.float32, shape=None):
    return plumbnn.Session(echo_model(tmp_path / "echo.onnx", shape, dtype))


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_inputs_go_by_name_or_position(pair):
    y, x = np.float32([5, 7]), np.float32([1, 2])
    ways = [pair.run(y, x), pair.run([y, x]), pair.run({"x:0": x, "y": y}), pair.run(y, **{"x:0": x})]
    for outputs in ways:
        assert {name: array.tolist() for name, array in outputs.items()} == {"minus": [4, 5], "add": [6, 9]}
        assert list(outputs) == ["minus", "add"]
        assert outputs[0] is outputs["minus"] and outputs[-1] is outputs["add"]
    with pytest.raises(KeyError, match="minus"):
        outputs[2]


def test_the_interface_is_as_declared(pair):
    assert pair.inputs == (plumbnn.TensorInfo("y", "float32", ("n",)), plumbnn.TensorInfo("x:0", "float32", ("n",)))
    assert [(output.name, output.shape) for output in pair.outputs] == [("minus", ("n",)), ("add", (None,))]


@pytest.mark.parametrize("backend", available_backends())
def test_every_backend_matches_onnx_runtime(cnn, backend):
    session = plumbnn.Session(cnn, backends=backend.upper(), fallback=False)
    assert_outputs_match(session.run(IMAGE), run_onnx(cnn, {"image": IMAGE}), 1e-4)
    assert session.backends == list(session.placement) == [backend]


def test_a_model_comes_from_a_path_bytes_a_proto_or_an_artifact(cnn, tmp_path):
    want = plumbnn.Session(cnn).run(IMAGE)
    artifact = tmp_path / "caf\udce9.plumb"
    plumbnn.compile(cnn, artifact)
    for source in (str(cnn), cnn.read_bytes(), onnx.load(cnn), artifact, artifact.read_bytes(), plumbnn.Model(cnn)):
        assert_outputs_match(plumbnn.Session(source).run(IMAGE), want, 0)


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
@pytest.mark.parametrize("dtype", [*DTYPES, ml_dtypes.bfloat16])
def test_every_type_comes_back(tmp_path, dtype, shape):
    given = np.asarray(np.random.default_rng(1).integers(0, 100, shape)).astype(dtype)
    (got,) = echo(tmp_path, dtype).run(given).values()
    assert (got.dtype, got.shape, got.tobytes()) == (given.dtype, shape, given.tobytes())
    assert not np.shares_memory(got, given)


def test_any_layout_of_memory_is_read_rightly(tmp_path):
    session = echo(tmp_path)
    plain = np.arange(24, dtype=np.float32).reshape(4, 6)
    unaligned = np.frombuffer(b"\0" + plain.tobytes(), np.float32, offset=1).reshape(4, 6)
    spread = np.broadcast_to(plain[0], (4, 6))
    for given in (plain.T, plain[::-1, 1::2], plain.astype(">f4"), unaligned, spread, plain.tolist(), plain[1, 1], 3):
        np.testing.assert_array_equal(session.run(given)[0], np.asarray(given, np.float32), strict=True)
    np.testing.assert_array_equal(session.run(OnlyDlpack(plain.T))[0], plain.T)


@pytest.mark.parametrize("wrap", [lambda array: array, OnlyDlpack, memoryview])
def test_arrays_are_not_copied(tmp_path, wrap):
    """A write to the caller's array, after the run has begun, reaches the result."""
    node = helper.make_node("Neg", ["x"], ["y"])
    session = plumbnn.Session(save_model(tmp_path / "neg.onnx", [node], [declare("x", [4])], [declare("y", [4])]))
    given = np.zeros(4, np.float32)
    (got,) = session.run_layers(wrap(given), before=lambda layer: given.fill(3)).values()
    assert got.tolist() == [-3] * 4
    assert got.flags.writeable and not got.flags.owndata
    assert np.shares_memory(np.from_dlpack(got), got)


def test_outputs_outlive_later_runs_and_the_session(cnn):
    with plumbnn.Session(cnn) as session:
        first = session.run(IMAGE)[0]
        kept = first.copy()
        session.run(-IMAGE)
    with pytest.raises(plumbnn.Error, match="closed"):
        session.run(IMAGE)
    del session
    np.testing.assert_array_equal(first, kept)


def test_an_output_that_is_a_stored_value_is_the_caller_s_own(tmp_path):
    node = helper.make_node("Identity", ["stored"], ["y"])
    source = save_model(tmp_path / "stored.onnx", [node], [], [declare("y", [1])], {"stored": np.float32([4])})
    plumbnn.compile(source, tmp_path / "stored.plumb")
    session = plumbnn.Session(tmp_path / "stored.plumb")
    session.run()[0].fill(0)
    assert session.run()[0] == 4


def test_wide_types_are_narrowed_only_where_the_values_fit(tmp_path):
    session = echo(tmp_path, np.uint8)
    assert session.run(np.int64([1, 255]))[0].tolist() == [1, 255]
    for given, message in (([256], "overflows"), ([0.5], "whole number"), (np.float32([1]), "expects uint8")):
        with pytest.raises(plumbnn.Error, match=f"input 'x'.*{message}"):
            session.run(given)


ONE = np.float32([1])


@pytest.mark.parametrize(
    ("inputs", "named", "message"),
    [
        ((), {}, "input 'y' is missing; the model takes 'y' float32"),
        ((ONE,), {}, "input 'x:0' is missing"),
        ((ONE, None), {}, "input 'x:0' is missing"),
        ((ONE, ONE, ONE), {}, "too many inputs"),
        ((ONE, ONE), {"z": ONE}, "no input named 'z'"),
        ((ONE, ONE), {"y": ONE}, "'y' is given twice"),
        (({0: ONE},), {}, "name is a string"),
        ((ONE[None], ONE), {}, r"input 'y' is float32\[1,1\]"),
        (("text", ONE), {}, "'y' is not an array"),
        ((np.complex64([1]), ONE), {}, "'y' is not an array"),
        (([[1], [1, 2]], ONE), {}, "'y' is not an array"),
    ],
)
def test_wrong_inputs_are_named(pair, inputs, named, message):
    with pytest.raises(plumbnn.Error, match=message) as raised:
        pair.run(*inputs, **named)
    assert raised.value.code == "invalid_argument"
    assert pair.run(ONE, ONE)["add"] == 2


def test_errors_carry_a_code_also_through_a_pickle(cnn, tmp_path):
    node = helper.make_node("Mystery", ["x"], ["y"])
    mystery = save_model(tmp_path / "mystery.onnx", [node], [declare("x", [1])], [declare("y", [1])])
    cases = [
        (tmp_path / "absent.onnx", {}, "io", "absent.onnx"),
        (cnn.read_bytes()[:999], {}, "invalid_model", "truncated"),
        (mystery, {}, "unsupported", "Mystery"),
        (cnn, {"backends": "vulcan"}, "invalid_argument", "vulkan"),
        (cnn, {"precision": "fp8"}, "invalid_argument", "fp16"),
        (cnn, {"example_inputs": IMAGE}, "invalid_argument", "torch.nn.Module"),
    ]
    for source, options, code, message in cases:
        with pytest.raises(plumbnn.Error, match=message) as raised:
            plumbnn.Session(source, **options)
        assert pickle.loads(pickle.dumps(raised.value)).code == code
    with pytest.raises(TypeError, match="threads"):
        plumbnn.Session(cnn, threads="2")
    with pytest.raises(TypeError, match="not int"):
        plumbnn.Session(7)


def test_warnings_point_at_the_caller(cnn):
    with pytest.warns(plumbnn.PlumbWarning, match="fp16") as caught:
        plumbnn.Session(cnn, precision="fp16")
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"), pytest.raises(plumbnn.PlumbWarning):
        plumbnn.Session(cnn, precision="fp16")


def test_callbacks_see_each_layer_in_the_source_s_terms(cnn):
    session, started, finished = plumbnn.Session(cnn), [], []
    outputs = session.run_layers(IMAGE, before=started.append, after=finished.append, recompute_fused=True)
    assert_outputs_match(outputs, session.run(IMAGE), 0)
    assert [layer.nodes for layer in started] == [layer.nodes for layer in finished]
    assert not any(layer.outputs for layer in started)
    want = every_tensor(onnx.load(cnn), {"image": IMAGE})
    got = {name: array for layer in finished for name, array in layer.outputs.items()}
    assert_outputs_match({name: got[name] for name in want}, want, 1e-4)
    assert "conv1_out" in [name for layer in finished for name in layer.recomputed]


def test_what_a_callback_raises_reaches_the_caller(cnn):
    session = plumbnn.Session(cnn)
    with pytest.raises(ZeroDivisionError):
        session.run_layers(IMAGE, after=lambda layer: 1 / 0)
    with pytest.raises(plumbnn.Error, match="callback cannot use the session"):
        session.run_layers(IMAGE, before=lambda layer: session.run(IMAGE))
    assert_outputs_match(session.run(IMAGE), run_onnx(cnn, {"image": IMAGE}), 1e-4)


def test_a_pickle_holds_the_model_and_the_options(cnn):
    session = plumbnn.Session(cnn, backends="reference")
    cnn.unlink()
    for twin in (pickle.loads(pickle.dumps(session)), copy.deepcopy(session)):
        assert (twin.backends, twin.inputs, twin.model.name) == (["reference", "cpu"], session.inputs, "cnn")
        assert_outputs_match(twin.run(IMAGE), session.run(IMAGE), 0)


def test_a_stored_value_can_be_overridden(tmp_path):
    node = helper.make_node("Add", ["x", "bias"], ["y"])
    inputs = [declare("x", [1]), declare("bias", [1])]
    model = plumbnn.Model(save_model(tmp_path / "bias.onnx", [node], inputs, [declare("y", [1])], {"bias": ONE}))
    session = plumbnn.Session(model)
    assert [info.name for info in model.overridable] == ["bias"]
    assert (session.run(ONE)[0], session.run(ONE, bias=[5])[0], session.run(x=ONE)[0]) == (2, 6, 2)


def test_a_streaming_model_restarts_on_request_and_in_a_pickle():
    folder = ROOT / "tests" / "compatibility"
    session = plumbnn.Session(plumbnn.Model(folder / "samples-v1.plumb", model_name="stream"))
    given = [np.ones(info.shape, info.dtype) for info in session.inputs]
    first, second = session.run(given), session.run(given)
    assert not np.array_equal(first[0], second[0])
    assert_outputs_match(pickle.loads(pickle.dumps(session)).run(given), first, 0)
    session.reset_variables()
    assert_outputs_match(session.run(given), first, 0)


def test_shapes_narrow_the_interface(cnn):
    assert plumbnn.Model(cnn, shapes={"image": (3, 8, 12, 10)}).inputs[0].shape == (3, 8, 12, 10)


@pytest.mark.parametrize("name", ["silero_vad", "yunet", "shufflenet_v2_int8"])
def test_real_models_survive_a_pickle(shared, plumb, name):
    model = RealModel(shared, name)
    session = pickle.loads(pickle.dumps(plumbnn.Session(model.path)))
    assert_outputs_match(session.run(model.inputs), plumb.run(model.path, model.inputs_file), 0)


def test_the_manual_s_examples_run(monkeypatch, tmp_path):
    examples = [block for block in examples_of("python.md") if "torch" not in block]
    run_examples(examples, tmp_path, monkeypatch)
    assert (tmp_path / "fashion.plumb").is_file()


def test_inputs_that_break_an_exports_conditions_are_refused():
    archive = ROOT / "tests" / "compiler/importers/torch" / "fixtures" / "guarded" / "crop.pt2"
    session = plumbnn.Session(archive)
    session.run(np.zeros((1, 3, 4, 8), np.float32))
    with pytest.raises(plumbnn.Error, match=r"input 'image' .* image.shape\[3\] <= 8"):
        session.run(np.zeros((1, 3, 4, 9), np.float32))
    with pytest.raises(plumbnn.Error, match=r"image.shape\[3\] <= 8"):
        plumbnn.compile(archive, "unwritten.plumb", shapes={"image": (1, 3, 4, 9)})


def test_outputs_go_into_the_callers_buffers(pair):
    y, x, total = np.float32([5, 7]), np.float32([1, 2]), np.zeros(2, np.float32)
    outputs = pair.run_into([y, x], {"add": total})
    assert outputs["add"] is total
    assert (list(outputs), total.tolist(), outputs["minus"].tolist()) == (["minus", "add"], [6, 9], [4, 5])
    assert pair.run_into([y, x], [total, None])["minus"].tolist() == total.tolist() == [4, 5]
    frozen = np.zeros(2, np.float32)
    frozen.flags.writeable = False
    for wrong in [np.zeros(3, np.float32), np.zeros(2), np.zeros(4, np.float32)[::2], frozen, y]:
        with pytest.raises(plumbnn.Error, match="'add'"):
            pair.run_into([y, x], {"add": wrong})
    assert y.tolist() == [5, 7]


def test_bytes_need_no_file_and_reach_none(cnn, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    assert_outputs_match(plumbnn.Session(cnn.read_bytes()).run(IMAGE), run_onnx(cnn, {"image": IMAGE}), 1e-4)
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load(cnn), "outer.onnx", save_as_external_data=True, location="weights.bin")
    with pytest.raises(plumbnn.Error, match="no folder"):
        plumbnn.Session((tmp_path / "outer.onnx").read_bytes())
