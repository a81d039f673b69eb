"""Sequences whose length only the run knows, against ONNX Runtime."""

import numpy as np
import pytest
from peer import assert_like_peer, noise, parse, save

CONSTANTS = {"zero": np.int64(0), "one": np.int64(1), "last": np.int64(-1), "yes": np.array(True)}
CONSTANTS |= {"first": np.array([0]), "second": np.array([1])}
BODIES = {
    "append": "grown = SequenceInsert (list, row)",
    "prepend": "grown = SequenceInsert (list, row, zero)",
    "twice": "once = SequenceInsert (list, row) negative = Neg (row) grown = SequenceInsert (once, negative)",
    "sometimes": """total = ReduceSum <keepdims = 0> (row) none = CastLike (zero, total) wanted = Greater (total, none)
        grown = If (wanted) <then_branch = t () => (seq(float[]) a) { a = SequenceInsert (list, row) },
                             else_branch = e () => (seq(float[]) b) { b = Identity (list) }>""",
}


def looping(body, after, start="start = SequenceEmpty ()", shape="n,b,3", outputs="float[] y"):
    return parse(
        f"""g (float[{shape}] x) => ({outputs}) {{
            extents = Shape (x)
            count = Gather (extents, zero)
            head = Gather (x, zero)
            {start}
            all = Loop (count, yes, start)
                <body = b (int64 i, bool go, seq(float[]) list) => (bool on, seq(float[]) grown) {{
                on = Identity (go)
                row = Gather (x, i)
                {body}
            }}>
            {after}
        }}""",
        **CONSTANTS,
    )


def check(plumb, model):
    assert_like_peer(plumb, model, *[{"x": noise(n, 2, 3) + 0.2} for n in (9, 4)])


@pytest.mark.parametrize("join", ["axis = 0", "axis = -1", "axis = 0, new_axis = 1", "axis = -2, new_axis = 1"])
@pytest.mark.parametrize("body", BODIES)
def test_a_list_grows_and_is_joined(plumb, body, join):
    for shape in ("n,b,3", "n,2,3"):
        check(plumb, looping(BODIES[body], f"y = ConcatFromSequence <{join}> (all)", shape=shape))


@pytest.mark.parametrize("shape", ["n,b,3", "n,2,3"])
@pytest.mark.parametrize(
    "body",
    [BODIES["append"], "before = SequenceAt (list, last) sum = Add (before, row) grown = SequenceInsert (list, sum)"],
)
def test_a_list_that_starts_filled_is_read_and_edited(plumb, body, shape):
    after = """shorter = SequenceErase (all, one) shortest = SequenceErase (shorter)
        y = ConcatFromSequence <axis = 1> (shortest) z = SequenceAt (all, last) n = SequenceLength (all)"""
    check(plumb, looping(body, after, "start = SequenceConstruct (head)", shape, "float[] y, float[] z, int64 n"))


def test_the_tensors_may_differ_in_size(plumb):
    body = "end = Unsqueeze (i, first) part = Slice (row, first, end, second) grown = SequenceInsert (list, part)"
    check(plumb, looping(body, "y = ConcatFromSequence <axis = 1> (all)"))


def test_pieces_of_a_free_length_are_edited_and_joined(plumb):
    model = parse(
        """g (float[2,n,3] x) => (float[] y) {
            pieces = SplitToSequence <axis = 1> (x, two)
            rest = SequenceErase (pieces, one)
            y = ConcatFromSequence <axis = 1> (rest)
        }""",
        one=np.int64(1),
        two=np.int64(2),
    )
    assert_like_peer(plumb, model, {"x": noise(2, 7, 3)})


def test_a_long_list_from_an_artifact(plumb):
    path = save(plumb, looping(BODIES["append"], "y = ConcatFromSequence <axis = 0, new_axis = 1> (all)"))
    x = noise(20000, 2, 3)
    np.testing.assert_array_equal(plumb.run(plumb.compile(path), {"x": x})["y"], x)
