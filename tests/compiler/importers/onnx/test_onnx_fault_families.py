"""Seeded variations on faults that converters and runtimes are known for, against ONNX Runtime."""

import numpy as np
import pytest
from peer import assert_like_peer, case, check_case, noise, one_node, parse, save, stored, weights

F32 = np.float32


@pytest.fixture(params=range(6))
def rng(request):
    return np.random.default_rng(request.param)


def some(rng, low, high, count):
    return rng.integers(low, high, count, endpoint=True).tolist()


def test_pools_whose_last_window_overhangs(plumb, rng):
    rank = int(rng.integers(1, 4))
    x = -abs(noise(2, 3, *some(rng, 5, 9, rank)))
    window = {
        "kernel_shape": some(rng, 2, 4, rank),
        "strides": some(rng, 1, 3, rank),
        "pads": some(rng, 0, 1, 2 * rank),
    }
    check_case(plumb, case("MaxPool", x, opset=22, ceil_mode=1, **window))
    for count in (0, 1):
        check_case(plumb, case("AveragePool", x, opset=22, ceil_mode=1, count_include_pad=count, **window))


def test_transposed_convolutions(plumb, rng):
    groups, inputs, outputs = some(rng, 1, 3, 3)
    strides = some(rng, 2, 3, 2)
    filters = weights(groups * inputs, outputs, *some(rng, 2, 3, 2))
    options = {"dilations": some(rng, 1, 2, 2), "pads": some(rng, 0, 2, 4), "output_padding": some(rng, 0, 1, 2)}
    x = noise(2, groups * inputs, 4, 5)
    check_case(
        plumb, case("ConvTranspose", x, filters, weights(groups * outputs), group=groups, strides=strides, **options)
    )


def test_slices_with_any_bounds_and_steps(plumb, rng):
    bounds = [-(2**63), -100, -3, -1, 0, 2, 5, 100, 2**62]
    for _ in range(4):
        starts, ends = rng.choice(bounds, (2, 2))
        steps = rng.choice([-3, -1, 1, 2], 2)
        check_case(plumb, case("Slice", noise(5, 3, 6), stored(starts), ends, stored([0, -1]), stored(steps)))


