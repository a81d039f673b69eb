"""Mesa's drivers over their stand-ins for the kernel, which compile and run nothing."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from catalog import REPOSITORY
from processes import run_command

MESA = REPOSITORY / ".cache" / "mesa"
BUILD = REPOSITORY / "build"


@dataclass(frozen=True)
class Gpu:
    name: str
    driver: str
    shim: str
    settings: tuple[str, ...]
    # Debian builds some drivers only for Arm. They run under qemu.
    needs_arm: bool = False
    has_matrix_units: bool = False


MALI = "PAN_I_WANT_A_BROKEN_VULKAN_DRIVER=1"
GPUS = (
    Gpu("Adreno 660", "freedreno", "freedreno", ("FD_GPU_ID=660",)),
    Gpu("Adreno 740", "freedreno", "freedreno", ("FD_GPU_ID=740",)),
    Gpu("Mali-G52", "panfrost", "panfrost", ("PAN_GPU_ID=7212", MALI), needs_arm=True),
    Gpu("Mali-G610", "panfrost", "panfrost", ("PAN_GPU_ID=a867", MALI), needs_arm=True),
    Gpu("Raspberry Pi 5", "broadcom", "v3d", ("V3D_GPU_ID=71",), needs_arm=True),
    Gpu("RDNA2", "radeon", "amdgpu", ("AMDGPU_GPU_ID=navi21",)),
    Gpu("RDNA3", "radeon", "amdgpu", ("AMDGPU_GPU_ID=navi31",), has_matrix_units=True),
    Gpu("Ampere", "nouveau", "nouveau", ("NOUVEAU_CHIPSET=172",), has_matrix_units=True),
)


def install() -> None:
    """Unpacks Mesa, and builds the compiler's client for Arm."""
    subprocess.run([REPOSITORY / "scripts" / "install_mesa.sh"], check=True)
    source = Path(__file__).with_name("compiler.cc")
    compiler = ["aarch64-linux-gnu-g++", "-std=c++20", f"-I{REPOSITORY / 'src'}"]
    run_command([*compiler, str(source), "-o", str(BUILD / "shader_compiler_arm")])


def loader_for(driver: str, needs_arm: bool = False) -> list[str]:
    """The start of a command that runs a program on one of these drivers, with their own C library."""
    root = MESA / ("arm64" if needs_arm else "amd64")
    (libraries,) = (root / "usr" / "lib").glob("*-linux-gnu")
    (loader,) = libraries.glob("ld-linux-*")
    # Not VK_DRIVER_FILES, which makes ncnn pass the recorder by.
    command = ["env", f"XDG_DATA_DIRS={root / 'usr' / 'share'}", f"VK_LOADER_DRIVERS_SELECT={driver}_icd*"]
    command += ["MESA_SHADER_CACHE_DISABLE=true", "VK_LOADER_LAYERS_DISABLE=~all~"]
    return [*command, *(["qemu-aarch64"] if needs_arm else []), str(loader), "--library-path", str(libraries)]


def run_compiler(gpu: Gpu, description: Path, pipelines: Sequence[Path] = ()) -> str:
    """Returns the names of the device and the driver."""
    command = ["env", *gpu.settings, *loader_for(gpu.driver, gpu.needs_arm)]
    command += ["--preload", f"lib{gpu.shim}_noop_drm_shim.so"]
    command += [str(BUILD / ("shader_compiler_arm" if gpu.needs_arm else "shader_compiler")), str(description)]
    return run_command([*command, *map(os.fspath, pipelines)]).stdout.strip()
