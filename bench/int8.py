"""Accuracy beside speed for fully quantised CNNs: Plumb's int8, ONNX Runtime's static int8, and Plumb's float.

Exit status: 0 success; 1 a runtime failed on a model; 2 bad usage.
"""

import argparse
import contextlib
import dataclasses
import json
import statistics
import sys
import tempfile
from pathlib import Path

import catalog
import numpy as np
from catalog import Model
from int8_models import calibration_samples, quantise_with_onnxruntime, quantise_with_plumb
from outputs import Tensors
from peer_process import PeerProcess
from plumb_cli import PlumbArtifact
from processes import RuntimeFailure
from reference import reference_outputs
from rounds import alternate, paired_speedup

NOT_CONVOLUTIONAL = frozenset(
    {"vit_tiny_patch16_224", "minilm_l6", "policy_mlp", "whisper_tiny_encoder", "lstm_2layer", "gru"}
)
OURS, PEER, FLOAT = "Plumb int8", "ONNX Runtime int8", "Plumb float"


@dataclasses.dataclass(frozen=True)
class Row:
    model: str
    rounds: dict[str, list[float]]
    sqnr_db: dict[str, float]

    def milliseconds(self, runtime: str) -> float:
        return statistics.median(self.rounds[runtime])

    def speed_up(self, over: str) -> float:
        return paired_speedup(self.rounds[OURS], self.rounds[over])


def worst_sqnr(actual: Tensors, expected: Tensors) -> float:
    def sqnr(name: str) -> float:
        truth = expected[name].astype(np.float64)
        return float(10 * np.log10(np.square(truth).sum() / max(np.square(actual[name] - truth).sum(), 1e-30)))

    return min(map(sqnr, expected))


def measure(model: Model, arguments: argparse.Namespace) -> Row:
    expected = reference_outputs(model.source, model.inputs)
    samples = calibration_samples(model.name, arguments.samples)
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        ours = dataclasses.replace(
            model, source=quantise_with_plumb(arguments.plumb, model.source, samples, Path(scratch))
        )
        theirs = dataclasses.replace(model, source=quantise_with_onnxruntime(model.source, samples, Path(scratch)))
        entrants: dict[str, PlumbArtifact | PeerProcess] = {
            OURS: stack.enter_context(contextlib.closing(PlumbArtifact(arguments.plumb, ours, 1))),
            PEER: stack.enter_context(contextlib.closing(PeerProcess("onnxruntime", "default", theirs, 1, expected))),
            FLOAT: stack.enter_context(contextlib.closing(PlumbArtifact(arguments.plumb, model, 1))),
        }
        medians, failures = alternate(entrants, arguments.rounds, arguments.seconds)
    if failures:
        raise RuntimeFailure("; ".join(f"{name}: {reason}" for name, reason in failures.items()))
    return Row(
        model.name,
        medians,
        {name: worst_sqnr(entrants[name].outputs, expected) for name in (OURS, PEER)},
    )


def as_json(row: Row) -> dict[str, object]:
    return {**dataclasses.asdict(row), "milliseconds": {name: row.milliseconds(name) for name in row.rounds}}


def as_markdown(rows: list[Row]) -> str:
    head = ["model", f"{OURS}, ms", "SQNR, dB", f"{PEER}, ms", "SQNR, dB", f"{FLOAT}, ms", "over theirs", "over float"]
    lines = [head, ["---"] + ["---:"] * (len(head) - 1)]
    for row in rows:
        cells = [row.model]
        for name in (OURS, PEER):
            cells += [f"{row.milliseconds(name):.2f}", f"{row.sqnr_db[name]:.1f}"]
        lines.append([*cells, f"{row.milliseconds(FLOAT):.2f}", *(f"{row.speed_up(x):.2f}x" for x in (PEER, FLOAT))])
    if rows:
        means = [f"{statistics.geometric_mean(row.speed_up(over) for row in rows):.2f}x" for over in (PEER, FLOAT)]
        lines.append(["geometric mean", *[""] * 5, *means])
    return "## int8, one thread\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_selection_flags(parser, default_groups=["zoo"])
    catalog.add_program_flag(parser)
    add = parser.add_argument
    add("--samples", type=int, default=20, help="calibration samples (default: %(default)s)")
    add("--rounds", type=int, default=11, help="turns of each runtime (default: %(default)s)")
    add("--seconds", type=float, default=0.15, help="length of a turn (default: %(default)s)")
    add("--out", type=Path, default=catalog.REPOSITORY / "build" / "bench", metavar="DIR", help="folder for results")
    return parser


def main() -> int:
    parser = make_parser()
    # `make bench` gives run.py and this script the same flags.
    arguments, _ = parser.parse_known_args()
    if min(arguments.samples, arguments.rounds, arguments.seconds) <= 0:
        parser.error("--samples, --rounds and --seconds must be positive")
    exported = {name for names in catalog.EXPORTED_GROUPS.values() for name in names} - NOT_CONVOLUTIONAL
    models = [model for model in catalog.selected_models(parser, arguments) if model.name in exported]
    if missing := [model.name for model in models if not model.source.exists()]:
        parser.error(f"{arguments.zoo} lacks {', '.join(missing)}; run bench/export_zoo.py")
    rows = []
    for model in models:
        print(f"{model.name}, int8", file=sys.stderr, flush=True)
        try:
            rows.append(measure(model, arguments))
        except RuntimeFailure as failure:
            print(f"{model.name} failed: {failure}", file=sys.stderr)
    print(as_markdown(rows))
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "int8.md").write_text(as_markdown(rows))
    (arguments.out / "int8.json").write_text(json.dumps(list(map(as_json, rows)), indent=1))
    return int(len(rows) < len(models))


if __name__ == "__main__":
    sys.exit(main())
