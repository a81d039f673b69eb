"""Powers and roots that are whole numbers on the CPU are so on a GPU, since a Cast or a Floor often follows."""

import numpy as np
import onnx
from gpu_support import every_gpu
from support.onnx_runtime import run_onnx

MODEL = """<ir_version: 10, opset_import: ["": 17]>
g (float[n] a, float[n] b) => (float[n] power, float[n] root) {
    power = Pow (a, b)
    root = Sqrt (a)
}"""


def on_both(plumb, backend, pairs):
    model = onnx.parser.parse_model(MODEL)
    onnx.save(model, plumb.folder / "model.onnx")
    inputs = dict(zip("ab", np.ascontiguousarray(np.float32(pairs).T), strict=True))
    return plumb.run("model.onnx", inputs, "-b", backend, "--no-fallback"), run_onnx(model, inputs)


@every_gpu
def test_whole_powers_are_rounded_once(plumb, backend):
    pairs = [(a, b) for a in (*range(-12, 40), 0.5, 1.5, 0.1, 255, 1000) for b in range(31)]
    pairs += [(2, b) for b in range(-126, 130)] + [(10, b) for b in range(-10, 40)]
    pairs += [(a**degree, n / degree) for a in range(1, 60) for degree in (2, 4) for n in (1, 3)]
    got, _ = on_both(plumb, backend, pairs)
    # In float64, since the C library's float32 function breaks a few ties the other way.
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(got["power"], np.float32(np.power(*np.float32(pairs).T.astype(np.float64))))


@every_gpu
def test_whole_roots_are_exact(plumb, backend):
    got, want = on_both(plumb, backend, [(a * a, 0.5) for a in range(4097)])
    np.testing.assert_array_equal(got["root"], want["root"])
    got, want = on_both(plumb, backend, [(a**3, 1 / 3) for a in range(256)])
    np.testing.assert_array_equal(np.floor(got["power"]), np.floor(want["power"]))


@every_gpu
def test_zeros_infinities_and_fractions(plumb, backend):
    values = [0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 2.7, 30, np.inf, -np.inf, np.nan]
    pairs = [(a, b) for a in values for b in values if (a, b) != (30, 30)]
    got, want = (outputs["power"] for outputs in on_both(plumb, backend, pairs))
    np.testing.assert_allclose(got, want, rtol=1e-5)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))
