"""The kernels through Mesa's compilers for real GPUs. These are compilers' statistics: nothing runs."""

import json

import pytest
from gpu_support import MODELS, ZOO, needs_vulkan
from shaders import gpus
from shaders.layers import LAYERS, PRECISIONS
from shaders.recording import Bench, fewest_slots
from support.command import PROGRAM, ROOT

pytestmark = [pytest.mark.slow, needs_vulkan]
KERNELS = ROOT / "src" / "runtime" / "backends" / "gpu" / "kernels"
# The recorder runs nothing, so it cannot follow a branch that depends on the data.
STRAIGHT_MODELS = [model for model in MODELS if model.parent.name != "silero_vad"]
ADRENOS = [gpu for gpu in gpus.GPUS if gpu.driver == "freedreno"]


@pytest.fixture(scope="module", autouse=True)
def mesa():
    gpus.install()


def on(some):
    return pytest.mark.parametrize("gpu", some, ids=lambda gpu: gpu.name)


def assert_none_spills(reports):
    assert reports
    assert {report.path: report.spills() for report in reports if report.spills()} == {}


@on(gpus.GPUS)
def test_every_kernel_compiles_with_every_tile(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("PLUMB_TEST_SEEDS", "0.25")
    kinds = ["TheTiles", "LongLines", "Compressed", "Caches", "TopK", "Grids", "Winograd", "InOnePass", "Suppression"]
    kinds += ["Frames", "Functions", "IntegersAre", "InPoisonedMemory"]
    tests, results = ":".join(f"*{kind}*/vulkan" for kind in kinds), tmp_path / "results.json"
    command = [str(PROGRAM.parent / "tests" / "test_gpu"), f"--gtest_filter={tests}", f"--gtest_output=json:{results}"]
    # The recorder runs nothing, so these tests fail, but only after they have asked for their pipelines.
    assert len(Bench(gpu, PROGRAM).compile_all_of(command, may_fail=True)) > 50
    (suite,) = json.loads(results.read_text())["testsuites"]
    used = {name for test in suite["testsuite"] for name, value in test.items() if value == "used"}
    assert {name.split("_with_")[0] for name in used} == {file.stem for file in KERNELS.glob("*.kernel")}


@on([gpu for gpu in gpus.GPUS if gpu.has_matrix_units])
@pytest.mark.parametrize("layer", LAYERS)
def test_halves_go_to_the_matrix_units(gpu, layer):
    reports = Bench(gpu, PROGRAM).plumb_layer(layer, "fp16")
    assert any("wmma" in line or "hmma" in line for report in reports for line in report.assembly)


@on(gpus.GPUS)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_large_convolutions_do_not_spill(gpu, precision):
    bench = Bench(gpu, PROGRAM)
    reports = [report for layer in LAYERS for report in bench.plumb_layer(layer, precision)]
    assert_none_spills(reports)


@on(gpus.GPUS)
@pytest.mark.parametrize("model", [*ZOO, *STRAIGHT_MODELS], ids=lambda path: path.stem)
def test_no_kernel_of_a_model_spills(gpu, model):
    bench, flags = Bench(gpu, PROGRAM), ["-i", str(model.parent / "inputs.npz")] if model in MODELS else []
    reports = [report for precision in ("fp32", "fp16") for report in bench.plumb_model(model, precision, *flags)]
    assert_none_spills(reports)


@on(ADRENOS)
@pytest.mark.parametrize("layer", LAYERS)
def test_adrenos_loops_are_short(gpu, layer):
    bench = Bench(gpu, PROGRAM)
    slots = {precision: fewest_slots(bench.plumb_layer(layer, precision)) for precision in PRECISIONS}
    assert slots["int8"] < 128 <= slots["fp16"] < slots["fp32"] < 180, slots
