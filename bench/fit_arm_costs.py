"""Prints a table for src/runtime/backends/cpu/costs.cc from the modelled cycles of `bench_costs` on Arm cores."""

import argparse
import statistics
from pathlib import Path

from arm.cores import CORES
from arm.cycles import Costs
from arm.emulator import emulate
from arm.loops import parse_regions
from arm.plumb_engine import CROSS_LIBRARIES


def fit(program: Path, isa: str, core: str) -> dict[str, float]:
    command = [str(program), isa, "--marked"]
    emulated = emulate(CORES[core].emulated, CROSS_LIBRARIES, command, b"", {"LD_BIND_NOW": "1"})
    probes = [line.split() for line in emulated.stdout.decode().splitlines()]
    return {
        field: Costs(region, CORES[core].scheduled).of_region(region) / int(units)
        for (field, units), region in zip(probes, parse_regions(emulated.counts), strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("isa", help="as for `plumb run --isa`")
    parser.add_argument("cores", nargs="+", choices=CORES, help="each cost is their geometric mean")
    parser.add_argument("--program", type=Path, default=Path("build-aarch64/bench_costs"))
    arguments = parser.parse_args()
    tables = [fit(arguments.program, arguments.isa, core) for core in arguments.cores]
    print(f"const Costs {arguments.isa}_costs = {{")
    for field in tables[0]:
        print(f"    .{field} = {statistics.geometric_mean(table[field] for table in tables):.2g},")
    print("};")


if __name__ == "__main__":
    main()
