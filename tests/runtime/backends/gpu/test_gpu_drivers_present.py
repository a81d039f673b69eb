"""Without a driver, the tests of its backend skip or are left out. This one then fails in their place."""

import pytest
from gpu_support import GPUS


@pytest.mark.parametrize("backend", ["vulkan", "opencl"])
def test_the_software_driver_loads(plumb, backend):
    (entry,) = [entry for entry in plumb.json("devices")["backends"] if entry["name"] == backend]
    if backend not in GPUS:
        pytest.skip(f"needs a driver for {backend}")
    assert entry["devices"]
