"""The GPU backends on two more drivers that execute: SwiftShader, which shares no code with Mesa, and rusticl."""

from pathlib import Path

import pytest
from gpu_support import CASES, MODELS, check_stored_answers, folder_name, run_kernel_tests
from shaders import gpus

pytestmark = pytest.mark.slow

# For each backend: its driver's file, the variable that names it, and a word of its device's name.
DRIVERS = {
    "vulkan": (Path("/usr/lib/chromium/vk_swiftshader_icd.json"), "VK_ICD_FILENAMES", "SwiftShader"),
    "opencl": (Path("/etc/OpenCL/vendors/rusticl.icd"), "OCL_ICD_VENDORS", "llvmpipe"),
}


@pytest.fixture(params=list(DRIVERS), ids=["swiftshader", "rusticl"])
def backend(request, monkeypatch, plumb):
    file, variable, word = DRIVERS[request.param]
    if not file.exists():
        pytest.skip(f"needs {file}")
    settings = {variable: str(file), "RUSTICL_ENABLE": "llvmpipe", "LP_CL": "1", "PLUMB_GPU_POISON": "1"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    (entry,) = [entry for entry in plumb.json("devices")["backends"] if entry["name"] == request.param]
    assert word in entry["devices"][0]["name"]
    return request.param


def test_the_kernel_tests_pass(backend):
    run_kernel_tests(f"*/{backend}")


def test_cooperative_matrices_run_on_a_recent_lavapipe():
    gpus.install()
    printed = run_kernel_tests("*TheTiles*/vulkan:*Winograd*/vulkan", gpus.loader_for("lvp"))
    assert "[       OK ] Gpu.TheTilesOfMatrixUnitsSumHalvesInFloat32/vulkan" in printed


@pytest.mark.parametrize("model", [*CASES, *MODELS], ids=folder_name)
def test_the_stored_answers_hold(plumb, backend, model):
    check_stored_answers(plumb, model, "-b", backend)
