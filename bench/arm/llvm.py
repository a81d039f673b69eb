"""Disassembles loops with llvm-mc, and times them with llvm-mca."""

import contextlib
import functools
import re
import sqlite3
import subprocess
from collections.abc import Iterable

from processes import RuntimeFailure, last_line

from arm.loops import INSTRUCTION_BYTES
from arm.store import CACHE, digest

# Older versions time most cores with another core's model.
MC, MCA = "llvm-mc-22", "llvm-mca-22"
# A loop runs for at least this many instructions, to fill the pipeline, and is timed over as many again.
SETTLING_INSTRUCTIONS = 512
MCA_FLAGS = (
    "--call-latency=1",  # the default of 100 stands for the callee, whose instructions are in the loop here
    "--skip-unsupported-instructions=lack-sched",
    "--instruction-info=false",
    "--resource-pressure=false",
)


def run(command: list[str], text: str = "") -> str:
    finished = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        errors = [line for line in finished.stderr.splitlines() if "error" in line]
        raise RuntimeFailure(f"{command[0]}: {errors[0] if errors else last_line(finished.stderr)}")
    return finished.stdout


@functools.cache
def version() -> str:
    return str(re.findall(r"LLVM version (\S+)", run([MCA, "--version"]))[0])


def words_of(code: bytes) -> list[bytes]:
    return [code[start : start + INSTRUCTION_BYTES] for start in range(0, len(code), INSTRUCTION_BYTES)]


def disassemble(codes: Iterable[bytes], cpu: str) -> dict[bytes, list[str]]:
    words = {code: words_of(code) for code in codes}
    distinct = {word for each in words.values() for word in each}
    source = "".join(f"[{' '.join(map(hex, word))}]\n" for word in distinct)
    listing = run([MC, "--triple=aarch64", f"--mcpu={cpu}", "--disassemble", "--show-encoding"], source)
    texts = {
        bytes(int(byte, 16) for byte in encoding.split(",")): " ".join(text.split())
        for text, encoding in re.findall(r"^\s*(\S.*?)\s*//(?:.*\n\s*//)*? encoding: \[(.*)\]", listing, re.MULTILINE)
    }
    if unknown := distinct - texts.keys():
        raise RuntimeFailure(f"{cpu} has no instruction {min(unknown)[::-1].hex()}")
    return {code: [texts[word] for word in each] for code, each in words.items()}


def total_cycles(loops: list[list[str]], cpu: str, passes: int) -> list[int]:
    """An instruction that the core's model lacks is skipped by llvm-mca, and costs a cycle here."""
    source = "".join("\n".join(["# LLVM-MCA-BEGIN", *loop, "# LLVM-MCA-END\n"]) for loop in loops)
    report = run([MCA, "--mtriple=aarch64", f"--mcpu={cpu}", f"--iterations={passes}", *MCA_FLAGS], source)
    totals = re.findall(r"^Instructions: +(\d+)\nTotal Cycles: +(\d+)", report, re.MULTILINE)
    return [
        int(cycles) + len(loop) * passes - int(simulated)
        for loop, (simulated, cycles) in zip(loops, totals, strict=True)
    ]


def settling_passes(instructions: int) -> int:
    """A power of two, so that a few calls of llvm-mca serve loops of every length."""
    return 1 << ((SETTLING_INSTRUCTIONS - 1) // instructions).bit_length()


def simulate(codes: list[bytes], cpu: str) -> dict[bytes, float]:
    """The difference of two simulations, in which filling and draining the pipeline cancel."""
    listings = disassemble(codes, cpu)
    batches: dict[int, list[bytes]] = {}
    for code, listing in listings.items():
        batches.setdefault(settling_passes(len(listing)), []).append(code)
    cycles: dict[bytes, float] = {}
    for passes, batch in batches.items():
        once, twice = (total_cycles([listings[code] for code in batch], cpu, count) for count in (passes, 2 * passes))
        cycles |= {code: (long - short) / passes for code, short, long in zip(batch, once, twice, strict=True)}
    return cycles


def cycles_per_pass(codes: Iterable[bytes], cpu: str) -> dict[bytes, float]:
    method = digest(version(), cpu, str(SETTLING_INSTRUCTIONS), *MCA_FLAGS)
    keys = {code: digest(method, code) for code in codes}
    CACHE.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(CACHE / "loops.sqlite", timeout=60)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS loops (key TEXT PRIMARY KEY, cycles REAL)")
        query = "SELECT cycles FROM loops WHERE key = ?"
        known = {code: row[0] for code, key in keys.items() for row in database.execute(query, (key,))}
        if missing := [code for code in keys if code not in known]:
            known |= simulate(missing, cpu)
            with database:
                database.executemany(
                    "REPLACE INTO loops VALUES (?, ?)", [(keys[each], known[each]) for each in missing]
                )
    return known
