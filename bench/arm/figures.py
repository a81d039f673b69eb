"""What a run of the model records, and the ratios and means that follow from it."""

import statistics
from dataclasses import dataclass, field

from catalog import OUTSIDE_THE_MEAN
from results import PLUMB, Mean


@dataclass(frozen=True)
class Figure:
    cycles: int
    instructions: int
    setting: str
    sqnr_db: float | None


@dataclass
class Row:
    """One model in one precision on one core. The dictionaries are keyed by engine."""

    model: str
    group: str
    precision: str
    core: str
    figures: dict[str, Figure] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def record(self, engine: str, figure: Figure, fault: str | None) -> None:
        if fault:
            self.failures[engine] = f"{fault} ({figure.cycles / 1e6:.2f} million cycles, not counted)"
        else:
            self.figures[engine] = figure

    def best_peer(self) -> str | None:
        peers = [engine for engine in self.figures if engine != PLUMB]
        return min(peers, key=lambda peer: self.figures[peer].cycles, default=None)

    def speedup(self) -> float | None:
        """Plumb's over the best peer."""
        peer = self.best_peer()
        return self.figures[peer].cycles / self.figures[PLUMB].cycles if peer and PLUMB in self.figures else None


def counted_speedups(rows: list[Row]) -> dict[str, float]:
    return {row.model: ratio for row in rows if row.model not in OUTSIDE_THE_MEAN and (ratio := row.speedup())}


def mean_speedup(rows: list[Row]) -> Mean | None:
    ratios = counted_speedups(rows)
    out_of = sum(row.model not in OUTSIDE_THE_MEAN for row in rows)
    return Mean(statistics.geometric_mean(ratios.values()), len(ratios), out_of) if ratios else None


def by_precision_and_core(rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    sections: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        sections.setdefault((row.precision, row.core), []).append(row)
    return dict(sorted(sections.items(), key=lambda section: section[0][0]))
