"""Writes what a release holds into dist/: wheels, an sdist, and an archive for each target. `make dist` runs it."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
BOARDS = ("aarch64", "armv7", "riscv64")
# Each preset that has an archive, with its format.
ARCHIVES = dict.fromkeys([*BOARDS, "wasm"], "gztar") | {"windows": "zip"}
WHEELS = ("x86_64", "aarch64")
# Only this split form of nanobind offers the stable ABI on Python 3.11. A build from source does without it.
STABLE_ABI_NEEDS = "nanobind-backend>=1.0"


def run(*command: str | Path, **variables: str) -> None:
    subprocess.run(command, cwd=ROOT, env=os.environ | variables, check=True)


def version() -> str:
    return str(re.findall(r'PLUMB_VERSION "(.*)"', (ROOT / "include" / "plumb" / "version.h").read_text())[0])


def stage(name: str, scratch: Path) -> Path:
    folder = scratch / f"plumb-{version()}-{name}"
    run("cmake", "--install", f"build-{name}", "--prefix", folder, "--strip")
    return folder


def write_wheel(processor: str, commands: dict[str, Path], scratch: Path) -> None:
    """It carries the boards' commands, which `--target` sends."""
    work = scratch / f"wheel-{processor}"
    settings = {
        "build-dir": f"build-manylinux-{processor}",
        "wheel.py-api": "cp311",
        "cmake.define.CMAKE_TOOLCHAIN_FILE": ROOT / "cmake" / "toolchains" / "manylinux.cmake",
        "cmake.define.PLUMB_WHEEL_FOR": processor,
    }
    flags = [f"-C{key}={value}" for key, value in settings.items()]
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", work, *flags)
    run(sys.executable, "-m", "wheel", "unpack", "--dest", work, *work.glob("*.whl"))
    package = f"plumbnn-{version()}"
    for board, folder in commands.items():
        shutil.copytree(folder, work / package / f"{package}.data" / "data" / "libexec" / "plumb" / board)
    about = work / package / f"{package}.dist-info"
    edits = {
        "METADATA": ("^Requires-Dist:", f"Requires-Dist: {STABLE_ABI_NEEDS}\nRequires-Dist:"),
        "WHEEL": ("^Tag: .*", f"Tag: cp311-abi3-manylinux_2_17_{processor}"),
    }
    for name, (old, new) in edits.items():
        (about / name).write_text(re.sub(old, new, (about / name).read_text(), count=1, flags=re.MULTILINE))
    run(sys.executable, "-m", "wheel", "pack", "--dest-dir", DIST, work / package)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--archives", nargs="*", default=list(ARCHIVES), choices=list(ARCHIVES))
    parser.add_argument("--wheels", nargs="*", default=WHEELS, choices=WHEELS)
    arguments = parser.parse_args()
    DIST.mkdir(exist_ok=True)
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", DIST)
    with tempfile.TemporaryDirectory() as scratch:
        staged = {name: stage(name, Path(scratch)) for name in arguments.archives}
        for name, folder in staged.items():
            shutil.make_archive(str(DIST / folder.name), ARCHIVES[name], scratch, folder.name)
        commands = {name: folder / "bin" for name, folder in staged.items() if name in BOARDS}
        for processor in arguments.wheels:
            write_wheel(processor, commands, Path(scratch))


if __name__ == "__main__":
    main()
