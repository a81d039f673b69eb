"""Models the cycles that Plumb and its peers take on Arm cores. docs/internals/arm-model.md gives the method.

Exit status: 0 success; 1 Plumb failed on a model or gave wrong outputs; 2 bad usage.
"""

import argparse
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import catalog
from arm import emulator, llvm, peer_engine, plumb_engine, tables
from arm.cases import FP16, PRECISIONS, Case, fault_in, precisions_of, sqnr_db
from arm.cores import CORES, DEFAULT_CORES, Core
from arm.cycles import Costs
from arm.figures import Figure, Row
from arm.loops import Region, instructions_in
from arm.profiles import VIEWS, Profile
from outputs import TOLERANCE, Tensors, relative_error
from processes import RuntimeFailure
from reference import reference_outputs
from results import PLUMB, TITLES

ENGINES = [PLUMB, *peer_engine.PEERS]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_selection_flags(parser, default_groups=[*catalog.EXPORTED_GROUPS, *catalog.TFLITE_GROUPS])
    add, root = parser.add_argument, catalog.REPOSITORY
    for flag, known, default in (
        ("--engines", ENGINES, ENGINES),
        ("--cores", CORES, DEFAULT_CORES),
        ("--precisions", PRECISIONS, PRECISIONS),
        ("--profile", VIEWS, []),
    ):
        text = f"any of {','.join(known)} (default: {','.join(default) or 'none'})"
        add(flag, type=catalog.comma_list, default=list(default), metavar="LIST", help=text)
    add("--top", type=int, default=15, metavar="N", help="functions and loops in a profile (default: %(default)s)")
    add("--disassemble", type=int, default=0, metavar="N", help="list the N hottest loops")
    add("--quick", action="store_true", help="run Plumb once, not twice, and add up its steps")
    add("--cached-peers", action="store_true", help="run no peer, and report the figures that are already known")
    add("--isa", default="", metavar="NAME", help="cap Plumb's instruction set")
    add("--plumb", type=Path, default=root / "build" / "plumb", metavar="PATH", help="compiles the models")
    add("--compile-flags", type=shlex.split, default=[], metavar="TEXT", help="more flags for it, except in int8")
    add(
        "--runner",
        type=Path,
        default=root / "build-aarch64" / "bench_arm",
        metavar="PATH",
        help="the cross-built runner",
    )
    add("--out", type=Path, default=root / "build" / "bench", metavar="DIR", help="folder for the results")
    return parser


def check_usage(parser: argparse.ArgumentParser, arguments: argparse.Namespace, models: list[catalog.Model]) -> None:
    catalog.require_known(parser, "engine", arguments.engines, ENGINES)
    catalog.require_known(parser, "core", arguments.cores, list(CORES))
    catalog.require_known(parser, "precision", arguments.precisions, list(PRECISIONS))
    catalog.require_known(parser, "profile", arguments.profile, list(VIEWS))
    if missing := [model.name for model in models if not model.source.exists()]:
        parser.error(f"{arguments.zoo} lacks {', '.join(missing)}; run bench/export_zoo.py")
    programs: list[Path | str] = [emulator.QEMU, llvm.MC, llvm.MCA]
    if PLUMB in arguments.engines:
        programs += [arguments.plumb.absolute(), arguments.runner.absolute()]
    if set(arguments.engines) - {PLUMB}:
        programs.append(peer_engine.PYTHON)
    if absent := [str(program) for program in programs if not shutil.which(program)]:
        parser.error(f"cannot find {', '.join(absent)}; run make bench-arm")


