"""The Python package on PyTorch modules, in the benchmark's environment."""

import subprocess
import sys

import pytest
from support.command import BENCH_PYTHON
from support.package import PACKAGE_PATH
from test_torch_exports import HERE, run_with_pytorch


@pytest.mark.slow
def test_the_package_takes_modules(monkeypatch):
    same_version = f"import sys; sys.exit(sys.version_info[:2] != {sys.version_info[:2]})"
    if BENCH_PYTHON.exists() and subprocess.run([BENCH_PYTHON, "-c", same_version]).returncode != 0:
        pytest.skip("the package is built for another version of Python than the benchmark's")
    monkeypatch.setenv("PYTHONPATH", PACKAGE_PATH)
    run_with_pytorch(HERE / "package_checks.py")
