"""The GPU backends in poisoned memory, under Vulkan's validation layer and under Oclgrind."""

from pathlib import Path

import pytest
from gpu_support import CASES, GPUS, MODELS, check_stored_answers, folder_name, needs_vulkan, run_kernel_tests


@pytest.fixture(autouse=True)
def poison(monkeypatch):
    monkeypatch.setenv("PLUMB_GPU_POISON", "1")


@pytest.fixture
def check_validation(monkeypatch):
    monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
    monkeypatch.setenv("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT")
    monkeypatch.setenv("VK_LOADER_DEBUG", "layer")

    def check(printed):
        assert "libVkLayer_khronos_validation.so" in printed, "install vulkan-validationlayers"
        assert [line for line in printed.splitlines() if "Validation " in line] == []

    return check


@pytest.fixture
def check_oclgrind(monkeypatch, tmp_path):
    library = next(Path("/usr/lib").glob("*/liboclgrind-rt.so"), None)
    if library is None or "opencl" not in GPUS:
        pytest.skip("needs Oclgrind")
    monkeypatch.setenv("PLUMB_OPENCL_LIBRARY", str(library))
    monkeypatch.setenv("PLUMB_CACHE_DIR", str(tmp_path))
    # Oclgrind 21.10 cannot run what its own optimiser makes: it lacks llvm.fshl, and keeps 8 bits of a `trunc` to 3.
    monkeypatch.setenv("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable")
    for option in ("CHECK_API", "DATA_RACES"):
        monkeypatch.setenv(f"OCLGRIND_{option}", "1")

    def check(printed):
        assert "Kernel:" not in printed
        assert "oclgrind" not in printed.lower()

    return check


@needs_vulkan
@pytest.mark.parametrize(
    "model", [*CASES, *(pytest.param(model, marks=pytest.mark.slow) for model in MODELS)], ids=folder_name
)
def test_the_validation_layer_finds_nothing(plumb, check_validation, model):
    check_validation(check_stored_answers(plumb, model, "-b", "vulkan"))


@pytest.mark.slow
@needs_vulkan
def test_the_validation_layer_finds_nothing_in_the_kernel_tests(check_validation):
    check_validation(run_kernel_tests("*/vulkan:MockDriver.*-*FailedAllocation*:*Lost*"))


@pytest.mark.slow
@pytest.mark.skipif("opencl" not in GPUS, reason="needs OpenCL")
@pytest.mark.parametrize("model", [*CASES, *MODELS], ids=folder_name)
def test_poisoned_memory_changes_nothing_on_opencl(plumb, model):
    check_stored_answers(plumb, model, "-b", "opencl")


@pytest.mark.slow
@pytest.mark.parametrize("model", CASES, ids=folder_name)
def test_the_simulator_finds_nothing(plumb, check_oclgrind, model):
    check_oclgrind(check_stored_answers(plumb, model, "-b", "opencl"))


@pytest.mark.slow
def test_the_simulator_finds_nothing_in_the_kernel_tests(check_oclgrind, monkeypatch):
    # It takes seconds for a small graph, so it gets few of them, and none of the tests that need large tensors.
    monkeypatch.setenv("PLUMB_TEST_SEEDS", "0.1")
    check_oclgrind(
        run_kernel_tests(
            "*/opencl-*FailedAllocation*:*ThroughStaging*:*TheTilesRead*:*TheTilesKeep*:*OfBytes*:*APiece*"
        )
    )
