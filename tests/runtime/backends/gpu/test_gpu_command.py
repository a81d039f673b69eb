"""The GPU backends as a user meets them. tests/shared holds them to the stored answers."""

import json
import re

import numpy as np
import onnx
import pytest
from gpu_support import GPUS, check_stored_answers, every_gpu, needs_vulkan, pose_as_gpu
from onnx import helper, numpy_helper
from support.command import ROOT, assert_outputs_match
from support.decoder_models import decoder_model

MODEL = ROOT / "examples" / "fashion" / "fashion_cnn.onnx"
IMAGES = np.random.default_rng(0).random((4, 1, 28, 28), np.float32)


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


@pytest.mark.skipif(len(GPUS) < 2, reason="needs Vulkan and OpenCL")
def test_a_software_device_serves_only_if_its_api_is_listed_alone(plumb, monkeypatch, tmp_path):
    backends = {entry["name"]: entry for entry in plumb.json("devices")["backends"]}
    if any(backends[name]["devices"][0]["software"] == "no" for name in GPUS):
        pytest.skip("needs a machine without a GPU")
    np.save(tmp_path / "images.npy", IMAGES)
    artifact = plumb.compile(MODEL, "--self-test", "images.npy")

    def serving(names):
        plain, tested = (plumb.json("run", artifact, "-b", names, *flags) for flags in ([], ["--self-test"]))
        assert plain["placement"] == tested["placement"]
        return list(plain["placement"])

    assert serving("vulkan") == ["vulkan"]
    assert serving("vulkan,opencl,cpu") == ["cpu"]
    assert "list 'opencl' alone" in plumb.error("run", MODEL, "-b", "vulkan,opencl")
    pose_as_gpu(monkeypatch, "opencl", "Mali-G610")
    assert serving("vulkan,opencl,cpu") == ["opencl"]
    assert plumb("run", MODEL, "-b", "vulkan,opencl,cpu").stderr.count("only a software device") == 1


@every_gpu
@pytest.mark.parametrize("case", ["seed_ssd_permute_flatten", "seed_packed_layout"])
def test_layout_cases_need_no_fallback(plumb, shared, backend, case):
    check_stored_answers(plumb, shared / "cases" / case / "model.onnx", "-b", backend, "--no-fallback")


@every_gpu
def test_verify_fails_an_fp16_run_whose_right_steps_lose_the_answer(plumb, backend):
    # The first product adds 4000, where halves lie 2 apart, and the second takes differences.
    weights = {
        "first": np.random.default_rng(0).normal(0, 0.1, (64, 64)),
        "shift": np.full(64, 4000),
        "second": np.eye(64) - np.roll(np.eye(64), 1, axis=0),
    }
    nodes = [
        helper.make_node("Gemm", ["x", "first", "shift"], ["shifted"]),
        helper.make_node("Relu", ["shifted"], ["kept"]),
        helper.make_node("MatMul", ["kept", "second"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [64, 64]) for name in "xy")
    stored = [numpy_helper.from_array(array.astype(np.float32), name) for name, array in weights.items()]
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [x], [y], stored)), plumb.folder / "model.onnx")
    flags = ["verify", "model.onnx", "-b", backend]
    plumb(*flags)
    assert "fp16 loses the answer" in plumb(*flags, "--precision", "fp16", status=1).stdout


@needs_vulkan
@pytest.mark.parametrize("name", ["angles", "indices", "squares", "underflow"])
def test_a_gpu_that_sums_in_fp16_keeps_what_halves_cannot_hold(plumb, shared, monkeypatch, name):
    pose_as_gpu(monkeypatch, "vulkan", "a phone's GPU")
    model = shared / "faults" / "half" / f"half_{name}" / "model.onnx"
    check_stored_answers(plumb, model, "-b", "vulkan", "--precision", "fp16")


@needs_vulkan
def test_a_trained_model_verifies_with_fp16_sums(plumb, shared, monkeypatch):
    pose_as_gpu(monkeypatch, "vulkan", "a phone's GPU")
    folder = shared / "models" / "ultraface_onnx"
    flags = [next(folder.glob("*.onnx")), "-i", folder / "inputs.npz", "-b", "vulkan", "--precision", "fp16"]
    assert plumb.json("verify", *flags)["ok"]
    plumb("run", *flags, "--trace", "trace.json")
    assert "matmul_with_halves" in (plumb.folder / "trace.json").read_text()


@every_gpu
def test_a_damaged_cache_is_rebuilt_once(plumb, monkeypatch, tmp_path, backend):
    monkeypatch.setenv("PLUMB_CACHE_DIR", str(tmp_path / "cache"))
    assert "cache" not in plumb("run", MODEL, "-b", backend).stderr
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert plumb("run", MODEL, "-b", backend).stderr.count("is damaged") == 1
    assert "cache" not in plumb("run", MODEL, "-b", backend).stderr


