"""What is exact in the source stays exact, and a large mean costs no digits."""

import numpy as np
import pytest
from peer import noise, parse, peer_outputs, save
from support.command import available_backends

F32 = np.float32
pytestmark = pytest.mark.parametrize("backend", available_backends())


def mask_with_a_hole(*shape):
    mask = np.ones(shape, F32)
    mask[..., 3, 4] = 0
    return mask


def run_and_verify(plumb, model, feeds, backend):
    path = save(plumb, model)
    got = plumb.run(path, feeds, "-b", backend)
    plumb("verify", path, "-i", "run_inputs.npz", "-b", backend)
    return path, got


@pytest.mark.parametrize(
    ("node", "shape"),
    [
        ("AveragePool <kernel_shape = [11, 11]>", (1, 9, 24, 24)),
        ("AveragePool <kernel_shape = [1, 41], pads = [0, 20, 0, 20]>", (1, 3, 6, 64)),
        ("AveragePool <kernel_shape = [3, 11, 11]>", (1, 4, 5, 16, 16)),
        ("AveragePool <kernel_shape = [41, 1, 1], pads = [9, 0, 0, 9, 0, 0]>", (1, 2, 50, 5, 6)),
        ("ReduceMean <axes = [3]>", (1, 2, 6, 41)),
        ("ReduceMean <axes = [1]>", (1, 47, 6, 9)),
        ("GlobalAveragePool", (1, 8, 11, 11)),
    ],
)
def test_the_mean_of_ones_is_one(plumb, backend, node, shape):
    mask = np.ones(shape, F32) if node == "GlobalAveragePool" else mask_with_a_hole(*shape)
    model = parse(f"g (float{list(shape)} x) => (float[] y) {{ mean = {node} (x)  y = Floor (mean) }}")
    path, got = run_and_verify(plumb, model, {"x": mask}, backend)
    np.testing.assert_array_equal(got["y"], peer_outputs(path, {"x": mask})["y"])
    assert got["y"].any()


@pytest.mark.parametrize(
    "body",
    [
        "sum = Conv (x, ones)  mean = Div (sum, count)  y = Floor (mean)",
        "sum = Conv (x, ones)  mean = Div (sum, count)  twice = Conv (mean, twos)  y = Floor (twice)",
        "all = Mul (x, count)  back = Div (all, count)  sum = Conv (back, ones)  y = Floor (sum)",
    ],
)
def test_a_count_stays_whole(plumb, backend, body):
    constants = {"ones": np.ones((1, 1, 7, 7), F32), "twos": np.full((1, 1, 1, 1), 2, F32), "count": F32(49)}
    feeds = {"x": mask_with_a_hole(1, 1, 20, 20)}
    model = parse(f"g (float[1,1,20,20] x) => (float[] y) {{ {body} }}", **constants)
    path, got = run_and_verify(plumb, model, feeds, backend)
    np.testing.assert_array_equal(got["y"], peer_outputs(path, feeds)["y"])


@pytest.mark.parametrize("layer", ["y = MatMul (unit, w)", "scaled = Mul (unit, gain)  y = Add (scaled, gain)"])
def test_a_large_mean_is_taken_away_first(plumb, backend, layer):
    mean = np.array([-122.4, 37.8], F32)
    feeds = {"x": mean + F32(0.003) * noise(32, 2)}
    model = parse(
        f"g (float[32,2] x) => (float[] y) {{ near = Sub (x, mean)  unit = Div (near, spread)  {layer} }}",
        **{"mean": mean, "spread": F32(0.003)} | ({"w": noise(2, 5)} if "w)" in layer else {"gain": noise(2)}),
    )
    path, got = run_and_verify(plumb, model, feeds, backend)
    np.testing.assert_allclose(got["y"], peer_outputs(path, feeds)["y"], atol=1e-5)


def test_an_image_norm_keeps_the_digits_beside_a_large_mean(plumb, backend):
    # Whole numbers around 4096 with a whole mean, so that the source's subtraction is exact.
    half = np.rint(3 * noise(1, 16, 8, 16))
    x = (4096 + np.concatenate([half, -half], axis=2)).astype(F32)
    model = parse(
        "g (float[1,16,16,16] x) => (float[] y) { same = Conv (x, eye)  y = InstanceNormalization (same, one, zero) }",
        eye=np.eye(16, dtype=F32).reshape(16, 16, 1, 1),
        one=np.ones(16, F32),
        zero=np.zeros(16, F32),
    )
    centered = x.astype(np.float64) - 4096
    want = centered / np.sqrt(centered.var(axis=(2, 3), keepdims=True) + 1e-5)
    np.testing.assert_allclose(run_and_verify(plumb, model, {"x": x}, backend)[1]["y"], want, atol=5e-6)
