"""Usage, exit statuses and the JSON of info, compile, bench and devices."""

import json
import os
import resource
import subprocess

import numpy as np
import pytest
from onnx import helper
from support.small_models import cnn_model, declare, echo_model, save_model

COMMANDS = ["info", "compile", "run", "bench", "verify", "devices"]
USING_A_MODEL = [["info"], ["compile", "-o", "out.plumb"], ["run"], ["bench", "--runs", "1", "--profile"], ["verify"]]


@pytest.fixture
def cnn(tmp_path):
    return cnn_model(tmp_path / "cnn.onnx")


def test_help_and_version(plumb):
    overview = plumb("--help").stdout
    for command in COMMANDS:
        assert command in overview
        assert f"Examples:\n  plumb {command} " in plumb(command, "--help").stdout
    assert plumb("--version").stdout.startswith("plumb 0.")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "command"),
        ("launch", "launch"),
        ("run", "MODEL"),
        ("run cnn.onnx --frobnicate", "--frobnicate"),
        ("compile cnn.onnx", "--output"),
        ("run cnn.onnx --threads 0", "--threads"),
        ("run cnn.onnx --threads many", "--threads"),
        ("bench cnn.onnx --runs 0", "--runs"),
        ("run cnn.onnx --precision int3", "fp16"),
        ("run cnn.onnx --isa mmx", "mmx"),
        ("run cnn.onnx --device 7", "device 7"),
        ("run cnn.onnx -b vulcan", "'vulkan'"),
        ("run cnn.onnx --labels labels.txt", "-i"),
        ("run cnn.onnx --float-io --self-test", "excludes --float-io"),
        ("run cnn.onnx --json --trace absent/trace.json", "no folder 'absent'"),
        ("run cnn.onnx --json --trace .", "it is a folder"),
        ("verify cnn.onnx --report ./cnn.onnx", "would overwrite"),
    ],
)
def test_bad_usage(plumb, cnn, arguments, cause):
    assert cause in plumb.error(*arguments.split())


@pytest.mark.parametrize("command", USING_A_MODEL)
def test_missing_and_truncated_models(plumb, tmp_path, cnn, command):
    assert "absent.onnx" in plumb.error(*command, "absent.onnx")
    for whole in [cnn, plumb.compile(cnn)]:
        (tmp_path / "cut").write_bytes(whole.read_bytes()[:3000])
        assert "truncated" in plumb.error(*command, "cut")


def test_unsupported_operators_are_listed_at_once(plumb, tmp_path):
    nodes = [helper.make_node("Foo", ["x"], ["t"], "foo_1"), helper.make_node("Bar", ["t"], ["y"], "bar_1")]
    model = save_model(tmp_path / "m.onnx", nodes, [declare("x", [2])], [declare("y", [2])])
    listed = plumb.json("info", model)["models"][0]["unsupported"]
    assert [(entry["op"], entry["node"]) for entry in listed] == [("Foo", "foo_1"), ("Bar", "bar_1")]
    assert "bar_1" in plumb("info", model).stdout
    for command in USING_A_MODEL[1:]:
        message = plumb.error(*command, model)
        assert "Foo" in message and "Bar" in message


def test_info_keeps_symbols_through_an_artifact(plumb, tmp_path):
    source = echo_model(tmp_path / "actor.onnx", ["batch_size", None, 2], np.int8)
    for path, file_format in [(source, "onnx"), (plumb.compile(source), "plumb")]:
        info = plumb.json("info", path)
        (model,) = info["models"]
        assert (info["format"], model["name"]) == (file_format, "actor")
        assert model["inputs"] == [
            {"name": "x", "dtype": "int8", "shape": ["batch_size", None, 2], "quantization": None}
        ]
        assert (model["unsupported"], model["interface_changes"]) == ([], [])
        assert model["provenance"]["source_file"] == "actor.onnx"


def test_compile_reports_a_fixed_shape(plumb, cnn):
    assert "interface change" in plumb("compile", cnn, "--shape", "2x8x12x10", "-o", "fixed.plumb").stdout
    assert plumb.json("info", "fixed.plumb")["models"][0]["inputs"][0]["shape"] == [2, 8, 12, 10]


def test_provenance_keeps_an_option_for_each_input(plumb, tmp_path):
    model = echo_model(tmp_path / "m.onnx", ["n"], names=("a", "b"))
    (info,) = plumb.json("info", model, "--shape", "a=1", "--shape", "b=3")["models"]
    assert info["provenance"]["options"] == {"shape": "a=[1]; b=[3]"}


