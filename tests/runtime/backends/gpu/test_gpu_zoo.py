"""The benchmark's models, once `make bench` has exported them, on the GPUs alone."""

import numpy as np
import pytest
from gpu_support import GPUS, ZOO, pose_as_gpu
from support.command import REAL_MODEL_TOLERANCE, assert_outputs_match


@pytest.mark.slow
@pytest.mark.skipif(not GPUS, reason="needs Vulkan or OpenCL")
@pytest.mark.parametrize("model", ZOO, ids=lambda path: path.stem)
def test_the_zoo_verifies_without_fallback_and_keeps_25_db_in_fp16(plumb, model, monkeypatch):
    # A software device would not sum in halves.
    pose_as_gpu(monkeypatch, "vulkan", "Integrated")
    inputs = model.with_suffix(".inputs.npz")
    want = plumb.run(model, inputs)
    for backend in GPUS:
        flags = ["-b", backend, "--no-fallback"]
        report = plumb.json("verify", model, "-i", inputs, *flags)
        assert (report["ok"], report["findings"]) == (True, [])
        assert [entry["tensors_checked"] > 0 for entry in report["backends"]] == [True]
        assert_outputs_match(plumb.run(model, inputs, *flags), want, REAL_MODEL_TOLERANCE)
        for name, got in plumb.run(model, inputs, *flags, "--precision", "fp16").items():
            assert np.linalg.norm(got - want[name]) <= np.linalg.norm(want[name]) * 10 ** (-25 / 20), (backend, name)
