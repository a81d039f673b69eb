"""int8 on trained weights, each tool with its defaults: the answers that survive, and the speed.

Exit status: 0 success; 1 a runtime failed on a model; 2 bad usage.
"""

import argparse
import contextlib
import dataclasses
import json
import statistics
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import catalog
import numpy as np
import telemetry
from catalog import Model
from int8_models import quantise_with_nncf, quantise_with_onnxruntime, quantise_with_plumb
from peer_process import PeerProcess
from plumb_cli import PlumbArtifact
from processes import RuntimeFailure, run_command
from reference import reference_outputs
from rounds import alternate, paired_speedup
from zoo.trained import TRAINED, Array, Trained

CALIBRATION_CROPS, JUDGED_CROPS = 64, 120
OURS, ONNX_RUNTIME, NNCF, FLOAT = "Plumb", "ONNX Runtime", "NNCF", "Plumb float"
QUANTISERS = (OURS, ONNX_RUNTIME, NNCF)


@dataclasses.dataclass(frozen=True)
class Row:
    model: str
    agreement: dict[str, int]
    rounds: dict[str, list[float]]


def results_of_plumb(program: Path, artifact: Path, crops: Array, scratch: Path) -> Array:
    folder, joined = scratch / "crops", scratch / "results.npy"
    folder.mkdir()
    for index, crop in enumerate(crops):
        np.save(folder / f"{index:04}.npy", crop[None])
    run_command([str(program.resolve()), "run", str(artifact), "-i", str(folder), "-o", str(joined)])
    return np.asarray(np.load(joined)[:, None])


def results_of_onnxruntime(file: Path, trained: Trained, crops: Array) -> list[Array]:
    import onnxruntime

    session = onnxruntime.InferenceSession(str(file), providers=["CPUExecutionProvider"])
    return [session.run(None, {trained.input: crop[None]})[0] for crop in crops]


def results_of_openvino(file: Path, crops: Array) -> list[Array]:
    import openvino

    compiled = openvino.Core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return [compiled(crop[None])[0] for crop in crops]


def measure(trained: Trained, source: Path, arguments: argparse.Namespace, scratch: Path) -> Row:
    samples = [{trained.input: crop[None]} for crop in trained.crops(CALIBRATION_CROPS, seed=0)]
    crops = trained.crops(JUDGED_CROPS, seed=1)
    files = {
        OURS: quantise_with_plumb(arguments.plumb, source, samples, scratch, flags=()),
        ONNX_RUNTIME: quantise_with_onnxruntime(source, samples, scratch),
        NNCF: quantise_with_nncf(source, samples, scratch),
    }
    answers = list(map(trained.answer, results_of_onnxruntime(source, trained, crops)))

    def agreeing(results: Iterable[Array]) -> int:
        return sum(trained.answer(result) == answer for result, answer in zip(results, answers, strict=True))

    agreement = {
        OURS: agreeing(results_of_plumb(arguments.plumb, files[OURS], crops, scratch)),
        ONNX_RUNTIME: agreeing(results_of_onnxruntime(files[ONNX_RUNTIME], trained, crops)),
        NNCF: agreeing(results_of_openvino(files[NNCF], crops)),
    }

    inputs = scratch / "inputs.npz"
    np.savez(inputs, allow_pickle=False, **{trained.input: crops[:1]})
    expected = reference_outputs(source, inputs)
    models = {name: Model(trained.name, "trained", file, inputs, scratch) for name, file in files.items()}
    with contextlib.ExitStack() as stack:
        entrants: dict[str, PlumbArtifact | PeerProcess] = {}
        for name, model in {OURS: models[OURS], FLOAT: dataclasses.replace(models[OURS], source=source)}.items():
            entrants[name] = stack.enter_context(contextlib.closing(PlumbArtifact(arguments.plumb, model, 1)))
        for name, runtime in {ONNX_RUNTIME: "onnxruntime", NNCF: "openvino"}.items():
            peer = PeerProcess(runtime, "default", models[name], 1, expected)
            entrants[name] = stack.enter_context(contextlib.closing(peer))
        rounds, failures = alternate(entrants, arguments.rounds, arguments.seconds)
    if failures:
        raise RuntimeFailure("; ".join(f"{name}: {reason}" for name, reason in failures.items()))
    return Row(trained.name, agreement, rounds)


def as_markdown(rows: list[Row]) -> str:
    head = ["model", f"{FLOAT}, ms"]
    for name in QUANTISERS:
        head += [f"{name}: agrees", "speed"]
    lines = [head, ["---"] + ["---:"] * (len(head) - 1)]
    for row in rows:
        cells = [row.model, f"{statistics.median(row.rounds[FLOAT]):.2f}"]
        for name in QUANTISERS:
            cells += [str(row.agreement[name]), f"{paired_speedup(row.rounds[name], row.rounds[FLOAT]):.2f}x"]
        lines.append(cells)
    title = f"## int8 on trained weights: answers of {JUDGED_CROPS}, and speed over Plumb's float on one thread\n\n"
    return title + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_program_flag(parser)
    add = parser.add_argument
    add("--zoo", type=Path, default=catalog.DEFAULT_ZOO, metavar="DIR", help="folder of the exported models")
    add("--shared", type=Path, default=catalog.DEFAULT_SHARED, metavar="DIR", help="folder of trained models")
    add("--models", type=catalog.comma_list, metavar="LIST", help="these models only")
    add("--rounds", type=int, default=11, help="turns of each runtime (default: %(default)s)")
    add("--seconds", type=float, default=0.15, help="length of a turn (default: %(default)s)")
    add("--out", type=Path, default=catalog.REPOSITORY / "build" / "bench", metavar="DIR", help="folder for results")
    return parser


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.seconds) <= 0:
        parser.error("--rounds and --seconds must be positive")
    catalog.require_known(parser, "model", arguments.models or [], [each.name for each in TRAINED])
    telemetry.switch_off(but_download_models=True)
    sources = {
        each: each.file(arguments.zoo, arguments.shared)
        for each in TRAINED
        if not arguments.models or each.name in arguments.models
    }
    for trained, source in sources.items():
        if trained.is_downloaded and not source.exists():
            trained.export(source)
    rows, failed = [], False
    for trained, source in sources.items():
        print(f"{trained.name}, int8" if source.exists() else f"{source} is absent: skipped", file=sys.stderr)
        if not source.exists():
            continue
        try:
            with tempfile.TemporaryDirectory() as scratch:
                rows.append(measure(trained, source, arguments, Path(scratch)))
        except RuntimeFailure as failure:
            print(f"{trained.name} failed: {failure}", file=sys.stderr)
            failed = True
    print(as_markdown(rows))
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "int8_trained.md").write_text(as_markdown(rows))
    (arguments.out / "int8_trained.json").write_text(json.dumps(list(map(dataclasses.asdict, rows)), indent=1))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
