"""What the tests of the GPU backends share."""

import os
import subprocess
from pathlib import Path

import pytest
from support.command import PROGRAM, ROOT, SHARED, assert_outputs_match, available_backends, load_arrays, tolerance_of

GPUS = [backend for backend in available_backends() if backend in ("vulkan", "opencl")]
every_gpu = pytest.mark.parametrize("backend", GPUS)
needs_vulkan = pytest.mark.skipif("vulkan" not in GPUS, reason="needs Vulkan")
MOCK_DRIVER = PROGRAM.parent / "tests" / "runtime" / "backends" / "gpu" / "libmock_driver.so"
CASES = sorted(SHARED.glob("cases/*/model.onnx"))
MODELS = sorted(path for path in SHARED.glob("models/*/*") if path.suffix in (".onnx", ".tflite", ".prototxt"))
ZOO = sorted(Path(os.environ.get("PLUMB_ZOO", ROOT / ".cache" / "zoo")).glob("*.onnx"))


def folder_name(path):
    return path.parent.name


def run_kernel_tests(pattern, launcher=()):
    """Returns all that they printed."""
    command = [*launcher, PROGRAM.parent / "tests" / "test_gpu", f"--gtest_filter={pattern}"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", timeout=1800)
    assert result.returncode == 0, result.stdout
    assert "[       OK ]" in result.stdout
    return result.stdout


def pose_as_gpu(monkeypatch, backend, name):
    """Makes one backend's driver report an integrated GPU."""
    monkeypatch.setenv(f"PLUMB_{backend.upper()}_LIBRARY", str(MOCK_DRIVER))
    monkeypatch.setenv("MOCK_GPU", name)


def check_stored_answers(plumb, model, *flags):
    """Returns all that the command printed."""
    result = plumb("run", model, "-i", model.parent / "inputs.npz", "-o", "out.npz", *flags)
    want = load_arrays(model.parent / "expected.npz")
    assert_outputs_match(load_arrays(plumb.folder / "out.npz"), want, tolerance_of(model.parent))
    return result.stdout + result.stderr