@every_gpu
@pytest.mark.parametrize("name", ["mobilenet_v1_uint8", "shufflenet_v2_int8", "vww_int8"])
def test_quantised_models_need_no_fallback(plumb, shared, backend, name):
    (model,) = (path for path in (shared / "models" / name).iterdir() if path.suffix in (".onnx", ".tflite"))
    check_stored_answers(plumb, model, "-b", backend, "--no-fallback")


@every_gpu
def test_our_own_int8_needs_no_fallback(plumb, tmp_path, backend):
    inputs = {plumb.json("info", MODEL)["models"][0]["inputs"][0]["name"]: IMAGES}
    np.savez(tmp_path / "samples.npz", **inputs)
    artifact = plumb.compile(MODEL, "--int8", "--calibration", "samples.npz", "--min-sqnr", 0)
    assert_outputs_match(plumb.run(artifact, inputs, "-b", backend, "--no-fallback"), plumb.run(artifact, inputs), 1e-5)


@every_gpu
@pytest.mark.parametrize(("fused", "weights"), [(False, "fp16"), (True, "int4")])
def test_a_decoder_keeps_its_weights_and_its_cache_on_the_device(plumb, tmp_path, backend, fused, weights):
    artifact = plumb.compile(decoder_model(tmp_path / "decoder.onnx", fused=fused), "--weight-format", weights)
    assert "the cache follows the graph" in plumb("verify", artifact, "-b", backend).stdout
    plumb("bench", artifact, "-b", backend, "--no-fallback", "--prompt-tokens", 20, "--runs", 1)


@needs_vulkan
def test_an_artifact_embeds_pipelines_and_a_damaged_cache_is_one_line(plumb):
    artifact = plumb.compile(MODEL, "-b", "vulkan")
    assert list(plumb.json("info", artifact)["models"][0]["backend_blobs"]) == ["vulkan"]
    assert "--trusted" in plumb("run", artifact, "-b", "vulkan").stderr
    assert "stores for it" not in plumb("run", artifact, "-b", "vulkan", "--trusted").stderr

    device = next(entry for entry in plumb.json("devices")["backends"] if entry["name"] == "vulkan")["devices"][0]
    name = device["name"].encode()
    artifact.write_bytes(artifact.read_bytes().replace(name, name[::-1]))
    assert plumb("run", artifact, "-b", "vulkan", "--no-fallback", "--trusted").stderr.count("damaged") == 1
    assert "damaged" not in plumb("run", artifact).stderr


@needs_vulkan
def test_a_tuned_artifact_stores_a_tile_for_each_product_and_gives_the_same_answers(plumb):
    name = plumb.json("info", MODEL)["models"][0]["inputs"][0]["name"]
    flags = ["-b", "vulkan", "--shape", f"{name}=4,1,28,28"]
    tile = re.compile(rb"1 4 10 \d+ 0 0 [0-6]\n")  # of the last layer
    assert not tile.search(plumb.compile(MODEL, *flags).read_bytes())
    tuned = plumb.compile(MODEL, *flags, "--tune")
    assert tile.search(tuned.read_bytes())
    got = plumb.run(tuned, {name: IMAGES}, "-b", "vulkan", "--no-fallback", "--trusted")
    assert_outputs_match(got, plumb.run(MODEL, {name: IMAGES}), 1e-5)
    assert "-b vulkan" in plumb.error("compile", MODEL, "-o", "out.plumb", "--tune")


@pytest.mark.parametrize("backend", ["cpu", *GPUS])
def test_a_trace_follows_the_trace_event_format(plumb, tmp_path, backend):
    """Its complete events must nest on each track, at the whole nanoseconds that Perfetto keeps."""
    plumb("bench", MODEL, "-b", backend, "--runs", 5, "--trace", "trace.json")
    tracks = {}
    for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]:
        assert [type(event[key]) for key in ("name", "pid", "tid", "args")] == [str, int, int, dict]
        if event["ph"] == "M":
            assert (event["name"], list(event["args"])) == ("thread_name", ["name"])
            tracks[event["tid"]] = []
            continue
        start, length = event["ts"] * 1000, event["dur"] * 1000
        assert (event["ph"], start, length) == ("X", abs(int(start)), abs(int(length)))
        tracks[event["tid"]].append((start, start + length))
    assert len(tracks) == (1 if backend == "cpu" else 2)
    for spans in tracks.values():
        open_ends = []
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            open_ends = [other for other in open_ends if other > start]
            assert all(end <= other for other in open_ends)
            open_ends.append(end)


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
