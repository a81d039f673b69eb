"""Measures one model at one thread count: checks each runtime's outputs, then times those that are right."""

import math
import statistics
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from catalog import Model
from outputs import PEER_STEPS, PLUMB_STEPS, Tensors, allowed_error, relative_error
from peer_process import SETTINGS, PeerProcess
from plumb_cli import PlumbArtifact
from processes import RuntimeFailure
from results import PLUMB, Comparison, Startup, Timing, runtimes_of
from rounds import alternate

STARTUP_TRIALS = 3

Entrant = PlumbArtifact | PeerProcess


@dataclass(frozen=True)
class Options:
    plumb: Path
    runtimes: list[str]
    rounds: int
    seconds: float


def first_correct(candidates: list[Callable[[], Entrant]], expected: Tensors, steps: int) -> Entrant:
    reason = ""
    for start in candidates:
        try:
            entrant = start()
        except RuntimeFailure as failure:
            reason = str(failure)
            continue
        error = relative_error(entrant.outputs, expected)
        if error <= allowed_error(expected, steps):
            return entrant
        entrant.close()
        reason = (
            "an output is missing, misshapen or not finite"
            if math.isinf(error)
            else f"wrong outputs: off by {error:.1e} of the largest value"
        )
    raise RuntimeFailure(reason)


def enter(runtime: str, model: Model, threads: int, expected: Tensors, plumb: Path) -> Entrant:
    if runtime == PLUMB:
        return first_correct([partial(PlumbArtifact, plumb, model, threads)], expected, PLUMB_STEPS)
    starters = (partial(PeerProcess, runtime, setting, model, threads, expected) for setting in SETTINGS[runtime])
    return first_correct(list(starters), expected, PEER_STEPS)


def measure_startups(comparison: Comparison, entrants: dict[str, Entrant], model: Model, expected: Tensors) -> None:
    """Medians over fresh processes, for Plumb and the baseline in turn."""
    pair = (PLUMB, comparison.baseline)
    trials: dict[str, list[Startup]] = {runtime: [] for runtime in pair if runtime in comparison.timings}
    for runtime in STARTUP_TRIALS * list(trials):
        entrant = entrants[runtime]
        try:
            if isinstance(entrant, PlumbArtifact):
                trials[runtime].append(entrant.start_afresh())
            else:
                with closing(PeerProcess(runtime, entrant.setting, model, comparison.threads, expected)) as fresh:
                    trials[runtime].append(fresh.startup)
        except RuntimeFailure as failure:
            comparison.failures[runtime] = f"start-up: {failure}"
    for runtime, startups in trials.items():
        if runtime not in comparison.failures:
            comparison.startups[runtime] = Startup(
                statistics.median(startup.first_result_ms for startup in startups),
                statistics.median(startup.peak_mb for startup in startups),
            )


def compare(model: Model, threads: int, expected: Tensors, options: Options) -> Comparison:
    comparison = Comparison(model.name, model.group, threads)
    entrants: dict[str, Entrant] = {}
    with ExitStack() as cleanup:
        for runtime in runtimes_of(model.group, options.runtimes):
            try:
                entrants[runtime] = enter(runtime, model, threads, expected, options.plumb)
                cleanup.callback(entrants[runtime].close)
            except RuntimeFailure as failure:
                comparison.failures[runtime] = str(failure)
        medians, dropouts = alternate(entrants, options.rounds, options.seconds)
        comparison.failures |= dropouts
        for runtime, rounds_ms in medians.items():
            error = relative_error(entrants[runtime].outputs, expected)
            comparison.timings[runtime] = Timing(
                statistics.median(rounds_ms), rounds_ms, entrants[runtime].setting, error
            )
        measure_startups(comparison, entrants, model, expected)
    return comparison
