"""Models the cycles of one decoding step of GenAI's 4-bit file on Arm cores, in Plumb and in ONNX Runtime."""

import argparse
import tempfile
from pathlib import Path

import catalog
import numpy as np
import telemetry
from arm import decode_worker, peer_engine, plumb_engine
from arm.cases import sqnr_db
from arm.cores import CORES, DEFAULT_CORES
from arm.cycles import Costs
from arm.emulator import emulate
from arm.loops import Region, parse_regions
from arm.profiles import Profile
from language import DEFAULT_MODEL, texts
from language.exports import genai_folder
from outputs import Tensors
from processes import run_command
from report import number, table, times

TOKENS = 39
# Each runtime rounds the inputs of its products to 8 bits in its own way.
LEAST_DB = 15


def plumb_step(runner: Path, artifact: Path, tokens: list[int], cpu: str) -> tuple[str, Tensors]:
    inputs = plumb_engine.encode({"tokens": np.array(tokens)})
    run = emulate(cpu, plumb_engine.CROSS_LIBRARIES, [str(runner), str(artifact)], inputs, {})
    return run.counts, plumb_engine.decode(run.stdout)


def peer_step(model: Path, tokens: list[int], cpu: str, logits: Path) -> tuple[str, Tensors]:
    command = [peer_engine.PYTHON, "-m", decode_worker.__name__, model, logits, *tokens]
    run = emulate(cpu, peer_engine.ROOT, list(map(str, command)), b"", peer_engine.ENVIRONMENT)
    return run.counts, {"logits": np.load(logits)}


def checked(step: tuple[str, Tensors], expected: Tensors, engine: str) -> Region:
    counts, outputs = step
    if (sqnr_db(outputs, expected) or 0) < LEAST_DB:
        raise SystemExit(f"{engine}'s logits differ from those of ONNX Runtime on this machine")
    (region,) = parse_regions(counts)
    return region


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_program_flag(parser)
    add, root = parser.add_argument, catalog.REPOSITORY
    add("--model", default=DEFAULT_MODEL, help="(default: %(default)s)")
    add("--cores", type=catalog.comma_list, default=DEFAULT_CORES, metavar="LIST", help=f"any of {','.join(CORES)}")
    add("--profile", action="store_true", help="print Plumb's cycles by function")
    add("--runner", type=Path, default=root / "build-aarch64" / "bench_arm_decode", metavar="PATH")
    add("--zoo", type=Path, default=catalog.DEFAULT_ZOO, metavar="DIR", help="folder of the exported models")
    arguments = parser.parse_args()
    catalog.require_known(parser, "core", arguments.cores, list(CORES))
    telemetry.switch_off(but_download_models=True)
    import transformers

    model = genai_folder(arguments.model, "int4", arguments.zoo / "language") / "model.onnx"
    tokens = transformers.AutoTokenizer.from_pretrained(arguments.model).encode(texts.judged_text()[:1000])[:TOKENS]
    expected = {"logits": decode_worker.last_logits(model, tokens)}
    steps: dict[str, tuple[Region, Region]] = {}
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch, "model.plumb")
        run_command([str(arguments.plumb), "compile", str(model), "-o", str(artifact)])
        for core in (CORES[name] for name in arguments.cores):
            if (cpu := core.emulated) not in steps:
                steps[cpu] = (
                    checked(plumb_step(arguments.runner.absolute(), artifact, tokens, cpu), expected, "Plumb"),
                    checked(peer_step(model, tokens, cpu, Path(scratch, "logits.npy")), expected, "ONNX Runtime"),
                )
            ours, theirs = (Costs(step, core.scheduled).of_region(step) / 1e6 for step in steps[cpu])
            rows.append([core.name, number(ours), number(theirs), times(theirs / ours)])
            if arguments.profile:
                step = steps[cpu][0]
                print(Profile(step, [], {core.name: Costs(step, core.scheduled)}, 10).as_markdown(["functions"]))
    print(table(["millions of cycles, modelled", "Plumb", "ONNX Runtime", "ratio"], rows))


if __name__ == "__main__":
    main()
