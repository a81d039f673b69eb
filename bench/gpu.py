"""Checks and times Plumb's Vulkan backend beside ncnn's, on one device and at one precision. See docs/gpu.md.

Exit status: 0 success; 1 Plumb failed on a model or gave wrong outputs; 2 bad usage.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import catalog
from outputs import TOLERANCE, load_tensors, relative_error
from peer_process import PeerProcess
from plumb_cli import PlumbArtifact
from processes import RuntimeFailure, run_command
from reference import reference_outputs
from rounds import alternate

TOLERANCES = {"fp32": TOLERANCE, "fp16": 0.05}
Entrant = PlumbArtifact | PeerProcess


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_selection_flags(parser, default_groups=["zoo"])
    catalog.add_program_flag(parser)
    add = parser.add_argument
    add("--device", type=int, default=0, help="as `plumb devices` numbers them")
    add("--precision", choices=list(TOLERANCES), default="fp32")
    add("--rounds", type=int, default=3, help="turns of each runtime (default: %(default)s)")
    add("--seconds", type=float, default=0.3, help="length of a turn (default: %(default)s)")
    return parser


def stored_answers(model: catalog.Model) -> Path:
    """Only a kit has this file, since it has no ONNX Runtime."""
    return model.source.with_suffix(".expected.npz")


def race(model: catalog.Model, device: str, arguments: argparse.Namespace) -> tuple[dict[str, float], dict[str, str]]:
    """The median time of each runtime whose outputs are right, and what went wrong with the others."""
    stored = stored_answers(model)
    expected = load_tensors(stored) if stored.exists() else reference_outputs(model.source, model.inputs)
    flags = ["-b", "vulkan", "--no-fallback", "--device", str(arguments.device), "--precision", arguments.precision]
    starters: dict[str, Callable[[], Entrant]] = {
        "plumb": lambda: PlumbArtifact(arguments.plumb, model, 1, flags),
        "ncnn": lambda: PeerProcess("ncnn", f"{arguments.precision} on {device}", model, 1, expected),
    }
    entrants, failures = {}, {}
    with ExitStack() as stack:
        for name, start in starters.items():
            try:
                entrant = start()
            except RuntimeFailure as failure:
                failures[name] = str(failure)
                continue
            stack.callback(entrant.close)
            if (error := relative_error(entrant.outputs, expected)) <= TOLERANCES[arguments.precision]:
                entrants[name] = entrant
            else:
                failures[name] = f"wrong outputs: off by {error:.1e} of the largest value"
        medians, dropped = alternate(entrants, arguments.rounds, arguments.seconds)
    return {name: statistics.median(times) for name, times in medians.items()}, failures | dropped


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    models = catalog.selected_models(parser, arguments)
    backends = json.loads(run_command([str(arguments.plumb), "devices", "--json"]).stdout)["backends"]
    vulkan = next(backend for backend in backends if backend["name"] == "vulkan")
    if not vulkan["available"]:
        print(f"Vulkan is not compared: {vulkan['reason']}")
        return 0
    if not 0 <= arguments.device < len(vulkan["devices"]):
        parser.error(f"Vulkan has no device {arguments.device}")
    device = vulkan["devices"][arguments.device]
    label = " (a software driver: these figures say nothing of a GPU)" if device["software"] == "yes" else ""
    print(f"Vulkan, {arguments.precision}, on {device['name']}{label}\n")
    print("| model | Plumb ms | ncnn ms | ncnn / Plumb |\n| --- | --- | --- | --- |")
    ratios, status = [], 0
    for model in models:
        times, failures = race(model, device["name"], arguments)
        cells = [f"{times[name]:.2f}" if name in times else failures[name] for name in ("plumb", "ncnn")]
        if not failures:
            ratios.append(times["ncnn"] / times["plumb"])
        status |= "plumb" in failures
        print("|", " | ".join([model.name, *cells, "" if failures else f"{ratios[-1]:.2f}"]), "|", flush=True)
    if ratios:
        print(f"| geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")
    return status


if __name__ == "__main__":
    sys.exit(main())
