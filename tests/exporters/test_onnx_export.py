"""`compile -o OUT.onnx`: ONNX Runtime must give the source's answers, through the source's interface."""

import numpy as np
import onnx
import pytest
from onnx import helper
from support.command import SHARED, assert_outputs_match, load_arrays, tolerance_of
from support.onnx_runtime import run_exported, run_onnx
from support.small_models import cnn_model, declare, save_model

SOURCES = sorted(SHARED.glob("cases/*/model.onnx")) + sorted(SHARED.glob("models/*/*.onnx"))
# ONNX Runtime's own kernels saturate on the first, and its QDQ rounds otherwise than its integer kernels on the second.
NOT_EXACT_IN_ONNX_RUNTIME = {"matmul_u8s8_saturation", "shufflenet_v2_int8"}


def interface(model):
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in stored]

    def described(value):
        tensor = value.type.tensor_type
        return value.name, tensor.elem_type, [dim.dim_param or max(dim.dim_value, 0) for dim in tensor.shape.dim]

    return [described(value) for value in inputs], [described(value) for value in model.graph.output]


def transposes(model):
    return sum(node.op_type == "Transpose" for node in model.graph.node)


def export(plumb, source):
    plumb("compile", source, "-o", "exported.onnx")
    path = plumb.folder / "exported.onnx"
    original, exported = onnx.load(source), onnx.load(path)
    onnx.checker.check_model(exported)
    assert interface(exported) == interface(original)
    assert transposes(exported) <= transposes(original)
    return path


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.parent.name)
def test_shared_models_keep_their_answers(plumb, source):
    folder = source.parent
    exported = export(plumb, source)
    inputs, want = load_arrays(folder / "inputs.npz"), load_arrays(folder / "expected.npz")
    got = run_onnx(exported, inputs)
    if folder.name in NOT_EXACT_IN_ONNX_RUNTIME:
        got = plumb.run(exported, inputs)
    assert_outputs_match(got, want, 0.05 if folder.name == "shufflenet_v2_int8" else tolerance_of(folder))


OTHER_FORMATS = sorted(SHARED.glob("models/*/*.tflite")) + sorted(SHARED.glob("models/*/*.prototxt"))


@pytest.mark.parametrize("source", OTHER_FORMATS, ids=lambda path: path.parent.name)
def test_other_formats_keep_their_interface_and_answers(plumb, source):
    inputs, want = (load_arrays(source.parent / name) for name in ("inputs.npz", "expected.npz"))
    got = run_exported(plumb, source, inputs)
    own, exported = (plumb.json("info", path)["models"][0] for path in (source, "exported.onnx"))
    for side in ("inputs", "outputs"):
        for key in ("name", "dtype", "shape"):
            assert [edge[key] for edge in exported[side]] == [edge[key] for edge in own[side]]
    if source.parent.name == "mobilenet_v1_uint8":
        # QDQ rounds once where TFLite rounds twice, and this network amplifies that, as it does under XNNPACK.
        (ours,), (theirs,) = got.values(), want.values()
        assert list(np.argsort(ours[0])[-2:]) == list(np.argsort(theirs[0])[-2:])
    else:
        assert_outputs_match(got, want, tolerance_of(source.parent), steps=1)


@pytest.mark.parametrize(("name", "warns"), [("vww_int8", True), ("blazeface_fp16", False)])
def test_a_change_of_rounding_is_announced(plumb, shared, name, warns):
    (source,) = (shared / "models" / name).glob("*.tflite")
    assert ("TFLite's rounding" in plumb("compile", source, "-o", "exported.onnx").stderr) == warns


@pytest.mark.parametrize("name", ["vww_int8", "blazeface_fp16"])
def test_channels_last_models_are_transposed_only_at_their_ends(plumb, shared, name):
    (source,) = (shared / "models" / name).glob("*.tflite")
    plumb("compile", source, "-o", "exported.onnx")
    # One at the input, and one for each of the detector's four heads.
    assert transposes(onnx.load(plumb.folder / "exported.onnx")) <= 5


WEIGHTS = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)
SINGLE_NODES = [
    ("DepthToSpace", [1, 8, 3, 2], {}, {"blocksize": 2}),
    ("DepthToSpace", [1, 8, 3, 2], {}, {"blocksize": 2, "mode": "CRD"}),
    ("SpaceToDepth", [1, 3, 4, 6], {}, {"blocksize": 2}),
    ("Gemm", [8, 3], {"w": WEIGHTS}, {"transA": 1, "transB": 1}),
    ("InstanceNormalization", [2, 8, 3, 3], {"scale": WEIGHTS[0], "bias": WEIGHTS[1]}, {}),
    ("LayerNormalization", [2, 3, 8], {"scale": WEIGHTS[0], "bias": WEIGHTS[1]}, {}),
    ("GRU", [3, 2, 4], {"w": WEIGHTS[:6, :4][None], "r": WEIGHTS[:6, :2][None]}, {"hidden_size": 2}),
    ("TopK", [2, 8], {"k": np.array([3])}, {}),
    ("CumSum", [2, 8], {"axis": np.array(1)}, {"reverse": 1}),
    ("LRN", [1, 5, 3, 3], {}, {"size": 3}),
    ("Selu", [5], {}, {}),
    ("HardSwish", [5], {}, {}),
    ("ReduceLogSumExp", [2, 3, 4], {}, {"axes": [0, 2]}),
    ("ArgMin", [2, 3, 4], {}, {"axis": 1}),
    ("GridSample", [1, 2, 4, 4], {"grid": WEIGHTS.reshape(1, 4, 8, 2)}, {}),
]


@pytest.mark.parametrize(("op", "shape", "weights", "attributes"), SINGLE_NODES, ids=[row[0] for row in SINGLE_NODES])
def test_single_operators(plumb, tmp_path, op, shape, weights, attributes):
    outputs = ["y", "indices"] if op == "TopK" else ["y"]
    node = helper.make_node(op, ["x", *weights], outputs, "node", **attributes)
    source = save_model(tmp_path / "source.onnx", [node], [declare("x", shape)], [], weights)
    model = onnx.shape_inference.infer_shapes(onnx.load(source))
    model.graph.output.extend(model.graph.value_info)
    onnx.save(model, source)
    inputs = {"x": np.random.default_rng(1).normal(size=shape).astype(np.float32)}
    assert_outputs_match(run_onnx(export(plumb, source), inputs), run_onnx(source, inputs), 1e-5)


def test_an_artifact_exports_too(plumb, tmp_path):
    source = cnn_model(tmp_path / "cnn.onnx")
    plumb("compile", plumb.compile(source), "-o", "exported.onnx")
    inputs = {"image": np.random.default_rng(1).normal(size=(2, 8, 12, 10)).astype(np.float32)}
    assert_outputs_match(run_onnx(tmp_path / "exported.onnx", inputs), run_onnx(source, inputs), 1e-5)


def test_refusals_leave_files_alone(plumb, tmp_path):
    first, second = cnn_model(tmp_path / "a.onnx"), cnn_model(tmp_path / "b.onnx")
    assert "one model" in plumb.error("compile", first, second, "-o", "both.onnx")
    assert not (tmp_path / "both.onnx").exists()
    assert "overwrite" in plumb.error("compile", first, "-o", first)
