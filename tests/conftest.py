"""Fixtures for the tests that drive the `plumb` command: build/plumb, or the program that $PLUMB names."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


def save_arrays(path, arrays):
    """Like np.savez, which cannot take every name as a keyword."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, np.asarray(array))


def load_arrays(path):
    """The arrays of a .npz file, in stored order."""
    with np.load(path) as archive:
        return {name: archive[name] for name in archive.files}


class Plumb:
    """Runs the command. Its working folder, where files go, is the test's `tmp_path`."""

    def __init__(self, folder):
        self.program = Path(os.environ.get("PLUMB", ROOT / "build" / "plumb")).resolve()
        self.folder = folder

    def __call__(self, *arguments, status=0, timeout=600):
        """Returns the finished process, having checked its exit status. `status=None` takes any but a signal."""
        command = [str(self.program), *map(str, arguments)]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8", timeout=timeout)
        allowed = (0, 1, 2) if status is None else (status,)
        assert result.returncode in allowed, f"status {result.returncode}: {result.stderr}{result.stdout[-2000:]}"
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def error(self, *arguments):
        """The message of a command that must fail with status 2 and print no result."""
        result = self(*arguments, status=2)
        assert result.stdout == ""
        return result.stderr

    def run(self, model, inputs, *flags):
        """Runs a model file on a dict of arrays, or on a .npz file, and returns its outputs by name, in order."""
        if isinstance(inputs, dict):
            save_arrays(self.folder / "run_inputs.npz", inputs)
            inputs = "run_inputs.npz"
        self("run", model, "-i", inputs, "-o", "run_outputs.npz", *flags)
        return load_arrays(self.folder / "run_outputs.npz")

    def compile(self, model, *flags):
        """Returns the artifact's path."""
        artifact = self.folder / f"{Path(model).stem}.plumb"
        self("compile", model, "-o", artifact, *flags)
        return artifact


@pytest.fixture
def plumb(tmp_path):
    command = Plumb(tmp_path)
    if not command.program.is_file():
        pytest.fail(f"{command.program} is missing: run `make` first")
    return command


@pytest.fixture(scope="session")
def shared():
    """The folder of real models, cases and media that lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the test data in ../shared")
    return SHARED
