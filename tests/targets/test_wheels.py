"""What `make dist` writes. Each wheel runs in a root of Debian 11, which has none of Plumb's build packages."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
from support.command import ROOT, assert_outputs_match, load_arrays
from support.installed import output_of
from support.targets import MARKS, build_of

pytestmark = MARKS
DIST = ROOT / "dist"
ROOTS = ROOT / ".cache" / "roots"
CLIENT = """if True:
    import numpy, plumbnn
    numpy.savez("python.npz", **plumbnn.Session("model.onnx").run(numpy.load("inputs.npz")))
    try:
        plumbnn.Session("inputs.npz")
    except plumbnn.Error as error:
        print(error.code)
"""


def wheel_for(processor):
    build_of(f"manylinux-{processor}")
    (wheel,) = DIST.glob(f"plumbnn-*-cp311-abi3-manylinux_2_17_{processor}.whl")
    return wheel


def old_root(processor):
    """Unpacked only, so that no program of it has to run."""
    root = ROOTS / processor
    if not (root / "whole").exists():
        shutil.rmtree(root, ignore_errors=True)
        targets = ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
        mirror = next(line.split()[1] for line in output_of(*targets).splitlines() if line.startswith("bookworm "))
        architecture = {"x86_64": "amd64", "aarch64": "arm64"}[processor]
        root.mkdir(parents=True)
        output_of("debootstrap", "--foreign", "--variant=minbase", f"--arch={architecture}", "bullseye", root, mirror)
        (root / "whole").touch()
    return root


def python_for(processor, version):
    """Debian 11's own is too old, so this is conda-forge's, less its copies of the C++ library."""
    prefix = old_root(processor) / "opt" / version
    if not prefix.exists():
        platform = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[processor]
        flags = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "--platform", platform]
        output_of("micromamba", "create", *flags, "--prefix", prefix, f"python={version}")
        for library in [*prefix.glob("lib/libstdc++*"), *prefix.glob("lib/libgcc_s*")]:
            library.unlink()
    return f"/opt/{version}/bin/python{version}"


@pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap and chroot need root")
@pytest.mark.parametrize(("processor", "version"), [("x86_64", "3.11"), ("x86_64", "3.13"), ("aarch64", "3.12")])
def test_a_wheel_runs_a_real_model_on_an_older_system(shared, processor, version):
    wheel, root, python = wheel_for(processor), old_root(processor), python_for(processor, version)
    work, folder = root / "work", shared / "models" / "ultraface_onnx"
    shutil.rmtree(work, ignore_errors=True)
    platforms = [f"--platform=manylinux_2_{minor}_{processor}" for minor in (17, 28)]
    flags = ["--no-compile", "--only-binary=:all:", f"--python-version={version}", *platforms]
    output_of(sys.executable, "-m", "pip", "install", *flags, "--target", work, wheel)
    shutil.copy(next(folder.glob("*.onnx")), work / "model.onnx")
    shutil.copy(folder / "inputs.npz", work)

    def run(*command):
        emulator = []
        if processor == "aarch64":
            shutil.copy(shutil.which("qemu-aarch64-static"), root)
            emulator = ["/qemu-aarch64-static"]
        result = subprocess.run(
            ["unshare", f"--root={root}", "--wd=/work", *emulator, *command],
            env={"PATH": "/usr/bin", "LD_LIBRARY_PATH": f"/opt/{version}/lib"},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert run(python, "-c", CLIENT).strip() in ("invalid_model", "unsupported")
    run("bin/plumb", "run", "model.onnx", "-i", "inputs.npz", "-o", "command.npz")
    for name in ("python.npz", "command.npz"):
        assert_outputs_match(load_arrays(work / name), load_arrays(folder / "expected.npz"), 1e-3)


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_a_wheel_keeps_the_promise_of_its_tag(tmp_path, processor):
    shutil.unpack_archive(wheel_for(processor), tmp_path, "zip")
    (command,) = tmp_path.glob("*.data/scripts/plumb")
    for file in (command, tmp_path / "plumbnn" / "_native.abi3.so"):
        listing = output_of("readelf", "--dynamic", "--version-info", file)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", listing))) <= 17
        assert set(re.findall(r"Shared library: \[lib(\w+)", listing)) <= {"c", "dl", "gcc_s", "m", "pthread"}
        assert "PATH)" not in listing, "it looks for libraries in a folder of the machine that built it"


def test_a_wheel_carries_the_boards_commands():
    with zipfile.ZipFile(wheel_for("x86_64")) as archive:
        commands = {name.split("libexec/plumb/")[1] for name in archive.namelist() if "libexec/" in name}
    assert {"aarch64/plumb", "aarch64/plumb-dynamic", "armv7/plumb"} <= commands


def test_the_sdist_holds_the_sources_and_nothing_that_was_built():
    wheel_for("x86_64")
    with tarfile.open(next(DIST.glob("plumbnn-*.tar.gz"))) as archive:
        tops = {name.split("/")[1] for name in archive.getnames() if "/" in name}
    assert {"CMakeLists.txt", "src", "include", "python", "cmake"} <= tops
    assert not [top for top in tops if top.startswith(("build", "dist", ".cache", ".venv"))]
