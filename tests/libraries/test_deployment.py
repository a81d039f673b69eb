"""Artifacts compiled here run with the runtime library alone. $PLUMB_RUNNER is the runner of another machine."""

import io
import os
import re
import shlex
import subprocess

import numpy as np
import onnxruntime
import pytest
from conftest import ROOT, SHARED, load_arrays

RUNNER = shlex.split(os.environ.get("PLUMB_RUNNER", "")) or [ROOT / "build" / "tests" / "run_artifact"]
CASES = sorted(model.parent.name for model in SHARED.glob("cases/*/model.onnx"))


def encode(name, array):
    line = " ".join(map(str, [len(name.encode()), array.dtype.name, array.ndim, *array.shape]))
    return f"{line}\n{name}".encode() + array.tobytes()


def run_on_device(artifact, inputs):
    request = b"".join(encode(name, array) for name, array in inputs.items())
    result = subprocess.run([*RUNNER, artifact], input=request, capture_output=True, timeout=600)
    assert result.returncode == 0, result.stderr.decode()
    stream, outputs = io.BytesIO(result.stdout), {}
    while line := stream.readline():
        name_bytes, dtype, _, *extents = line.decode().split()
        name = stream.read(int(name_bytes)).decode()
        array = np.empty([int(extent) for extent in extents], dtype)
        outputs[name] = np.frombuffer(stream.read(array.nbytes), dtype).reshape(array.shape)
    return outputs


def assert_same(got, want, tolerance):
    assert list(got) == list(want)
    for name, wanted in want.items():
        if wanted.dtype.kind == "f":
            bound = tolerance * float(np.abs(wanted).max(initial=0))
            np.testing.assert_allclose(got[name], wanted, rtol=0, atol=bound, strict=True, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name], wanted, strict=True, err_msg=name)


def check_folder(plumb, folder, tolerance):
    artifact = plumb.compile(next(folder.glob("*.onnx")))
    outputs = run_on_device(artifact, load_arrays(folder / "inputs.npz"))
    assert_same(outputs, load_arrays(folder / "expected.npz"), tolerance)


def test_the_example_matches_onnx_runtime(plumb):
    model = ROOT / "examples" / "fashion" / "fashion_cnn.onnx"
    inputs = {"image": np.random.default_rng(0).random((3, 1, 28, 28), np.float32)}
    (wanted,) = onnxruntime.InferenceSession(model).run(None, inputs)
    assert_same(run_on_device(plumb.compile(model), inputs), {"probabilities": wanted}, 1e-4)


@pytest.mark.parametrize("case", CASES or ["none"])
def test_case(plumb, shared, case):
    folder = shared / "cases" / case
    stated = re.search(r"^Tolerance: (\S+)", (folder / "about.txt").read_text(), re.MULTILINE)
    check_folder(plumb, folder, float(stated[1]) if stated else 1e-4)


@pytest.mark.parametrize("model", ["ultraface_onnx", "fastestdet"])
def test_real_model(plumb, shared, model):
    check_folder(plumb, shared / "models" / model, 1e-3)
