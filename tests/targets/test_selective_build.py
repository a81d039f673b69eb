"""A runtime for aarch64 that keeps only what one model needs."""

import subprocess

import numpy as np
import pytest
from onnx import helper
from support.command import ROOT, Plumb, assert_outputs_match
from support.installed import output_of
from support.onnx_runtime import run_onnx
from support.runner import run_on_device
from support.small_models import declare, save_model
from support.targets import EMULATORS, MARKS, build_of

pytestmark = MARKS
BUILD = ROOT / "build-selective"
RUNNER = [*EMULATORS["aarch64"], BUILD / "tests" / "run_artifact"]


def mobilenet_v2_in_brief(path):
    """Its stem, an inverted residual and its head, which have all the kinds of its layers."""
    rng, node = np.random.default_rng(0), helper.make_node
    shapes = {
        "stem": (16, 3, 3, 3),
        "up": (50, 16, 1, 1),
        "each": (50, 1, 3, 3),
        "down": (16, 50, 1, 1),
        "fc": (16, 10),
    }
    weights = {name: rng.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    nodes = [
        node("Conv", ["x", "stem"], ["a"], strides=[2, 2], pads=[1] * 4),
        node("Conv", ["a", "up"], ["b"]),
        node("Clip", ["b", "zero", "six"], ["c"]),
        node("Conv", ["c", "each"], ["d"], group=50, pads=[1] * 4),
        node("Conv", ["d", "down"], ["e"]),
        node("Add", ["a", "e"], ["f"]),
        node("GlobalAveragePool", ["f"], ["g"]),
        node("Flatten", ["g"], ["h"]),
        node("Gemm", ["h", "fc"], ["y"]),
    ]
    bounds = {"zero": np.float32(0), "six": np.float32(6)}
    return save_model(path, nodes, [declare("x", [1, 3, 30, 34])], [declare("y", [1, 10])], weights | bounds)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    build_of("aarch64")
    folder = tmp_path_factory.mktemp("selective")
    source = mobilenet_v2_in_brief(folder / "kept.onnx")
    flags = [f"-DPLUMB_ONLY_FOR={Plumb(folder).compile(source)}", "-DPLUMB_COMPILER=OFF", "-DPLUMB_TESTS=ON"]
    output_of("cmake", "--preset", "aarch64", "-B", BUILD, *flags, cwd=ROOT)
    subprocess.run(["cmake", "--build", BUILD, "--target", "run_artifact"], check=True)
    return source


def test_it_is_under_800_kb(source, tmp_path):
    output_of("aarch64-linux-gnu-strip", "-o", tmp_path / "stripped", BUILD / "libplumb.so")
    assert (tmp_path / "stripped").stat().st_size < 800_000


def test_it_runs_its_model(source):
    inputs = {"x": np.random.default_rng(1).normal(size=(1, 3, 30, 34)).astype(np.float32)}
    assert_outputs_match(run_on_device(RUNNER, source.with_suffix(".plumb"), inputs), run_onnx(source, inputs), 1e-5)


@pytest.mark.parametrize(
    ("op", "inputs", "part"),
    [("Softmax", ["x"], "Softmax"), ("Conv", ["x", "w"], "winograd"), ("Tan", ["x"], "any_arithmetic")],
)
def test_a_model_that_needs_more_is_refused_by_name(source, plumb, op, inputs, part):
    ends = [declare("x", [1, 8, 9, 9])], [declare("y", None)]
    weights = {"w": np.random.default_rng(0).normal(size=(8, 8, 3, 3)).astype(np.float32)}
    other = save_model(plumb.folder / "other.onnx", [helper.make_node(op, inputs, ["y"])], *ends, weights)
    with pytest.raises(AssertionError, match=f"leaves out '{part}'; add the model to PLUMB_ONLY_FOR"):
        run_on_device(RUNNER, plumb.compile(other), {})