class Bench:
    """Fills the rows of one case for the cores that share an emulated processor, and so a run."""

    def __init__(self, case: Case, cores: list[Core], arguments: argparse.Namespace) -> None:
        self._case, self._cores, self._arguments = case, cores, arguments
        self._cpu = cores[0].emulated
        self.rows = [Row(case.model.name, case.model.group, case.precision, core.name) for core in cores]

    def enter(self, engine: str) -> None:
        try:
            if engine == PLUMB:
                self._enter_plumb()
            elif peer_engine.takes(engine, self._case):
                self._enter_peer(engine)
        except RuntimeFailure as failure:
            for row in self.rows:
                row.failures[engine] = str(failure)

    def _enter_plumb(self) -> None:
        case, flags = self._case, self._arguments
        options = plumb_engine.Options(
            flags.plumb.absolute(), flags.compile_flags, flags.runner.absolute(), flags.isa, flags.quick
        )
        with tempfile.TemporaryDirectory() as scratch:
            artifact = plumb_engine.compile_artifact(case, options, Path(scratch))
            run = plumb_engine.run(case, options, artifact, self._cpu)
            fault = fault_in(run.outputs, case, PLUMB)
            if case.needs_quantising and not fault and plumb_engine.stays_in_integers(options, artifact):
                error = relative_error(run.outputs, plumb_engine.outputs_on_host(case, options, artifact))
                fault = f"its outputs differ from this machine's by {error:.2g}" if error > TOLERANCE else None
        self._record(PLUMB, run.isa, run.region, run.steps, run.outputs, fault)

    def _enter_peer(self, peer: str) -> None:
        if run := peer_engine.best_run(peer, self._case, self._cpu, self._arguments.cached_peers):
            self._record(peer, run.setting, run.region, [], run.outputs, fault_in(run.outputs, self._case, peer))
        else:
            raise RuntimeFailure("no result in the cache")

    def _record(
        self, engine: str, setting: str, run: Region, steps: list[plumb_engine.Step], got: Tensors, fault: str | None
    ) -> None:
        costs = {core.name: Costs(run, core.scheduled) for core in self._cores}
        decibels = sqnr_db(got, self._case.expected)
        for row in self.rows:
            cycles = round(costs[row.core].of_region(run))
            row.record(engine, Figure(cycles, instructions_in(run), setting, decibels), fault)
        flags = self._arguments
        profile = Profile(run, steps, costs, flags.top)
        if flags.profile or flags.disassemble:
            print(f"## {TITLES[engine]} ({setting}) on {self._case.model.name}, {self._case.precision}, modelled\n")
            listings = profile.disassembly(flags.disassemble, self._cores[0].scheduled)
            print(*filter(None, [profile.as_markdown(flags.profile), listings]), sep="\n\n", end="\n\n", flush=True)


def sharing_a_run(cores: list[Core], precision: str) -> list[list[Core]]:
    groups: dict[str, list[Core]] = {}
    for core in cores:
        if core.has_fp16 or precision != FP16:
            groups.setdefault(core.emulated, []).append(core)
    return list(groups.values())


def progress_line(row: Row) -> str:
    parts = [f"{engine} {figure.cycles / 1e6:.3f}" for engine, figure in row.figures.items()]
    parts += [f"{engine} failed" for engine in row.failures]
    return f"{row.model}, {row.precision}, {row.core}: {', '.join(parts)}"


def model_rows(model: catalog.Model, arguments: argparse.Namespace) -> list[Row]:
    precisions = [precision for precision in precisions_of(model) if precision in arguments.precisions]
    expected = reference_outputs(model.source, model.inputs) if precisions else {}
    rows = []
    for precision in precisions:
        for cores in sharing_a_run([CORES[name] for name in arguments.cores], precision):
            bench = Bench(Case(model, precision, expected), cores, arguments)
            for engine in arguments.engines:
                bench.enter(engine)
            print(*map(progress_line, bench.rows), sep="\n", file=sys.stderr, flush=True)
            rows += bench.rows
    return rows


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    if not arguments.shared.is_dir():
        print(f"{arguments.shared} is absent, so the trained models are skipped", file=sys.stderr)
    models = catalog.selected_models(parser, arguments)
    check_usage(parser, arguments, models)
    rows = [row for model in models for row in model_rows(model, arguments)]
    if not rows:
        parser.error("no model that was chosen has one of these precisions on one of these cores")

    versions = {TITLES[engine]: peer_engine.version(engine) for engine in arguments.engines if engine != PLUMB}
    versions["LLVM"] = llvm.version()
    markdown = tables.as_markdown(rows, versions)
    print(markdown)
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "arm.md").write_text(markdown)
    (arguments.out / "arm.json").write_text(tables.as_json(rows, versions))
    print(f"results are in {arguments.out}", file=sys.stderr)
    return int(any(PLUMB in row.failures for row in rows))


if __name__ == "__main__":
    sys.exit(main())
