"""The kernels through Mesa's compilers for real GPUs. These are compilers' statistics: nothing runs."""

import pytest
from gpu_support import MODELS, ZOO, needs_vulkan
from shaders import gpus
from shaders.layers import LAYERS, PRECISIONS
from shaders.recording import Bench, fewest_slots
from support.command import PROGRAM

pytestmark = [pytest.mark.slow, needs_vulkan]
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
def test_every_kernel_compiles_with_every_tile(gpu):
    # The recorder runs nothing, so these tests fail, but only after they have asked for their pipelines.
    kinds = ["TheTiles", "LongLines", "Compressed", "Caches", "TopK", "Grids", "Winograd", "InOnePass", "Suppression"]
    tests = ":".join(f"*{kind}*/vulkan" for kind in kinds)
    command = [str(PROGRAM.parent / "tests" / "test_gpu"), f"--gtest_filter={tests}"]
    assert len(Bench(gpu, PROGRAM).compile_all_of(["sh", "-c", '"$@"; true', "sh", *command])) > 50


@on(gpus.GPUS)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_large_convolutions_do_not_spill(gpu, precision):
    bench = Bench(gpu, PROGRAM)
    reports = [report for layer in LAYERS for report in bench.plumb_layer(layer, precision)]
    assert_none_spills(reports)


@on(gpus.GPUS)
@pytest.mark.parametrize("model", [*ZOO, *MODELS], ids=lambda path: path.stem)
def test_no_kernel_of_a_model_spills(gpu, model):
    bench = Bench(gpu, PROGRAM)
    reports = [report for precision in ("fp32", "fp16") for report in bench.plumb_model(model, precision)]
    assert_none_spills(reports)


@on(ADRENOS)
@pytest.mark.parametrize("layer", LAYERS)
def test_adrenos_loops_are_short(gpu, layer):
    bench = Bench(gpu, PROGRAM)
    slots = {precision: fewest_slots(bench.plumb_layer(layer, precision)) for precision in PRECISIONS}
    assert slots["int8"] < 128 <= slots["fp16"] < slots["fp32"] < 180, slots
