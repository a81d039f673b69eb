"""Drives the `plumb` command: build/plumb, or the program that $PLUMB names."""

import functools
import json
import os
import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BENCH_PYTHON = Path(os.environ.get("PLUMB_BENCH_PYTHON", ROOT / ".cache" / "bench-env" / "bin" / "python"))
PROGRAM = Path(os.environ.get("PLUMB", ROOT / "build" / "plumb")).resolve()
REAL_MODEL_TOLERANCE = 1e-3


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
        self.program = PROGRAM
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


def available_backends():
    """For parametrising. Without the program it gives the CPU, so that the tests fail instead of vanishing."""
    if not PROGRAM.is_file():
        return ["cpu"]
    return [backend["name"] for backend in Plumb(ROOT).json("devices")["backends"] if backend["available"]]


@functools.cache
def commands_and_flags():
    """The flags that `--help` lists for each command, and under "" those of the program itself."""
    plumb = Plumb(ROOT)
    listing = plumb("--help").stdout.split("Subcommands:\n")[1].split("\n\n")[0]
    helps = {name: plumb(*name.split(), "--help").stdout for name in ["", *re.findall(r"^  (\S+)", listing, re.M)]}
    return {name: set(",".join(re.findall(r"^  (-\S+)", text, re.M)).split(",")) for name, text in helps.items()}


def without_storage(tensors):
    """What `info` says of some tensors, less the strides and byte size that it works out for 8-bit ones."""
    return [{key: value for key, value in tensor.items() if key not in ("strides", "byte_size")} for tensor in tensors]


def tolerance_of(folder):
    if folder.parent.name == "models":
        return REAL_MODEL_TOLERANCE
    stated = re.search(r"^Tolerance: *(\S+)", (folder / "about.txt").read_text(), re.MULTILINE)
    return float(stated[1]) if stated else 1e-4


def assert_outputs_match(got, want, tolerance, steps=0):
    """The same names, order, types and shapes; integers within `steps`, floats `tolerance` of the largest wanted."""
    assert list(got) == list(want)
    for name, wanted in want.items():
        assert (got[name].dtype, got[name].shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind != "f" and steps == 0:
            np.testing.assert_array_equal(got[name], wanted, err_msg=name)
            continue
        exact = wanted.astype(np.float64)
        bound = tolerance * np.abs(exact).max(initial=0) if wanted.dtype.kind == "f" else steps
        np.testing.assert_allclose(got[name], exact, rtol=0, atol=bound, equal_nan=False, err_msg=name)