def test_several_models_in_one_file(plumb, tmp_path, cnn):
    plumb("compile", cnn, echo_model(tmp_path / "echo.onnx", [2]), "-o", "both.plumb")
    assert [model["name"] for model in plumb.json("info", "both.plumb")["models"]] == ["cnn", "echo"]
    assert plumb.json("run", "both.plumb", "--model-name", "echo")["outputs"][0]["name"] == "x_out"
    assert "'echo'" in plumb.error("run", "both.plumb")
    assert plumb.json("verify", "both.plumb", "--against", cnn)["ok"]


def test_backends_in_any_case_and_absent_ones(plumb, cnn):
    report = plumb.json("run", cnn, "-b", "Reference,CPU", "--no-fallback")
    assert (list(report["placement"]), report["fallbacks"]) == (["reference"], [])
    backends = plumb.json("devices")["backends"]
    assert any(backend["name"] == "cpu" and backend["devices"][0]["name"] for backend in backends)
    for backend in backends:
        assert backend["available"] == (backend["reason"] is None)
        if backend["available"]:
            continue
        for command in ["run", "verify"]:
            assert plumb(command, cnn, "-b", f"{backend['name']},cpu").stderr.count("warning:") == 1
            assert backend["reason"] in plumb.error(command, cnn, "-b", backend["name"])


def test_compiling_ahead_skips_an_absent_backend(plumb, cnn, monkeypatch):
    for variable in ("VK_ICD_FILENAMES", "VK_DRIVER_FILES"):
        monkeypatch.setenv(variable, str(plumb.folder / "absent.json"))
    assert plumb("compile", cnn, "-b", "vulkan,cpu", "-o", "out.plumb").stderr.count("'vulkan' is skipped") == 1
    assert "none of the listed" in plumb.error("compile", cnn, "-b", "vulkan", "-o", "out.plumb")


def test_a_trace_may_go_into_a_folder_that_the_run_makes(plumb, cnn):
    plumb("run", cnn, "-o", "new/outputs/", "--trace", "new/trace.json")
    assert json.loads((plumb.folder / "new" / "trace.json").read_text())["traceEvents"]


def test_bench_and_its_profile(plumb, cnn):
    flags = ["--runs", 7, "--warmup", 2, "--threads", 2, "--isa", "scalar", "--shape", "image=3x8x12x10", "--profile"]
    report = plumb.json("bench", cnn, *flags)
    assert (report["runs"], report["threads"], report["isa"], list(report["placement"])) == (7, 2, "scalar", ["cpu"])
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert min(report["load_ms"], report["first_run_ms"], report["peak_rss_mb"]) > 0
    steps, kernels = report["profile"]["steps"], report["profile"]["kernels"]
    assert {node for step in steps for node in step["nodes"]} == {
        f"{op}{i}" for op in ["conv", "relu"] for i in range(4)
    }
    assert all(step["shape"] == [3, 8, 12, 10] for step in steps if step["op"] == "Conv")
    assert sum(step["share"] for step in steps) == pytest.approx(1)
    assert sum(kernel["steps"] for kernel in kernels) == len(steps)
    assert "GFLOP/s" in plumb("bench", cnn, *flags).stdout


@pytest.mark.parametrize("command", USING_A_MODEL)
def test_hostile_names_stay_text(plumb, tmp_path, command):
    name = 'evil\x1b[2J\n"\\\x9bINVALID'
    nodes = [helper.make_node("Log", ["x"], [name], name)]
    model = save_model(tmp_path / "m.onnx", nodes, [declare("x", [2])], [declare(name, [2])])
    model.write_bytes(model.read_bytes().replace(b"INVALID", b"\xff\xfe\xc0\x80\x7f\x07\r"))
    result = plumb(*command, model)
    assert "evil\\x1b" in result.stdout
    assert all(line.isprintable() for line in (result.stdout + result.stderr).split("\n"))
    assert "evil" in str(json.loads(plumb(*command, model, "--json").stdout, parse_constant=pytest.fail))


def test_a_closed_pipe_and_a_full_disk_are_no_signals(plumb, cnn):
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([plumb.program, "info", cnn], stdout=writer).returncode == 0
    os.close(writer)

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    output = plumb.folder / "out.npz"
    result = subprocess.run([plumb.program, "run", cnn, "-o", output], capture_output=True, preexec_fn=no_room)
    assert result.returncode == 2
    assert [path.name for path in plumb.folder.iterdir()] == ["cnn.onnx"]


def test_too_little_memory_is_an_error(plumb, cnn):
    if b"__asan_init" in plumb.program.read_bytes() or b"__tsan_init" in plumb.program.read_bytes():
        pytest.skip("a sanitizer reserves more address space than the cap")

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    command = [plumb.program, "run", cnn, "--shape", "1000000x8x12x10"]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert result.returncode == 2 and "memory" in result.stderr
