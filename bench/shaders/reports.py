"""What a driver says of one compiled pipeline."""

import re
from dataclasses import dataclass
from pathlib import Path

# Each driver has its own words. Adreno counts stores to private memory, and AMD and NVIDIA also bytes of scratch.
SPILL_STATISTICS = (
    *("STP Count", "Spills", "TMU Spills", "Spill Size"),
    *("Spilled VGPRs", "Spilled SGPRs", "Scratch size", "Spills to memory", "SLM size"),
)
# Adreno's instructions, with their multiply-adds. A loop counts by its main kind, since addresses are multiplied too.
PRODUCTS = ({"mad.f32": 1, "mad.f16": 1, "mul.f": 1}, {"dp4acc": 4, "dp2acc": 2}, {"mull.u": 1})


@dataclass(frozen=True)
class Report:
    path: Path
    statistics: dict[str, str]
    assembly: list[str]

    @classmethod
    def read(cls, path: Path) -> "Report":
        statistics, assembly = path.read_text().split("\n\n", 1)
        return cls(path, dict(line.split(": ", 1) for line in statistics.splitlines()), assembly.splitlines())

    def spills(self) -> int:
        """0 unless it spills or uses scratch memory."""
        return next(filter(None, [int(self.statistics[name]) for name in self._spill_statistics()]), 0)

    def _spill_statistics(self) -> list[str]:
        if names := [name for name in SPILL_STATISTICS if name in self.statistics]:
            return names
        raise ValueError(f"{self.path} has no known count of spills")

    def adreno_slots(self) -> float | None:
        """Issue slots for 128 multiply-adds, in the innermost loop that has the most of them."""
        products, slots = max(((count_products(loop), count_slots(loop)) for loop in self._loops()), default=(0, 0))
        return 128 * slots / products if products >= 16 else None

    def _loops(self) -> list[list[str]]:
        labels, spans = {}, []
        for index, line in enumerate(self.assembly):
            if label := re.fullmatch(r"(l\d+):", line):
                labels[label[1]] = index
            elif (jump := re.search(r"#(l\d+)", line)) and jump[1] in labels:
                spans.append((labels[jump[1]], index))
        innermost = [(a, b) for a, b in spans if not any(a < c and d < b for c, d in spans)]
        return [[line for line in self.assembly[a : b + 1] if not line.endswith(":")] for a, b in innermost]


def prefix_number(name: str, instruction: str) -> int:
    found = re.search(rf"\({name}(\d)\)", instruction)
    return int(found[1]) if found else 0


def count_slots(loop: list[str]) -> int:
    return sum(1 + prefix_number("rpt", line) + prefix_number("nop", line) for line in loop)


def count_products(loop: list[str]) -> int:
    return max(
        sum((1 + prefix_number("rpt", line)) * n for line in loop for name, n in kind.items() if name in line)
        for kind in PRODUCTS
    )
