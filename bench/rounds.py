"""How runtimes take turns, so that a machine whose speed drifts slows them all alike."""

import statistics
from collections.abc import Mapping
from typing import Protocol

from processes import RuntimeFailure

MIN_RUNS = 3


class Timeable(Protocol):
    def median_ms(self, seconds: float) -> float:
        """Warms up, runs for about `seconds`, and returns the median time of a run."""


def runs_for(seconds: float, run_ms: float) -> tuple[int, int]:
    """The numbers of warm-up runs and timed runs in one turn."""
    runs = max(MIN_RUNS, round(1e3 * seconds / max(run_ms, 1e-3)))
    return max(1, runs // 8), runs


def alternate(
    entrants: Mapping[str, Timeable], rounds: int, seconds: float
) -> tuple[dict[str, list[float]], dict[str, str]]:
    """Each entrant's median in every round, and the reason for each that dropped out. The order rotates."""
    names = list(entrants)
    medians: dict[str, list[float]] = {name: [] for name in names}
    failures: dict[str, str] = {}
    for _ in range(rounds):
        for name in names:
            if name in failures:
                continue
            try:
                medians[name].append(entrants[name].median_ms(seconds))
            except RuntimeFailure as failure:
                failures[name] = str(failure)
                del medians[name]
        names = names[1:] + names[:1]
    return medians, failures


def paired_speedup(ours_ms: list[float], theirs_ms: list[float]) -> float:
    """The median of the ratios within each round, which cancels drift that a ratio of medians would keep."""
    return statistics.median(theirs / ours for ours, theirs in zip(ours_ms, theirs_ms, strict=True))
