"""What the tests of the GPU backends share."""

import pytest
from support.command import assert_outputs_match, available_backends, load_arrays, tolerance_of

GPUS = [backend for backend in available_backends() if backend in ("vulkan", "opencl")]
every_gpu = pytest.mark.parametrize("backend", GPUS)
needs_vulkan = pytest.mark.skipif("vulkan" not in GPUS, reason="needs Vulkan")


def check_stored_answers(plumb, model, *flags):
    """Returns all that the command printed."""
    result = plumb("run", model, "-i", model.parent / "inputs.npz", "-o", "out.npz", *flags)
    want = load_arrays(model.parent / "expected.npz")
    assert_outputs_match(load_arrays(plumb.folder / "out.npz"), want, tolerance_of(model.parent))
    return result.stdout + result.stderr
