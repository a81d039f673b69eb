"""Where exporters and ONNX Runtime agree on a meaning that the specification does not give, Plumb follows them."""

import numpy as np
import pytest
from peer import assert_like_peer, case, case_name, check_case, noise, parse, stored

IMAGE = noise(1, 2, 8, 8)
SAME_SIZE = np.float32([1, 1, 1.1, 1.1])


def cases():
    for mode in ("nearest", "linear"):
        for scales in (SAME_SIZE, stored(SAME_SIZE, np.float32)):
            yield case("Resize", IMAGE, None, scales, mode=mode)
            yield case("Resize", IMAGE, scales, opset=10, mode=mode)
            yield case("Upsample", IMAGE, scales, opset=9, mode=mode)
        # One axis grows, so the other is resampled too.
        yield case("Resize", IMAGE, None, stored([1, 1, 1.1, 1.5], np.float32), mode=mode)
    yield case("Resize", IMAGE, None, stored([1.1, 1.05], np.float32), opset=18, mode="linear", axes=[3, 2])
    for end in (2**31 - 1, 2**63 - 1):
        yield case("Slice", IMAGE, stored([5, 1]), stored([end, end]), stored([2, 3]), stored([-2, 2]))
        yield case("Slice", IMAGE, *np.int64([[-1], [end], [3], [-1]]))
    yield case("ReduceMean", IMAGE, axes=[1, -3, 2])
    yield case("ReduceSum", IMAGE, stored([2, 2]), keepdims=0)
    yield case("Squeeze", IMAGE, stored([0, -4]))


@pytest.mark.parametrize("row", list(cases()), ids=case_name)
def test_one_node(plumb, row):
    check_case(plumb, row)


def test_the_body_can_end_a_counted_loop(plumb):
    model = parse(
        """g (float x) => (float y, float[] all) {
            y, all = Loop (trips, "", x) <body = b (int64 i, bool c, float v) => (bool more, float next, float seen) {
                next = Add (v, v)
                seen = Identity (v)
                more = Less (next, limit)
            }>
        }""",
        trips=np.int64(6),
        limit=np.float32(10),
    )
    assert_like_peer(plumb, model, {"x": np.float32(1)}, {"x": np.float32(0.01)})
