"""Turns counts of loops into cycles."""

from collections import Counter

from arm import llvm
from arm.loops import Loop, Region, code_of, instructions_in, length_of

# The share of the executed instructions whose loops are simulated.
COVERAGE = 0.998


def hottest(region: Region, coverage: float = COVERAGE) -> list[Loop]:
    left = coverage * instructions_in(region)
    loops = []
    for loop in sorted(region, key=lambda loop: (-region[loop] * length_of(loop), code_of(loop))):
        if left <= 0:
            break
        loops.append(loop)
        left -= region[loop] * length_of(loop)
    return loops


def merged(regions: list[Region]) -> Region:
    total: Region = Counter()
    for region in regions:
        total.update(region)
    return total


class Costs:
    """What the loops of a run cost on one core. A loop too rare to simulate takes a cycle for each instruction."""

    def __init__(self, run: Region, cpu: str) -> None:
        self._simulated = llvm.cycles_per_pass(map(code_of, hottest(run)), cpu)

    def of_pass(self, loop: Loop) -> float:
        return self._simulated.get(code_of(loop), length_of(loop))

    def of_region(self, region: Region) -> float:
        return sum(passes * self.of_pass(loop) for loop, passes in region.items())
