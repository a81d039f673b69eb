"""Checks and times Plumb beside ONNX Runtime, MNN, ncnn, OpenVINO and LiteRT, by docs/internals/benchmarks.md.

Exit status: 0 success; 1 Plumb failed on a model or gave wrong outputs; 2 bad usage.
"""

import argparse
import importlib.metadata
import sys
from pathlib import Path

import catalog
import report
from compare import Options, compare
from conditions import Conditions, current_conditions
from reference import reference_outputs
from results import PLUMB, TITLES, Comparison, split_into_sections


def thread_counts(text: str) -> list[int]:
    return sorted({int(count) for count in catalog.comma_list(text)})


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_selection_flags(parser, default_groups=list(catalog.GROUPS))
    catalog.add_program_flag(parser)
    add = parser.add_argument
    add("--runtimes", type=catalog.comma_list, default=list(TITLES), metavar="LIST", help=f"any of {','.join(TITLES)}")
    add("--threads", type=thread_counts, default=[1, 2], metavar="LIST", help="thread counts (default: 1,2)")
    add("--rounds", type=int, default=11, help="turns of each runtime (default: %(default)s)")
    add("--seconds", type=float, default=0.15, help="length of a turn (default: %(default)s)")
    add(
        "--out", type=Path, default=catalog.REPOSITORY / "build" / "bench", metavar="DIR", help="folder for the results"
    )
    return parser


def check_usage(parser: argparse.ArgumentParser, arguments: argparse.Namespace, models: list[catalog.Model]) -> None:
    catalog.require_known(parser, "runtime", arguments.runtimes, list(TITLES))
    if min(*arguments.threads, arguments.rounds, arguments.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be positive")
    if not models:
        parser.error(f"no float ONNX model or TFLite model with an inputs.npz in the folders of {arguments.shared}")
    if missing := [model.name for model in models if not model.source.exists()]:
        parser.error(f"{arguments.zoo} lacks {', '.join(missing)}; run bench/export_zoo.py")
    if PLUMB in arguments.runtimes and not arguments.plumb.is_file():
        parser.error(f"{arguments.plumb} does not exist; run make, or leave plumb out of --runtimes")


def progress_line(comparison: Comparison) -> str:
    parts = [f"{runtime} {report.number(timing.median_ms)} ms" for runtime, timing in comparison.timings.items()]
    parts += [f"{runtime} failed" for runtime in comparison.failures]
    return f"{comparison.model}, threads {comparison.threads}: {', '.join(parts)}"


def write_results(conditions: Conditions, comparisons: list[Comparison], folder: Path) -> None:
    sections = split_into_sections(comparisons)
    markdown = report.as_markdown(conditions, sections)
    print(markdown)
    (folder / "results.md").write_text(markdown)
    (folder / "results.json").write_text(report.as_json(conditions, sections))
    chart = folder / "speed.svg"
    chart.unlink(missing_ok=True)
    if any(each.baseline in each.timings and len(each.timings) > 1 for each in comparisons):
        from chart import draw_chart

        draw_chart(sections, conditions.runtimes, chart)
    print(f"results are in {folder}", file=sys.stderr)


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    models = catalog.selected_models(parser, arguments)
    check_usage(parser, arguments, models)
    runtimes = [runtime for runtime in TITLES if runtime in arguments.runtimes]
    options = Options(arguments.plumb, runtimes, arguments.rounds, arguments.seconds)
    try:
        conditions = current_conditions(runtimes, options.rounds, options.seconds)
    except importlib.metadata.PackageNotFoundError as missing:
        parser.error(f"{missing.name} is not installed; run bench/setup.sh, or leave it out of --runtimes")
    arguments.out.mkdir(parents=True, exist_ok=True)

    comparisons = []
    for model in models:
        expected = reference_outputs(model.source, model.inputs)
        for threads in arguments.threads:
            comparisons.append(compare(model, threads, expected, options))
            print(progress_line(comparisons[-1]), file=sys.stderr, flush=True)
    write_results(conditions, comparisons, arguments.out)
    return int(any(PLUMB in comparison.failures for comparison in comparisons))


if __name__ == "__main__":
    sys.exit(main())
