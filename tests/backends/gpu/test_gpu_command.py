"""The GPU backends as a user meets them. tests/shared holds them to the stored answers."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.command import ROOT, SHARED, assert_outputs_match, available_backends, load_arrays, tolerance_of

GPUS = [backend for backend in available_backends() if backend in ("vulkan", "opencl")]
MODEL = ROOT / "examples" / "fashion" / "fashion_cnn.onnx"
CASES = sorted(SHARED.glob("cases/*/model.onnx"))
ZOO = sorted(Path(os.environ.get("PLUMB_ZOO", ROOT / ".cache" / "zoo")).glob("*.onnx"))
every_gpu = pytest.mark.parametrize("backend", GPUS)


def check_stored_answers(plumb, model, *flags):
    """Returns all that the command printed."""
    result = plumb("run", model, "-i", model.parent / "inputs.npz", "-o", "out.npz", *flags)
    want = load_arrays(model.parent / "expected.npz")
    assert_outputs_match(load_arrays(plumb.folder / "out.npz"), want, tolerance_of(model.parent))
    return result.stdout + result.stderr


@every_gpu
def test_devices_shows_capabilities(plumb, backend):
    entry = next(entry for entry in plumb.json("devices")["backends"] if entry["name"] == backend)
    assert {"name", "driver", "queues", "heaps", "fp16", "int8", "subgroup_size"} <= set(entry["devices"][0])


@every_gpu
def test_a_missing_driver_is_one_line_and_the_cpu_never_looks(plumb, monkeypatch, backend):
    monkeypatch.setenv(f"PLUMB_{backend.upper()}_LIBRARY", "no_such_driver.so")
    assert "no_such_driver.so" not in plumb("run", MODEL).stderr
    assert plumb("run", MODEL, "-b", f"{backend},cpu").stderr.count("no_such_driver.so") == 1
    assert "no_such_driver.so" in plumb.error("run", MODEL, "-b", backend)


@every_gpu
@pytest.mark.parametrize("case", ["seed_ssd_permute_flatten", "seed_packed_layout"])
def test_layout_cases_need_no_fallback(plumb, shared, backend, case):
    check_stored_answers(plumb, shared / "cases" / case / "model.onnx", "-b", backend, "--no-fallback")


@every_gpu
def test_a_damaged_cache_is_rebuilt_once(plumb, monkeypatch, tmp_path, backend):
    monkeypatch.setenv("PLUMB_CACHE_DIR", str(tmp_path / "cache"))
    assert "cache" not in plumb("run", MODEL, "-b", backend).stderr
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert plumb("run", MODEL, "-b", backend).stderr.count("is damaged") == 1
    assert "cache" not in plumb("run", MODEL, "-b", backend).stderr


@pytest.mark.parametrize("backend", ["cpu", *GPUS])
def test_trace(plumb, tmp_path, backend):
    text = plumb("run", MODEL, "-b", backend, "--trace", "trace.json", "--log-level", "trace").stderr
    events = [event for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if "cat" in event]
    kinds = [event["cat"] for event in events]
    work = {"layer"} if backend == "cpu" else {"upload", "repack", "submit", "dispatch", "wait", "download"}
    assert work | {"allocate", "free"} <= set(kinds)
    assert kinds.count("allocate") == kinds.count("free")
    assert all({"allocator", "block", "offset", "size"} <= set(e["args"]) for e in events if e["cat"] == "allocate")
    assert text.count("trace: ") == len(events)


@pytest.mark.skipif("vulkan" not in GPUS, reason="needs Vulkan")
@pytest.mark.parametrize("model", CASES, ids=lambda path: path.parent.name)
def test_the_validation_layer_finds_nothing(plumb, monkeypatch, model):
    monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
    monkeypatch.setenv("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT")
    monkeypatch.setenv("PLUMB_GPU_POISON", "1")
    assert "Validation" not in check_stored_answers(plumb, model, "-b", "vulkan")


@pytest.mark.slow
@every_gpu
@pytest.mark.parametrize("model", [*CASES, *sorted(SHARED.glob("models/*/*.onnx"))], ids=lambda path: path.parent.name)
def test_poisoned_memory_changes_nothing(plumb, monkeypatch, backend, model):
    monkeypatch.setenv("PLUMB_GPU_POISON", "1")
    check_stored_answers(plumb, model, "-b", backend)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("oclgrind") or "opencl" not in GPUS, reason="needs Oclgrind")
@pytest.mark.parametrize("model", CASES, ids=lambda path: path.parent.name)
def test_oclgrind_finds_nothing(plumb, monkeypatch, tmp_path, model):
    monkeypatch.setenv("PLUMB_OPENCL_LIBRARY", str(next(Path("/usr/lib").glob("**/liboclgrind-rt.so"))))
    monkeypatch.setenv("PLUMB_CACHE_DIR", str(tmp_path))
    # Oclgrind 21.10 gives other integers than real drivers once its optimiser has run.
    monkeypatch.setenv("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable")
    for option in ("CHECK_API", "DATA_RACES"):
        monkeypatch.setenv(f"OCLGRIND_{option}", "1")
    printed = check_stored_answers(plumb, model, "-b", "opencl")
    assert "Kernel:" not in printed
    assert "Oclgrind" not in printed


@pytest.mark.slow
@every_gpu
@pytest.mark.parametrize("model", ZOO, ids=lambda path: path.stem)
def test_the_zoo_needs_no_fallback_and_keeps_25_db_in_fp16(plumb, backend, model):
    inputs = model.with_suffix(".inputs.npz")
    want = plumb.run(model, inputs)
    assert_outputs_match(plumb.run(model, inputs, "-b", backend, "--no-fallback"), want, 1e-3)
    for name, got in plumb.run(model, inputs, "-b", backend, "--no-fallback", "--precision", "fp16").items():
        assert np.linalg.norm(got - want[name]) <= np.linalg.norm(want[name]) * 10 ** (-25 / 20), name
