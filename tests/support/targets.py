"""The builds for other systems, and how to run their programs here. `make test-targets` makes them."""

import os
import subprocess

import pytest
from support.command import ROOT, SHARED, Plumb

EMULATORS = {
    "aarch64": ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    "armv7": ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"],
    "riscv64": ["qemu-riscv64", "-L", "/usr/riscv64-linux-gnu"],
    "windows": ["env", "WINEDEBUG=-all", f"WINEPREFIX={ROOT / '.cache' / 'wine'}", "LC_ALL=C.UTF-8", "wine"],
}
CASES = sorted(f"cases/{model.parent.name}" for model in SHARED.glob("cases/*/model.onnx"))
MODELS = ["models/ultraface_onnx", "models/fastestdet", "models/silero_vad", "models/vww_int8"]
# What the pytest of `make test` and of `make test-slow` leave alone.
MARKS = [pytest.mark.slow, pytest.mark.target]


def build_of(target):
    if target not in os.environ.get("PLUMB_TARGETS", target).split():
        pytest.skip(f"{target} is not among $PLUMB_TARGETS")
    folder = ROOT / f"build-{target}"
    assert folder.is_dir(), f"{folder} is missing: run `make test-targets`"
    return folder


def source_in(folder):
    return next(path for path in sorted(folder.iterdir()) if path.suffix in (".onnx", ".tflite"))


def write_launcher(path, *command):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {subprocess.list2cmdline(map(str, command))} "$@"\n')
    path.chmod(0o755)
    return path


def command_of(target, folder, name="plumb"):
    command = Plumb(folder)
    program = build_of(target) / (f"{name}.exe" if target == "windows" else name)
    command.program = write_launcher(folder / f".{target}-{name}", *EMULATORS[target], program)
    return command
