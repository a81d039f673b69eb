"""The WebAssembly module in node, beside the native AVX2 kernels, on the zoo's CNNs and one thread."""

import argparse
import contextlib
import statistics
import tempfile
from pathlib import Path

import catalog
from int8 import NOT_CONVOLUTIONAL
from plumb_cli import PlumbArtifact
from processes import run_command

MODULE = catalog.REPOSITORY / "build-wasm" / "web" / "plumb.js"
# Debian's is too old for relaxed SIMD.
NODE = catalog.REPOSITORY / ".cache" / "toolchains" / "emscripten" / "bin" / "node"


def measure(model: catalog.Model, arguments: argparse.Namespace, timer: Path) -> tuple[float, float, float]:
    """The two times, and the median of the rounds' ratios."""
    artifact = timer.with_name("model.plumb")
    run_command([str(arguments.plumb), "compile", str(model.source), "-o", str(artifact)])
    in_node = [str(arguments.node), str(timer), str(MODULE), str(artifact), "1", str(arguments.seconds)]
    with contextlib.closing(PlumbArtifact(arguments.plumb, model, 1, ["--isa", "avx2"])) as native:
        rounds = [
            (native.median_ms(arguments.seconds), float(run_command(in_node).stdout)) for _ in range(arguments.rounds)
        ]
    native_ms, node_ms = map(statistics.median, zip(*rounds, strict=True))
    return native_ms, node_ms, statistics.median(first / second for first, second in rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_selection_flags(parser, default_groups=["zoo"])
    catalog.add_program_flag(parser)
    parser.add_argument("--node", type=Path, default=NODE, help="the node to time (default: Emscripten's)")
    parser.add_argument("--rounds", type=int, default=3, help="turns of each (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=0.3, help="length of a turn (default: %(default)s)")
    arguments = parser.parse_args()
    print("| model | AVX2, ms | node, ms | share |\n| --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(__file__).with_name("time_in_node.ts")
        run_command(["tsc", "--target", "es2022", "--module", "es2022", "--outDir", scratch, str(source)])
        timer = Path(scratch, "time_in_node.js").rename(Path(scratch, "time_in_node.mjs"))
        for model in catalog.selected_models(parser, arguments):
            if model.name not in NOT_CONVOLUTIONAL:
                native_ms, node_ms, share = measure(model, arguments, timer)
                print(f"| `{model.name}` | {native_ms:.2f} | {node_ms:.1f} | {share:.2f} |", flush=True)


if __name__ == "__main__":
    main()