@pytest.mark.parametrize("coordinates", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
def test_resizing_under_each_convention(plumb, rng, coordinates):
    mode = str(rng.choice(["linear", "cubic"]))
    sizes = stored([1, 3, *some(rng, 1, 15, 2)])
    options = {"mode": mode, "coordinate_transformation_mode": coordinates}
    check_case(plumb, case("Resize", noise(1, 3, 6, 7), None, None, sizes, **options))


def test_gather_with_negative_and_scalar_indices(plumb, rng):
    indices = rng.integers(-3, 3, some(rng, 0, 2, rng.integers(3)))
    check_case(plumb, case("Gather", noise(3, 4, 5), np.asarray(indices), axis=int(rng.integers(-3, 3))))


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div", "Mod", "Less", "Equal"])
def test_int64_is_exact(plumb, op):
    big = noise(40, dtype=np.int64) >> np.arange(2, 42)
    check_case(plumb, case(op, big, stored(noise(40, seed=1, dtype=np.int64) >> 40 | 1)))
    check_case(plumb, case(op, big, big // 2 * 2 + 1))


@pytest.mark.parametrize("op", ["GlobalAveragePool", "ReduceMean", "Mean"])
def test_float16_means_whose_sums_overflow(plumb, op):
    x = np.full((1, 2, 20, 20), 40000, np.float16)
    model, feeds = one_node(op, [x] * (3 if op == "Mean" else 1))
    assert (plumb.run(save(plumb, model), feeds)["out0"] == 40000).all()


def test_integer_products_do_not_saturate(plumb, rng):
    a = rng.integers(200, 256, (3, int(rng.integers(60, 300))), np.uint8)
    b = rng.choice(np.array([-128, 127], np.int8), (a.shape[1], 5))
    row_zeros, column_zeros = noise(3, dtype=np.uint8), noise(5, dtype=np.int8)
    model, feeds = one_node("MatMulInteger", [a, stored(b, np.int8), row_zeros, column_zeros])
    want = (a.astype(np.int32) - row_zeros[:, None]) @ (b.astype(np.int32) - column_zeros)
    np.testing.assert_array_equal(plumb.run(save(plumb, model), feeds)["out0"], want, strict=True)


def test_quantised_convolutions_pad_with_the_zero_point(plumb, rng):
    zero_points = [stored(value, np.uint8) for value in some(rng, 1, 255, 3)]
    x = [noise(1, 4, 5, 6, dtype=np.uint8), stored(0.02, F32), zero_points[0]]
    filters = [weights(6, 2, 3, 3, dtype=np.uint8), stored(rng.uniform(0.001, 0.004, 6), F32), zero_points[1]]
    rest = [stored(0.11, F32), zero_points[2], stored(some(rng, -999, 999, 6), np.int32)]
    check_case(plumb, case("QLinearConv", *x, *filters, *rest, group=2, pads=some(rng, 0, 2, 4)))


def test_recurrences_over_unequal_lengths(plumb, rng):
    lengths = np.array(some(rng, 1, 5, 3), np.int32)
    parameters = [weights(2, 12, 4), weights(2, 12, 3), weights(2, 24), lengths, None, None, weights(2, 9)]
    check_case(plumb, case("LSTM", noise(5, 3, 4), *parameters, hidden_size=3, direction="bidirectional", outputs=3))


@pytest.mark.parametrize("shape", [(), (4,), (4, 1), (1, 4), (4, 4), (4, 1, 1), (2, 1, 1, 4)])
def test_an_addend_after_a_product_is_not_always_a_bias(plumb, shape):
    model = parse(
        "g (float[4,4,3] x) => (float[] y) { p = MatMul (x, w) y = Add (p, b) }", w=noise(3, 4), b=noise(*shape)
    )
    assert_like_peer(plumb, model, {"x": noise(4, 4, 3)})


@pytest.mark.parametrize("bounds", ["low, high", "low", '"", high', "high, low"])
def test_shared_results_survive_fusion(plumb, bounds):
    model = parse(
        f"""g (float[1,3,5,5] x) => (float[] conv, float[] clipped, float[] y) {{
            conv = Conv (x, w)
            normed = BatchNormalization (conv, s, s, s, s)
            relu = Relu (normed)
            clipped = Clip (relu, {bounds})
            negative = Sub (normed, clipped)
            padded = Pad (negative, pads)
            y = MaxPool <kernel_shape = [2, 2]> (padded)
        }}""",
        w=noise(3, 3, 1, 1),
        s=abs(noise(3)),
        low=F32(-1),
        high=F32(0.5),
        pads=np.array([0, 0, 1, 1, 0, 0, 1, 1]),
    )
    assert_like_peer(plumb, model, {"x": noise(1, 3, 5, 5)})


def test_channels_split_joined_and_flattened(plumb, rng):
    sizes = np.array(some(rng, 0, 9, 3)) + [1, 0, 0]
    first, second = (rng.permutation(4).tolist() for _ in range(2))
    model = parse(
        f"""g (float[2,3,4,4] x) => (float[] y, float[] b) {{
            conv = Conv (x, w)
            a, b, c = Split <axis = 1> (conv, sizes)
            joined = Concat <axis = 1> (c, a, b)
            once = Transpose <perm = {first}> (joined)
            twice = Transpose <perm = {second}> (once)
            y = Flatten (twice)
        }}""",
        w=noise(sizes.sum(), 3, 1, 1),
        sizes=sizes,
    )
    assert_like_peer(plumb, model, {"x": noise(2, 3, 4, 4)})


@pytest.mark.parametrize(
    ("axis", "scale", "order"), [(-1, (4,), "inside"), (1, (4,), "inside"), (-1, (4, 1), "outside")]
)
def test_spelled_out_norms_and_their_lookalikes(plumb, axis, scale, order):
    spread = {"inside": "t = Add (variance, e) d = Sqrt (t)", "outside": "t = Sqrt (variance) d = Add (t, e)"}[order]
    model = parse(
        f"""g (float[2,4,4] x) => (float[] y) {{
            mean = ReduceMean <axes = [{axis}]> (x)
            centered = Sub (x, mean)
            squares = Mul (centered, centered)
            variance = ReduceMean <axes = [{axis}]> (squares)
            {spread}
            normed = Div (centered, d)
            y = Mul (normed, s)
        }}""",
        e=F32(0.1),
        s=noise(*scale),
    )
    assert_like_peer(plumb, model, {"x": noise(2, 4, 4)})


@pytest.mark.parametrize("penalty", [np.finfo(F32).min, -1e9])
def test_a_wholly_masked_sample_averages_its_values(plumb, penalty):
    model = parse(
        """g (float[2,3,4] x, float[2,1,3] mask) => (float[] y) {
            keys = Transpose <perm = [0, 2, 1]> (x)
            scores = MatMul (x, keys)
            masked = Add (scores, mask)
            p = Softmax (masked)
            y = MatMul (p, x)
        }"""
    )
    assert_like_peer(
        plumb, model, {"x": noise(2, 3, 4), "mask": np.array([[[0, 1, 0]], [[1, 1, 1]]], F32) * F32(penalty)}
    )


def test_the_interface_keeps_order_names_and_aliases(plumb):
    model = parse(
        """g (float[n] "z/z:0", float[n] unused, float[n] "Z z")
                => (float[n] "é", float[n] "z/z:0", float[n] "0", float[n] e) {
            "0" = Sub ("z/z:0", "Z z")
            e = Identity ("0")
            "é" = Sub ("z/z:0", "Z z")
        }"""
    )
    for size in (3, 0):
        assert_like_peer(plumb, model, {"Z z": noise(size), "unused": noise(size), "z/z:0": noise(size, seed=1)})
