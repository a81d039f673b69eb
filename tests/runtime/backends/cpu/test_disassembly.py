"""The matrix kernels keep their sums in registers: no innermost loop moves a vector to or from the stack."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[4]
BUILDS = {
    "avx2": ("build", "objdump"),
    "avx512": ("build", "objdump"),
    "neon": ("build-aarch64", "aarch64-linux-gnu-objdump"),
}
INSTRUCTION = re.compile(r"^\s*([0-9a-f]+):\s+(.*)$")
BRANCH = re.compile(r"^(?:j\w+|b\.\w+|cbn?z\s+\w+,)\s+([0-9a-f]+) ")
MULTIPLY_ADD = re.compile(r"^(vfmadd|fmla)")
VECTOR_ON_STACK = re.compile(r"%[yz]mm.*\(%r[sb]p\)|\(%r[sb]p\).*%[yz]mm|\bq\d+, \[(sp|x29)")


def functions(listing):
    for block in listing.split("\n\n"):
        title, _, body = block.partition("\n")
        matches = (INSTRUCTION.match(line) for line in body.splitlines())
        yield title, [(int(match[1], 16), match[2]) for match in matches if match]


def straight_loops(code):
    """The bodies of the loops that hold no other branch."""
    for end, (address, text) in enumerate(code):
        branch = BRANCH.match(text)
        if branch and int(branch[1], 16) < address:
            body = [text for at, text in code[:end] if at >= int(branch[1], 16)]
            if not any(re.match(r"j\w+|b\b|b\.|cbn?z|tbn?z|ret", text) for text in body):
                yield body


@pytest.mark.parametrize("isa", BUILDS)
@pytest.mark.parametrize(("source", "kernel"), [("gemm", "run_tiles<"), ("winograd", "multiply_tiles<")])
def test_sums_stay_in_registers(isa, source, kernel):
    build, objdump = BUILDS[isa]
    compiled = ROOT / build / f"src/runtime/backends/cpu/CMakeFiles/plumb_kernels_{isa}.dir/kernels/{source}.cc.o"
    if not compiled.exists() or not shutil.which(objdump):
        pytest.skip(f"the {isa} kernels are not built here")
    listing = subprocess.run(
        [objdump, "-d", "-C", "--no-show-raw-insn", compiled], capture_output=True, text=True, check=True
    ).stdout
    kernels = [(title, code) for title, code in functions(listing) if kernel in title and ".cold" not in title]
    assert kernels
    for title, code in kernels:
        loops = [body for body in straight_loops(code) if any(MULTIPLY_ADD.match(text) for text in body)]
        assert loops, title
        assert not [text for body in loops for text in body if VECTOR_ON_STACK.search(text)], title
