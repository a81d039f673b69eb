"""Damaged and absurd files give status 2 and a cause, under a cap on memory and processor time."""

import resource
import subprocess

import numpy as np
import pytest
from onnx import TensorProto, helper
from peer import make_model, noise, parse, save
from support.small_models import declare

MEMORY_BYTES = 2 << 30
PROCESSOR_SECONDS = 20


def set_caps():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))


def run_capped(plumb, content):
    (plumb.folder / "bad.onnx").write_bytes(content)
    command = [plumb.program, "run", "bad.onnx", "--threads", "1"]
    return subprocess.run(
        command, cwd=plumb.folder, capture_output=True, text=True, errors="replace", preexec_fn=set_caps
    )


def assert_refused(plumb, content, cause):
    result = run_capped(plumb, content if isinstance(content, bytes) else content.SerializeToString())
    assert result.returncode == 2, result.stderr
    assert "bad.onnx" in result.stderr or "node '" in result.stderr
    assert cause in result.stderr


def small_model():
    model = parse(
        """g (float[1,2,5,5] x, bool c) => (float[] y) {
            conv = Conv <pads = [1, 1, 1, 1]> (x, w)
            y = If (c) <then_branch = t () => (float[] a) { a = Relu (conv) },
                        else_branch = e () => (float[] b) { b = Reshape (conv, shape) }>
        }""",
        w=noise(1, 2, 3, 3),
        shape=np.array([5, -1]),
    )
    del model.opset_import[1:]
    return model.SerializeToString()


def test_every_truncation(plumb):
    whole = small_model()
    for size in [*range(2, len(whole), 3), *range(len(whole) - 8, len(whole))]:
        assert_refused(plumb, whole[:size], "truncated")


def test_changed_bytes_never_give_a_signal(plumb):
    whole = small_model()
    rng = np.random.default_rng(0)
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] = rng.integers(256)
        assert run_capped(plumb, bytes(damaged)).returncode in (0, 2)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("a = Add (x, y) y = Relu (a)", "cycle"),
        ("y = Relu (y)", "cycle"),
        (
            "y = If (x) <then_branch = t () => (float[] a) { a = Neg (y) }, else_branch = e () => (float[] x) {}>",
            "cycle",
        ),
        ("y = Relu (x) y = Neg (x)", "'y' is defined twice"),
        ("x = Constant <value_float = 1.0> () y = Neg (x)", "'x' is defined twice"),
        ("y = Relu (ghost)", "'ghost' is not defined"),
        ("z = Relu (x)", "'y' is not defined"),
        ("y = Add (x)", "input 1 is missing"),
        ("y = Shape (x)", "declared as float32, but the graph computes int64"),
        ("y = Softmax <axis = 5> (x)", "node 'y' (Softmax)"),
        ('y = Softmax <axis = "last"> (x)', "'axis' must be an integer"),
        ("s = Constant <value_ints = [1000000, 1000000]> () y = ConstantOfShape (s)", "limit"),
        ("s = Constant <value_ints = [4611686018427387904]> () y = Tile (x, s)", "node 'y' (Tile)"),
    ],
)
def test_contradictory_graphs(plumb, nodes, cause):
    assert_refused(plumb, parse(f"g (float[2] x) => (float[] y) {{ {nodes} }}"), cause)


@pytest.mark.parametrize(
    ("dims", "cause"),
    [([2**30], "file holds 8"), ([2**40], "limit"), ([2**62, 2**62], "limit"), ([-2], "negative"), ([1] * 17, "rank")],
)
def test_absurd_initializers(plumb, dims, cause):
    model = parse("g (float[2] x) => (float[] y) { y = Add (x, w) }")
    model.graph.initializer.append(TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims, raw_data=bytes(8)))
    assert_refused(plumb, model, cause)


def test_absurd_inputs_and_sparse_tensors(plumb):
    assert_refused(plumb, parse("g (float[100000,100000,100000] x) => (float[] y) { y = Relu (x) }"), "limit")
    model = parse("g (float[1] x) => (float[] y) { y = Add (x, s) }")
    values = helper.make_tensor("s", TensorProto.FLOAT, [1], [1])
    sparse = helper.make_sparse_tensor(values, helper.make_tensor("", TensorProto.INT64, [1], [5]), [2**31])
    model.graph.sparse_initializer.append(sparse)
    assert_refused(plumb, model, "memory")
    model.graph.sparse_initializer[0].dims[0] = 5
    assert_refused(plumb, model, "outside")


def field(number, payload):
    """A length-delimited field, since protobuf's own writer refuses deep nesting."""
    size, length = len(payload), b""
    while size >= 128:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def test_subgraphs_nested_too_deeply(plumb):
    graph = b""
    for _ in range(3000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    assert_refused(plumb, b"\x08\x08" + field(7, graph) + field(8, b"\x10\x11"), "nested past the limit")


def calling(bodies):
    """A model that calls F0, the first of the functions with these bodies."""
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    functions = [f"{header} F{i} (x) => (y) {{ {body} }}" for i, body in enumerate(bodies)]
    return parse("g (float[2] x) => (float[2] y) { y = local.F0 (x) }", functions=functions)


@pytest.mark.parametrize(
    ("bodies", "cause"),
    [
        (["y = local.F1 (x)", "y = local.F0 (x)"], "recursive"),
        ([*[f"y = local.F{i + 1} (x)" for i in range(100)], "y = Neg (x)"], "nested past the limit"),
        ([*[f"t = local.F{i + 1} (x) y = local.F{i + 1} (t)" for i in range(30)], "y = Neg (x)"], "expand past"),
    ],
)
def test_functions_that_never_end(plumb, bodies, cause):
    assert_refused(plumb, calling(bodies), cause)


def test_an_endless_loop_over_a_sequence(plumb):
    model = parse(
        """g (float[2] x) => (float[] y) {
            start = SequenceConstruct (x)
            end = Loop (trips, "", start) <body = b (int64 i, bool c, seq(float[]) s) => (bool c, seq(float[]) t) {
                t = SequenceInsert (s, x)
            }>
            y = ConcatFromSequence <axis = 0> (end)
        }""",
        trips=np.int64(2**60),
    )
    assert_refused(plumb, model, "past the limit")


def test_a_long_chain_in_reverse_order(plumb):
    count = 20_000
    nodes = [helper.make_node("Add", [f"v{i}", "v0"], [f"v{i + 1}"]) for i in reversed(range(count))]
    graph = helper.make_graph(nodes, "chain", [declare("v0", [2])], [declare(f"v{count}", [2])])
    got = plumb.run(save(plumb, make_model(graph)), {"v0": np.ones(2, np.float32)})
    assert got[f"v{count}"].tolist() == [count + 1] * 2
