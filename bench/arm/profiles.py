"""Where the cycles of a run go: by kernel, step, function and loop."""

import re
from collections import defaultdict
from dataclasses import dataclass

from report import ABSENT, table

from arm import llvm
from arm.cycles import Costs
from arm.loops import INSTRUCTION_BYTES, Loop, Region, code_of, instructions_in, length_of
from arm.plumb_engine import Step

VIEWS = ("kernels", "steps", "functions", "loops")


def readable_names(symbols: set[str]) -> dict[str, str]:
    """Demangled, without namespaces that every name has. qemu knows only the program's own symbols."""
    names = llvm.run(["c++filt", "--no-params"], "\n".join(symbols)).splitlines()
    short = [re.sub(r"plumb::(cpu::)?|\(anonymous namespace\)::", "", name) for name in names]
    return dict(zip(symbols, short, strict=True)) | {"?": "(a shared library)"}


@dataclass(frozen=True)
class Profile:
    """The first core in `costs` orders the rows."""

    region: Region
    steps: list[Step]
    costs: dict[str, Costs]
    top: int

    def as_markdown(self, views: list[str]) -> str:
        makers = {"kernels": self.kernels, "steps": self.each_step, "functions": self.functions, "loops": self.loops}
        return "\n\n".join(makers[view]() for view in views if self.steps or view in ("functions", "loops"))

    def kernels(self) -> str:
        groups = defaultdict(list)
        for step in self.steps:
            groups[step.kernel].append(step)
        order = sorted(groups.items(), key=lambda each: -sum(self._leading.of_region(step.region) for step in each[1]))
        rows = [[kernel, str(len(steps)), *self._step_cells(steps)] for kernel, steps in order]
        return table(["kernel", "steps", *self._step_header], rows)

    def each_step(self) -> str:
        rows = [[step.kernel, *self._step_cells([step]), step.shapes, step.name[:60]] for step in self.steps]
        return table(["kernel", *self._step_header, "shapes", "layer"], rows)

    def functions(self) -> str:
        """A loop that spans functions is shared among them by instructions."""
        totals: dict[str, list[float]] = defaultdict(lambda: [0.0] * (1 + len(self.costs)))
        for loop, passes in self.region.items():
            whole = [length_of(loop), *(costs.of_pass(loop) for costs in self.costs.values())]
            for block in loop:
                share = passes * len(block.code) / INSTRUCTION_BYTES / whole[0]
                totals[block.symbol] = [old + share * new for old, new in zip(totals[block.symbol], whole, strict=True)]
        names = readable_names(set(totals))
        order = sorted(totals.items(), key=lambda each: -each[1][1])[: self.top]
        rows = [[names[symbol], *(f"{value / 1e3:.0f}" for value in values)] for symbol, values in order]
        return table(["function", "k instructions", *(f"{core}, k cycles" for core in self.costs)], rows)

    def loops(self) -> str:
        hottest, total = self._hottest_loops(self.top), self._leading.of_region(self.region)
        names = readable_names({block.symbol for loop in hottest for block in loop})
        rows = [
            [
                str(rank),
                f"{self.region[loop] * self._leading.of_pass(loop) / total:.1%}",
                *map(str, (self.region[loop], len(loop), length_of(loop))),
                *(f"{costs.of_pass(loop):.1f}" for costs in self.costs.values()),
                names[max(loop, key=lambda block: len(block.code)).symbol],
            ]
            for rank, loop in enumerate(hottest, 1)
        ]
        per_pass = [f"{core}, cycles a pass" for core in self.costs]
        return table(["loop", "share", "passes", "blocks", "instructions", *per_pass, "function"], rows)

    def disassembly(self, count: int, cpu: str) -> str:
        """Each listing is valid input for llvm-mca."""
        hottest = self._hottest_loops(count)
        listings = llvm.disassemble(map(code_of, hottest), cpu)
        texts = []
        for rank, loop in enumerate(hottest, 1):
            cycles = ", ".join(f"{core} {costs.of_pass(loop):.1f}" for core, costs in self.costs.items())
            title = f"// loop {rank}: {self.region[loop]} passes; cycles a pass: {cycles}"
            texts.append("\n".join(["```", title, *listings[code_of(loop)], "```"]))
        return "\n\n".join(texts)

    @property
    def _leading(self) -> Costs:
        return next(iter(self.costs.values()))

    @property
    def _step_header(self) -> list[str]:
        return ["k instructions", *(f"{core}, {unit}" for core in self.costs for unit in ("k cycles", "MAC/cycle"))]

    def _step_cells(self, steps: list[Step]) -> list[str]:
        products = sum(step.flops for step in steps) / 2
        cells = [f"{sum(instructions_in(step.region) for step in steps) / 1e3:.0f}"]
        for costs in self.costs.values():
            cycles = sum(costs.of_region(step.region) for step in steps)
            cells += [f"{cycles / 1e3:.0f}", f"{products / cycles:.2f}" if products else ABSENT]
        return cells

    def _hottest_loops(self, count: int) -> list[Loop]:
        return sorted(self.region, key=lambda loop: -self.region[loop] * self._leading.of_pass(loop))[:count]
