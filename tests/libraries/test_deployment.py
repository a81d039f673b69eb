"""Artifacts compiled here run with the runtime library alone. $PLUMB_RUNNER is the runner of another machine."""

import os
import shlex

import numpy as np
import onnxruntime
import pytest
from support.command import ROOT, SHARED, assert_outputs_match, load_arrays, tolerance_of
from support.runner import run_on_device

RUNNER = shlex.split(os.environ.get("PLUMB_RUNNER", "")) or [ROOT / "build" / "tests" / "run_artifact"]
CASES = sorted(f"cases/{model.parent.name}" for model in SHARED.glob("cases/*/model.onnx"))


def test_the_example_matches_onnx_runtime(plumb):
    model = ROOT / "examples" / "fashion" / "fashion_cnn.onnx"
    inputs = {"image": np.random.default_rng(0).random((3, 1, 28, 28), np.float32)}
    (wanted,) = onnxruntime.InferenceSession(model).run(None, inputs)
    assert_outputs_match(run_on_device(RUNNER, plumb.compile(model), inputs), {"probabilities": wanted}, 1e-4)


@pytest.mark.parametrize("name", [*CASES, "models/ultraface_onnx", "models/fastestdet"])
def test_shared_folder(plumb, shared, name):
    folder = shared / name
    outputs = run_on_device(RUNNER, plumb.compile(next(folder.glob("*.onnx"))), load_arrays(folder / "inputs.npz"))
    assert_outputs_match(outputs, load_arrays(folder / "expected.npz"), tolerance_of(folder))


@pytest.mark.parametrize("name", ["angles", "indices", "squares", "underflow"])
def test_fp16_keeps_what_halves_cannot_hold(plumb, shared, name):
    folder = shared / "faults" / "half" / f"half_{name}"
    outputs = run_on_device(RUNNER, plumb.compile(folder / "model.onnx"), load_arrays(folder / "inputs.npz"), "fp16")
    assert_outputs_match(outputs, load_arrays(folder / "expected.npz"), tolerance_of(folder))


def test_fp16_keeps_a_trained_classifiers_answers(plumb):
    model = ROOT / "examples" / "fashion" / "fashion_cnn.onnx"
    inputs = {"image": np.random.default_rng(0).random((32, 1, 28, 28), np.float32)}
    (wanted,) = onnxruntime.InferenceSession(model).run(None, inputs)
    assert_outputs_match(run_on_device(RUNNER, plumb.compile(model), inputs, "fp16"), {"probabilities": wanted}, 2e-2)
