"""Memory over many runs. Each is measured in a new process: the heap that other tests leave would hide a leak."""

import json
import subprocess
import sys
from pathlib import Path

from support.package import with_package
from support.small_models import cnn_model, echo_model

ALLOWED = {"resident_bytes": 1 << 20, "objects": 500, "files": 0, "threads": 0}


def excess(action, model, times):
    command = [sys.executable, Path(__file__).with_name("memory_growth.py"), action, model, str(times)]
    growth = json.loads(subprocess.check_output(command, env=with_package()))
    return {name: growth[name] for name, allowed in ALLOWED.items() if growth[name] > allowed}


def test_100_000_runs_leave_memory_flat(tmp_path):
    assert excess("runs", echo_model(tmp_path / "echo.onnx", [64], names=("x", "y")), 100_000) == {}


def test_1_000_sessions_leave_memory_flat(tmp_path):
    assert excess("sessions", cnn_model(tmp_path / "cnn.onnx"), 1_000) == {}


def test_a_leak_of_one_small_block_a_run_is_noticed(tmp_path):
    model = echo_model(tmp_path / "echo.onnx", [64], names=("x", "y"))
    assert list(excess("leaking_runs", model, 100_000)) == ["resident_bytes"]
