"""Runs an aarch64 program under qemu, and counts its loops."""

import functools
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from processes import RuntimeFailure, describe_exit, run_command

from arm.store import CACHE, SOURCES, digest, write_whole

QEMU = CACHE / "qemu" / "bin" / "qemu-execve-aarch64"
PLUGIN_SOURCE = SOURCES / "count_loops.cc"
# fp16 is emulated in software, at a few million instructions a second.
TIMEOUT_SECONDS = 3600


@dataclass(frozen=True)
class Emulated:
    counts: str  # for `loops.parse_regions`
    stdout: bytes
    stderr: str


@functools.cache
def plugin() -> Path:
    library = CACHE / f"count_loops-{digest(PLUGIN_SOURCE)}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory() as scratch:
            built = Path(scratch, library.name)
            run_command(["c++", "-std=c++20", "-O2", "-shared", "-fPIC", str(PLUGIN_SOURCE), "-o", str(built)])
            write_whole(library, built.read_bytes())
    return library


def emulate(cpu: str, root: Path, command: list[str], stdin: bytes, environment: dict[str, str]) -> Emulated:
    """`root` holds the program's libraries. The program sees only `environment`, so a run does not depend on ours."""
    with tempfile.TemporaryDirectory() as scratch:
        counts = Path(scratch, "counts")
        qemu = [str(QEMU), "-cpu", cpu, "-L", str(root), "-plugin", f"{plugin()},out={counts}"]
        try:
            finished = subprocess.run(
                [*qemu, *command], input=stdin, capture_output=True, env=environment, timeout=TIMEOUT_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise RuntimeFailure(f"no result after {TIMEOUT_SECONDS} s") from None
        stderr = finished.stderr.decode(errors="replace")
        if finished.returncode != 0:
            raise RuntimeFailure(describe_exit(finished.returncode, stderr))
        return Emulated(counts.read_text(), finished.stdout, stderr)
