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
    assert_outputs_match(got, want, tolerance_of(source.parent))


@pytest.mark.parametrize(("name", "changes"), [("vww_int8", True), ("blazeface_fp16", False)])
def test_only_a_request_for_qdq_changes_the_rounding(plumb, shared, name, changes):
    (source,) = (shared / "models" / name).glob("*.tflite")
    assert "rounding" not in plumb("compile", source, "-o", "exported.onnx").stderr
    assert ("ONNX's rounding" in plumb("compile", source, "-o", "qdq.onnx", "--qdq").stderr) == changes
    operators = {node.op_type for node in onnx.load(plumb.folder / "qdq.onnx").graph.node}
    assert ("QuantizeLinear" in operators, "ConvInteger" in operators) == (changes, False)
    inputs, want = (load_arrays(source.parent / name) for name in ("inputs.npz", "expected.npz"))
    assert_outputs_match(run_onnx(plumb.folder / "qdq.onnx", inputs), want, tolerance_of(source.parent), steps=1)
    assert ".onnx" in plumb.error("compile", source, "-o", "model.plumb", "--qdq")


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


def saved(plumb, text, opset=17):
    """A model from a graph in ONNX's text syntax."""
    path = plumb.folder / "source.onnx"
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(onnx.parser.parse_graph(text), opset_imports=opsets, ir_version=10), path)
    return path


@pytest.mark.parametrize(
    ("op", "shape", "result"), [("DepthToSpace", "1,8,3,4", "1,2,6,8"), ("SpaceToDepth", "1,4,4,6", "1,16,2,3")]
)
def test_a_block_shuffle_whose_reshape_is_merged_with_another(plumb, op, shape, result):
    source = saved(
        plumb,
        f"""g (float[1,4,12,2] x) => (float[{result}] y, float[{shape}] r) <int64[4] s = {{{shape}}}> {{
            r = Reshape (x, s)
            y = {op} <blocksize = 2> (r)
        }}""",
    )
    inputs = {"x": np.arange(96, dtype=np.float32).reshape(1, 4, 12, 2)}
    assert_outputs_match(run_exported(plumb, source, inputs), run_onnx(source, inputs), 0)


def test_a_block_shuffle_whose_axes_have_moved(plumb, tmp_path):
    nodes = [helper.make_node("Conv", ["x", "w"], ["c"]), helper.make_node("DepthToSpace", ["c"], ["y"], blocksize=2)]
    edges = [declare("x", [1, 4, 1, 3])], [declare("y", [1, 1, 2, 6])]
    source = save_model(tmp_path / "source.onnx", nodes, *edges, {"w": WEIGHTS[:2].reshape(4, 4, 1, 1)})
    inputs = {"x": WEIGHTS[:4, :3].reshape(1, 4, 1, 3)}
    assert_outputs_match(run_exported(plumb, plumb.compile(source), inputs), run_onnx(source, inputs), 1e-5)


def test_a_loop_without_iterations_keeps_the_shape_of_its_slices(plumb):
    source = saved(
        plumb,
        """g (int64 trips, float[2,3] x) => (float[2,3] y, float[n,2,3] all) {
            y, all = Loop (trips, "", x) <
                    body = b (int64 i, bool c, float[2,3] v) => (bool more, float[2,3] next, float[2,3] shown) {
                more = Identity (c)
                next = Neg (v)
                shown = Abs (v)
            }>
        }""",
    )
    inputs = {"trips": np.array(0), "x": WEIGHTS[:2, :3]}
    assert_outputs_match(run_exported(plumb, source, inputs), run_onnx(source, inputs), 0)


def test_a_remainder_of_floats_is_exact(plumb):
    source = saved(plumb, "g (float[6] a, float[6] b) => (float[6] y) { y = Mod (a, b) }", 28)
    a, b = np.float32([1e9, -1e9, 7.5, -6, 6, 2]), np.float32([7, 7, -2, 3, -3, np.inf])
    np.testing.assert_array_equal(run_exported(plumb, source, {"a": a, "b": b})["y"], np.mod(a, b))


@pytest.mark.parametrize(
    ("text", "opset"),
    [
        (
            """g (float[1,1,2] x) => (float[1,1,1] y) {
                y = MaxPool <kernel_shape = [1], strides = [2], ceil_mode = 1> (x)
            }""",
            22,
        ),
        ("g (float16 a, float16 b, float16 c) => (float16[n] y) { y = Range (a, b, c) }", 27),
    ],
    ids=["pool", "range"],
)
def test_forms_of_later_opsets_pass_the_strict_checker(plumb, text, opset):
    onnx.checker.check_model(export(plumb, saved(plumb, text, opset)), full_check=True)


def test_an_output_that_overwrites_an_input_is_refused(plumb, tmp_path):
    layer = 'layer { name: "relu" type: "ReLU" bottom: "data" top: "data" }'
    (tmp_path / "net.prototxt").write_text(f'input: "data" input_shape {{ dim: 1 dim: 2 }} {layer}')
    assert "both named 'data'" in plumb.error("compile", "net.prototxt", "-o", "exported.onnx")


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
