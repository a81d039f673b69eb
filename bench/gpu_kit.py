"""Packs what a machine with only a GPU driver needs to run the GPU tests, and the benchmark beside ncnn.

It runs in the benchmark's environment, whose interpreter goes into the kit. See docs/internals/gpu.md.
"""

import argparse
import re
import shutil
import sys
import sysconfig
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import catalog
import numpy as np
import peer_files
import telemetry
from export_zoo import export_if_missing
from gpu import stored_answers
from processes import run_command
from reference import reference_outputs

MODELS = ("mobilenet_v2", "resnet18", "resnet50", "vit_tiny_patch16_224")
MOST_BYTES = 60_000_000
BUILD = catalog.REPOSITORY / "build"
# The driver loads these too, so they must be the machine's own.
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+))\.so")
LOADERS = ("libvulkan.so.1", "libOpenCL.so.1")
UNUSED = shutil.ignore_patterns(
    "__pycache__", "site-packages", "test", "idlelib", "ensurepip", "tkinter", "lib2to3", "config-3*", "_tkinter*"
)


def add_libraries(programs: list[Path], folder: Path) -> None:
    listing = run_command(["ldd", *map(str, programs)]).stdout
    for name, path in set(re.findall(r"(\S+) => (/\S+)", listing)):
        if not SYSTEM_LIBRARY.match(name):
            shutil.copy(path, folder / name)


def add_programs(kit: Path) -> None:
    programs = [BUILD / "plumb", BUILD / "tests" / "test_gpu"]
    for program in programs:
        run_command(["strip", "-o", str(kit / program.name), str(program)])
    add_libraries(programs, kit / "lib")
    for loader in LOADERS:
        shutil.copy(run_command(["cc", f"-print-file-name={loader}"]).stdout.strip(), kit / "lib")
    shutil.copy(Path(__file__).with_suffix(".sh"), kit / "run.sh")


def add_python(kit: Path) -> None:
    """With PyPI's NumPy, since the environment's own may need MKL."""
    own = Path(sysconfig.get_path("stdlib"))
    library = shutil.copytree(own, kit / "python" / "lib" / own.name, ignore=UNUSED)
    (kit / "python" / "bin").mkdir()
    run_command(["strip", "-o", str(kit / "python" / "bin" / "python"), sys.executable])
    add_libraries(
        [Path(sys.executable), *own.glob("lib-dynload/zlib*"), *own.glob("lib-dynload/_ctypes.*")], kit / "lib"
    )
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-compile",
        "--target",
        library / "site-packages",
    ]
    run_command([*map(str, install), "-c", str(catalog.REPOSITORY / "requirements" / "test.txt"), "numpy"])
    ncnn = Path(sysconfig.get_path("platlib"))
    for folder in ncnn.glob("ncnn*"):
        shutil.copytree(folder, library / "site-packages" / folder.name, ignore=UNUSED)
    shutil.copytree(Path(__file__).parent, kit / "bench", ignore=UNUSED)


def export_models(zoo: Path) -> None:
    for model in catalog.exported_models("zoo", zoo):
        if model.name in MODELS:
            model = replace(model, group=catalog.KIT_GROUP)
            export_if_missing(model)
            if reason := peer_files.convert_once(model, "ncnn"):
                print(f"{model.name}: not converted for ncnn: {reason}")
            np.savez(stored_answers(model), allow_pickle=False, **reference_outputs(model.source, model.inputs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=BUILD / "gpu-kit.tar.xz", metavar="FILE")
    output = parser.parse_args().output
    telemetry.switch_off()
    zoo = catalog.DEFAULT_ZOO.with_name("kit-zoo")
    export_models(zoo)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(output, "w:xz", preset=2) as archive:
        kit = Path(scratch)
        (kit / "lib").mkdir()
        add_programs(kit)
        add_python(kit)
        archive.add(kit, "gpu-kit")
        archive.add(zoo, "gpu-kit/zoo")
    size = output.stat().st_size
    print(f"wrote {output}, {size / 1e6:.1f} MB. On the other machine, unpack it and start gpu-kit/run.sh")
    if size > MOST_BYTES:
        sys.exit(f"error: the kit is larger than {MOST_BYTES / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
