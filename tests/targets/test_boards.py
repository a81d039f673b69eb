"""The command of each other system, under qemu or wine."""

import gzip
import shutil
import subprocess

import numpy as np
import pytest
from onnx import helper
from support.command import ROOT, assert_outputs_match, load_arrays, tolerance_of
from support.installed import output_of
from support.small_models import declare, save_model
from support.targets import CASES, EMULATORS, MARKS, MODELS, build_of, command_of, source_in

pytestmark = MARKS
EXAMPLE = ROOT / "examples" / "fashion"
LINUX = ["aarch64", "armv7", "riscv64"]
every_target = pytest.mark.parametrize("target", EMULATORS)


@every_target
@pytest.mark.parametrize("name", CASES + MODELS)
def test_artifacts_give_the_expected_outputs(plumb, shared, target, name):
    folder = shared / name
    artifact = plumb.compile(source_in(folder))
    shutil.copy(folder / "inputs.npz", plumb.folder)
    outputs = command_of(target, plumb.folder).run(artifact.name, "inputs.npz")
    assert_outputs_match(outputs, load_arrays(folder / "expected.npz"), tolerance_of(folder))


@every_target
def test_each_command_works_on_an_artifact(plumb, target):
    board, model = command_of(target, plumb.folder), plumb.compile(EXAMPLE / "fashion_cnn.onnx").name
    shutil.copytree(EXAMPLE / "samples", plumb.folder / "samples")
    picture = ("-i", "samples/sneaker.png", "--std", 255)
    assert board.json("info", model) == plumb.json("info", model)
    assert board.json("bench", model, "--runs", 2, "--threads", 2)["median_ms"] > 0
    assert board.json("verify", model, *picture, "-b", "cpu", "--mmap")["ok"]
    assert board.json("devices")["backends"][0]["available"]
    classes = [command.json("run", model, "-i", "samples", "--std", 255)["classes"] for command in (board, plumb)]
    assert [each[0] for each in classes[0]] == [each[0] for each in classes[1]]


@every_target
def test_only_aarch64_reads_source_models(plumb, target):
    shutil.copy(EXAMPLE / "fashion_cnn.onnx", plumb.folder)
    board = command_of(target, plumb.folder)
    if target == "aarch64":
        board("verify", board.compile("fashion_cnn.onnx"), "--against", "fashion_cnn.onnx")
    else:
        assert "plumb compile" in board.error("run", "fashion_cnn.onnx")


@every_target
def test_names_in_any_script_and_replacing_a_file(plumb, target):
    folder = plumb.folder / "模型 é 🙂"
    folder.mkdir()
    plumb.compile(EXAMPLE / "fashion_cnn.onnx").rename(folder / "сеть.plumb")
    np.save(folder / "ввод.npy", np.zeros((1, 1, 28, 28), np.float32))
    (folder / "出力.npz").write_text("old")
    board, run = command_of(target, plumb.folder), ("run", f"{folder.name}/сеть.plumb", "-i", f"{folder.name}/ввод.npy")
    assert "出力.npz" in board(*run, "-o", f"{folder.name}/出力.npz").stdout
    assert list(load_arrays(folder / "出力.npz")) == ["probabilities"]
    board(*run, "-o", f"{folder.name}/结果/")
    assert "overwrite an input" in board.error(*run, "-o", f"{folder.name}/ввод.npy")
    assert {path.name for path in folder.iterdir()} == {"сеть.plumb", "ввод.npy", "出力.npz", "结果"}


@pytest.mark.parametrize("count", [2**29, 2**30, 2**30 + 1, 2**32 + 4])
def test_32_bits_refuse_what_they_cannot_address(plumb, count):
    nodes = [helper.make_node("ConstantOfShape", ["size"], ["zeros"]), helper.make_node("Exp", ["zeros"], ["y"])]
    source = save_model(plumb.folder / "m.onnx", nodes, [declare("size", [1], np.int64)], [declare("y", ["n"])])
    np.save(plumb.folder / "size.npy", [count])
    assert "limit of 1 GiB" in command_of("armv7", plumb.folder).error("run", plumb.compile(source), "-i", "size.npy")


def test_32_bits_refuse_a_large_file(plumb):
    artifact = plumb.compile(EXAMPLE / "fashion_cnn.onnx")
    with artifact.open("r+b") as file:
        file.truncate(2**32 + artifact.stat().st_size)
    assert "limit of 1 GiB" in command_of("armv7", plumb.folder).error("info", artifact)


def needed_by(file):
    return {
        line.split("[")[1].split(".")[0] for line in output_of("readelf", "-d", file).splitlines() if "NEEDED" in line
    }


@pytest.mark.parametrize("target", LINUX)
def test_what_each_file_needs(tmp_path, target):
    build, emulator = build_of(target), EMULATORS[target][0]
    assert "plumb" in output_of(emulator, build / "plumb", "--version")
    assert needed_by(build / "plumb") == set()
    assert {name for name in needed_by(build / "plumb-dynamic") if not name.startswith("ld-")} <= {"libc", "libm"}
    reasons = [command_of(target, tmp_path, name)("devices").stdout for name in ("plumb", "plumb-dynamic")]
    assert "plumb-dynamic" in reasons[0] and "libvulkan" in reasons[1]


def test_windows_needs_only_its_own_libraries_and_names_its_drivers(tmp_path):
    for name in ("plumb.exe", "libplumb.dll"):
        listing = output_of("x86_64-w64-mingw32-objdump", "-p", build_of("windows") / name)
        needed = {line.split()[-1].lower() for line in listing.splitlines() if "DLL Name" in line}
        assert needed <= {"kernel32.dll", "msvcrt.dll", "shell32.dll", "advapi32.dll", "psapi.dll"}
    assert "plumb_session_run" in listing
    assert ".so" not in command_of("windows", tmp_path)("devices").stdout


def test_the_library_for_macos_links():
    header = (build_of("macos") / "libplumb.dylib").read_bytes()
    assert header[:8] == bytes.fromhex("cffaedfe0c000001"), "64-bit Mach-O for arm64"
    assert b"_plumb_session_run" in header


def stripped_size(library, tmp_path):
    subprocess.run(["aarch64-linux-gnu-strip", "-o", tmp_path / "stripped", library], check=True)
    return (tmp_path / "stripped").stat().st_size


def test_the_size_of_the_cpu_runtime_for_aarch64(tmp_path):
    assert stripped_size(build_of("aarch64") / "tests" / "libraries" / "libplumb_cpu_only.so", tmp_path) < 3_000_000


@pytest.mark.parametrize("kind", ["", "-threads", "-relaxed", "-relaxed-threads"])
def test_the_size_of_the_compressed_module(kind):
    files = [build_of("wasm") / "web" / name for name in ("plumb.js", f"plumb-core{kind}.js", f"plumb-core{kind}.wasm")]
    assert sum(len(gzip.compress(path.read_bytes())) for path in files) < 1_000_000
