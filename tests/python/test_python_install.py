"""Installing the package with pip, and using it far from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.command import ROOT

CLIENT = """if True:
    import numpy, plumbnn, sys
    assert plumbnn.__file__.startswith(sys.prefix), plumbnn.__file__
    numpy.save("python.npy", plumbnn.Session("fashion_cnn.onnx").run(numpy.load("fashion-v1.inputs.npz"))[0])
"""
# With the compiler and flags of `make test`, in a build tree as deep, ccache has every object of the library.
LIKE_THE_TESTS = ["-C", "build-dir=build-wheel", "-C", "cmake.define.PLUMB_WERROR=ON"]


def run(*command, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]


def check_installation(folder, *requirement, **variables):
    run(sys.executable, "-m", "venv", "venv", folder=folder)
    run("venv/bin/pip", "install", "--no-compile", *requirement, folder=folder, **variables)
    shutil.copy(ROOT / "examples" / "fashion" / "fashion_cnn.onnx", folder)
    shutil.copy(ROOT / "tests" / "compatibility" / "fashion-v1.inputs.npz", folder)
    run("venv/bin/python", "-c", CLIENT, folder=folder)
    run("venv/bin/plumb", "run", "fashion_cnn.onnx", "-i", "fashion-v1.inputs.npz", "-o", "command.npz", folder=folder)
    want = np.load(ROOT / "tests" / "compatibility" / "fashion-v1.expected.npz")["probabilities"]
    for got in (np.load(folder / "python.npy"), np.load(folder / "command.npz")["probabilities"]):
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-4)


@pytest.mark.slow
def test_a_wheel_works_in_a_new_environment(tmp_path):
    build = ["wheel", ROOT, "--no-deps", "--no-build-isolation", *LIKE_THE_TESTS]
    try:
        run(sys.executable, "-m", "pip", *build, folder=tmp_path, CXX="c++", CCACHE_BASEDIR=str(ROOT))
    finally:
        shutil.rmtree(ROOT / "build-wheel", ignore_errors=True)
    (wheel,) = tmp_path.glob("plumbnn-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = {re.sub(r"^plumbnn-[\d.]+\.", "", name) for name in archive.namelist()}
    assert {"plumbnn/py.typed", "plumbnn/_native.pyi", "dist-info/licenses/NOTICE", "data/scripts/plumb"} <= names
    assert {name.split("/")[0] for name in names} == {"plumbnn", "dist-info", "data"}
    check_installation(tmp_path, wheel)


@pytest.mark.slow
def test_pip_installs_from_git(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a Git checkout")
    variables = {"CXX": "c++", "TMPDIR": str(tmp_path), "CCACHE_BASEDIR": str(tmp_path)}
    check_installation(tmp_path, f"git+{ROOT.as_uri()}", *LIKE_THE_TESTS, **variables)


def test_installed_build_dependencies_are_found():
    headers = f"-DPython_INCLUDE_DIR={sysconfig.get_path('include')}"
    run("cmake", headers, "-P", "python/build_dependencies.cmake", folder=ROOT)


def test_missing_build_dependencies_give_the_line_that_installs_them(tmp_path):
    """As pip configures it, with CMake blind to the system's headers and programs."""
    includes = ["/usr/include", *map(str, Path("/usr/include").glob("*-linux-gnu*")), "/usr/local/include"]
    hidden = ";".join([*includes, *os.environ["PATH"].split(":")])
    command = ["cmake", "-S", ROOT, "-B", tmp_path, "-DSKBUILD=2", f"-DCMAKE_IGNORE_PATH={hidden}"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0
    (line,) = re.findall(r"apt-get update && apt-get install (.*)", result.stderr)
    rows = [row.split() for row in (ROOT / "scripts" / "packages.txt").read_text().splitlines() if row[:1] != "#"]
    # pip brings its own CMake and Ninja, and builds no tests.
    wanted = {row[0] for row in rows if "build" in row[1:]} - {"cmake", "ninja-build", "libgtest-dev"}
    assert set(line.split()) == wanted | {"python3-dev"}
