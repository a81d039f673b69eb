"""The cores that are modelled."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Core:
    name: str
    emulated: str  # qemu's -cpu, from which a runtime chooses its kernels
    scheduled: str  # llvm-mca's -mcpu, which times them
    has_fp16: bool = True


CORES = {
    core.name: core
    for core in (
        Core("a72", "cortex-a72", "cortex-a72", has_fp16=False),
        Core("a55", "cortex-a76", "cortex-a55"),
        Core("a76", "cortex-a76", "neoverse-n1"),  # LLVM times its cortex-a76 as an A57
        Core("a55-own", "cortex-a55", "cortex-a55"),
        Core("n2", "neoverse-n2", "neoverse-n2"),
    )
}
DEFAULT_CORES = ["a72", "a55", "a76"]
