"""Puts Plumb's shaders and ncnn's through Mesa's compilers for real GPUs. See docs/internals/gpu.md."""

import argparse

import catalog
from shaders import gpus
from shaders.layers import LAYERS, PRECISIONS
from shaders.recording import Bench, fewest_slots
from shaders.reports import Report


def cell(gpu: gpus.Gpu, reports: list[Report]) -> str:
    spills = max(report.spills() for report in reports)
    if gpu.driver != "freedreno":
        return str(spills)
    slots = fewest_slots(reports)
    return ("no loop" if slots is None else f"{slots:.0f}") + (f" ({spills} spills)" if spills else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_program_flag(parser)
    names = [gpu.name for gpu in gpus.GPUS]
    parser.add_argument("--gpus", type=catalog.comma_list, default=names, metavar="LIST", help=",".join(names))
    arguments = parser.parse_args()
    catalog.require_known(parser, "GPU", arguments.gpus, names)
    gpus.install()
    columns = [(layer, precision) for layer in LAYERS for precision in PRECISIONS]
    print("Plumb / ncnn. On Adreno, slots for 128 multiply-adds; elsewhere, spills.\n")
    print("| GPU |", " | ".join(map(" ".join, columns)), "|\n| --- |" + " --: |" * len(columns))
    for gpu in (gpu for gpu in gpus.GPUS if gpu.name in arguments.gpus):
        bench = Bench(gpu, arguments.plumb)
        cells = [f"{cell(gpu, bench.plumb_layer(*each))} / {cell(gpu, bench.ncnn_layer(*each))}" for each in columns]
        print("|", " | ".join([gpu.name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
