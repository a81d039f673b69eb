"""Branches, loops, sequences and functions, against ONNX Runtime."""

import numpy as np
import pytest
from peer import assert_like_peer, noise, parse, save

YES, NO = np.array(True), np.array(False)


def test_branches_capture_and_differ_in_rank(plumb):
    model = parse(
        """g (bool c, bool d, float[n,3] x, float[3] z) => (float[] y) {
            doubled = Add (x, x)
            picked = If (c) <
                then_branch = t () => (float[] a) { a = MatMul (doubled, w) },
                else_branch = e () => (float[] b) {
                    b = If (d) <then_branch = t2 () => (float[] p) { p = Mul (z, w) },
                                else_branch = e2 () => (float[] q) { q = Sub (x, z) }>
                }>
            y = Relu (picked)
        }""",
        w=noise(3),
    )
    feeds = [
        {"c": c, "d": d, "x": noise(n, 3), "z": noise(3, seed=1)}
        for c, d, n in [(YES, NO, 2), (NO, YES, 1), (NO, NO, 4)]
    ]
    assert_like_peer(plumb, model, *feeds)


def test_a_branch_that_does_not_fit_the_shapes_fails_only_if_taken(plumb):
    model = parse(
        """g (bool c, float[2,3] x) => (float[] y) {
            y = If (c) <then_branch = t () => (float[] a) { a = Squeeze (x, first) },
                        else_branch = e () => (float[] b) { b = Neg (x) }>
        }""",
        first=np.array([0]),
    )
    path = save(plumb, model)
    np.testing.assert_array_equal(plumb.run(path, {"c": NO, "x": noise(2, 3)})["y"], -noise(2, 3))
    np.savez(plumb.folder / "taken.npz", c=YES, x=noise(2, 3))
    assert "'a' (Squeeze)" in plumb.error("run", path, "-i", "taken.npz")


def test_a_decided_branch_is_inlined_and_the_other_never_read(plumb):
    model = parse(
        """g (float[2,3] x) => (float[] y) {
            count = Size (x)
            c = Equal (count, six)
            y = If (c) <then_branch = t () => (float[] a) { a = Neg (x) },
                        else_branch = e () => (float[] b) { b = Unheard (x) }>
        }""",
        six=np.int64(6),
    )
    np.testing.assert_array_equal(plumb.run(save(plumb, model), {"x": noise(2, 3)})["y"], -noise(2, 3))


@pytest.mark.parametrize(
    ("before", "inside", "after"),
    [
        ("p = Mul (x, k) q = Div (p, d)", "a = Floor (q)", "y = Identity (picked)"),
        ("", "p = Mul (x, k) a = Div (p, d)", "y = Floor (picked)"),
    ],
    ids=["into", "out_of"],
)
def test_a_chain_keeps_its_rounding_on_the_way_to_a_floor_through_a_branch(plumb, before, inside, after):
    model = parse(
        f"""g (bool c, float[400] x) => (float[] y) {{
            {before}
            picked = If (c) <then_branch = t () => (float[] a) {{ {inside} }},
                             else_branch = e () => (float[] b) {{ b = Neg (x) }}>
            {after}
        }}""",
        k=np.float32(13),
        d=np.float32(11),
    )
    assert_like_peer(plumb, model, {"c": YES, "x": np.arange(400, dtype=np.float32)})


def test_a_carried_value_grows_until_the_body_stops(plumb):
    model = parse(
        """g (int64 trips, bool go, float[1,2] x, float limit) => (float[] grown, float[] sums) {
            grown, sums = Loop (trips, go, x) <
                    body = b (int64 i, bool c, float[] rows) => (bool more, float[] next, float sum) {
                factor = Cast <to = 1> (i)
                row = Mul (x, factor)
                next = Concat <axis = 0> (rows, row)
                sum = ReduceSum <keepdims = 0> (next)
                more = Less (sum, limit)
            }>
        }"""
    )
    common = {"x": np.ones((1, 2), np.float32), "limit": np.float32(12)}
    runs = [(2, YES), (100, YES), (0, YES), (5, NO)]
    assert_like_peer(plumb, model, *[{"trips": np.int64(trips), "go": go, **common} for trips, go in runs])


def test_a_shape_of_the_first_iteration_is_not_folded_into_the_body(plumb):
    model = parse(
        """g (float[1] x) => (float[] y, int64[] sizes) {
            y, sizes = Loop (three, "", x) <
                    body = b (int64[1] i, bool c, float[] v) => (bool more, float[] next, int64[] n) {
                more = Identity (c)
                shape = Shape (v)
                n = Concat <axis = 0> (shape, i)
                next = Concat <axis = 0> (v, v)
            }>
        }""",
        three=np.int64(3),
    )
    assert_like_peer(plumb, model, {"x": noise(1)})


SCAN_BODY = """body = b (float[] state, float[] a, float[] b) => (float[] next, float[] shown) {
    product = Mul (a, b)
    next = Add (state, product)
    shown = Mul (next, gain)
}"""


def test_scan_along_other_axes_and_directions(plumb):
    model = parse(
        f"""g (float[k] start, float[k,n] p, float[n,k] q, float gain) => (float[] last, float[] all) {{
            last, all = Scan (start, p, q) <num_scan_inputs = 2, scan_input_axes = [-1, 0], {SCAN_BODY},
                scan_input_directions = [1, 0], scan_output_axes = [1], scan_output_directions = [1]>
        }}"""
    )
    sizes = [(2, 5), (3, 1)]
    assert_like_peer(
        plumb, model, *[{"start": noise(k), "p": noise(k, n), "q": noise(n, k), "gain": noise()} for k, n in sizes]
    )


def test_the_batched_scan_of_opset_8(plumb):
    model = parse(
        f"""g (int64[2] lengths, float[2,3] start, float[2,4,3] p, float gain) => (float[] last, float[] all) {{
            last, all = Scan (lengths, start, p, p) <num_scan_inputs = 2, directions = [1, 0], {SCAN_BODY}>
        }}""",
        opset=8,
    )
    assert_like_peer(
        plumb, model, {"lengths": np.array([4, 2]), "start": noise(2, 3), "p": noise(2, 4, 3), "gain": noise()}
    )


def test_sequences_inside_a_graph(plumb):
    model = parse(
        """g (float[3,2] x, int64 at) => (float[] joined, float[] picked, int64 length) {
            rows = SplitToSequence (x)
            longer = SequenceInsert (rows, x, one)
            shorter = SequenceErase (longer, minus_two)
            mapped = SequenceMap (shorter) <body = b (float[] e) => (float[] r) { r = Exp (e) }>
            joined = ConcatFromSequence <axis = 0> (mapped)
            picked = SequenceAt (mapped, at)
            length = SequenceLength (mapped)
        }""",
        one=np.int64(1),
        minus_two=np.int64(-2),
    )
    assert_like_peer(plumb, model, *[{"x": noise(3, 2), "at": np.int64(at)} for at in (0, 1, -1)])


@pytest.mark.parametrize("split", ["(x, two)", "<keepdims = 0> (x)"])
def test_a_split_of_unknown_length_can_be_indexed(plumb, split):
    model = parse(
        f"""g (float[n,2] x) => (float[] last, int64 length) {{
            parts = SplitToSequence {split}
            last = SequenceAt (parts, end)
            length = SequenceLength (parts)
        }}""",
        two=np.int64(2),
        end=np.int64(-1),
    )
    assert_like_peer(plumb, model, {"x": noise(5, 2)}, {"x": noise(2, 2)})


APPENDING_LOOP = """g (float[n] x {}) => (float[] y) {{
    empty = SequenceEmpty ()
    full = Loop (trips, "", empty) <body = b (int64 i, bool c, seq(float[]) items) => (bool more, seq(float[]) next) {{
        more = Identity (c)
        factor = Cast <to = 1> (i)
        item = Mul (x, factor)
        next = SequenceInsert (items, item)
    }}>
    y = ConcatFromSequence <axis = 1, new_axis = 1> (full)
}}"""


def test_a_loop_carries_a_sequence_for_any_count(plumb):
    assert_like_peer(plumb, parse(APPENDING_LOOP.format(""), trips=np.int64(3)), {"x": noise(4)})
    assert_like_peer(plumb, parse(APPENDING_LOOP.format(""), trips=np.int64(1000)), {"x": noise(4)})
    assert_like_peer(plumb, parse(APPENDING_LOOP.format(", int64 trips")), {"x": noise(4), "trips": np.int64(5)})


def test_optionals_inside_a_graph(plumb):
    model = parse(
        """g (float[2] x) => (float[2] y, bool full, bool empty) {
            some = Optional (x)
            none = Optional <type: type_proto = float[2]> ()
            full = OptionalHasElement (some)
            empty = OptionalHasElement (none)
            y = OptionalGetElement (some)
        }"""
    )
    assert_like_peer(plumb, model, {"x": noise(2)})


FUNCTIONS = [
    """<domain: "local", opset_import: ["" : 17]>
    Leak <slope: float = 0.5> (x, low) => (y) {
        t = LeakyRelu <alpha: float = @slope> (x)
        y = Clip (t, low)
    }""",
    """<domain: "local", opset_import: ["" : 17, "local" : 1]>
    Block <slope, axis> (x, c) => (y, t) {
        t = local.Leak <slope: float = @slope> (x)
        y = If (c) <then_branch = a () => (float[] p) { p = Softmax <axis: int = @axis> (t) },
                    else_branch = b () => (float[] q) { q = Neg (t) }>
    }""",
]


def test_functions_with_attributes_defaults_and_omitted_inputs(plumb):
    model = parse(
        """g (float[2,3] x, bool c) => (float[] y, float[] t, float[] z) {
            t = local.Leak (x, floor)
            u, y = local.Block <slope = 0.1, axis = 0> (t, c)
            z, unused = local.Block <slope = 0.3> (u, c)
        }""",
        functions=FUNCTIONS,
        floor=np.float32(-0.2),
    )
    assert_like_peer(plumb, model, {"x": noise(2, 3), "c": YES}, {"x": noise(2, 3), "c": NO})


def test_a_function_keeps_its_own_opset(plumb):
    old = '<domain: "local", opset_import: ["" : 11]> Old (x) => (y) { y = Softmax (x) }'
    model = parse("g (float[2,3,4] x) => (float[] y) { y = local.Old (x) }", functions=[old])
    got = plumb.run(save(plumb, model), {"x": noise(2, 3, 4)})["y"]
    np.testing.assert_allclose(got.sum(axis=(1, 2)), 1, rtol=1e-5)
