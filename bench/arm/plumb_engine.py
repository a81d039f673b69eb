"""Compiles a model on this machine, and runs it with the cross-built runner."""

import io
import json
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from int8_models import calibration_samples, quantise_with_plumb
from outputs import Tensors, load_tensors
from processes import RuntimeFailure, last_line, run_command

from arm.cases import CALIBRATION_SAMPLES, Case
from arm.cycles import merged
from arm.emulator import emulate
from arm.loops import Region, parse_regions
from arm.store import CACHE, digest, write_whole

CROSS_LIBRARIES = Path("/usr/aarch64-linux-gnu")


@dataclass(frozen=True)
class Options:
    compiler: Path
    compile_flags: list[str]
    runner: Path
    isa: str
    quick: bool


@dataclass(frozen=True)
class Step:
    kernel: str
    flops: int
    shapes: str
    name: str
    region: Region


@dataclass(frozen=True)
class Run:
    region: Region
    steps: list[Step]
    outputs: Tensors
    isa: str


def encode(tensors: Tensors) -> bytes:
    """As tests/libraries/tensor_stream.h reads them."""
    stream = b""
    for name, tensor in tensors.items():
        line = " ".join(map(str, [len(name.encode()), tensor.dtype.name, tensor.ndim, *tensor.shape]))
        stream += f"{line}\n{name}".encode() + tensor.tobytes()
    return stream


def decode(data: bytes) -> Tensors:
    stream, tensors = io.BytesIO(data), {}
    while line := stream.readline():
        name_bytes, kind, _rank, *extents = line.decode().split()
        name, dtype, shape = stream.read(int(name_bytes)).decode(), np.dtype(kind), [int(each) for each in extents]
        tensors[name] = np.frombuffer(stream.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
    return tensors


def quantised(case: Case, compiler: Path) -> Path:
    """Kept until the compiler changes, because calibration is slow."""
    artifact = CACHE / "int8" / f"{case.model.name}-{digest(compiler, case.model.source)}.plumb"
    if not artifact.exists():
        samples = calibration_samples(case.model.name, CALIBRATION_SAMPLES)
        with tempfile.TemporaryDirectory() as scratch:
            write_whole(artifact, quantise_with_plumb(compiler, case.model.source, samples, Path(scratch)).read_bytes())
    return artifact


def compile_artifact(case: Case, options: Options, folder: Path) -> Path:
    if case.needs_quantising:
        return quantised(case, options.compiler)
    artifact = folder / "model.plumb"
    run_command([str(options.compiler), "compile", str(case.model.source), "-o", str(artifact), *options.compile_flags])
    return artifact


def stays_in_integers(options: Options, artifact: Path) -> bool:
    """Float layers round differently on each processor, and a Quantize behind one makes a whole step of that."""
    (model,) = json.loads(run_command([str(options.compiler), "info", str(artifact), "--json"]).stdout)["models"]
    return bool(model["operators"].get("Quantize", 0) <= len(model["inputs"]))


def outputs_on_host(case: Case, options: Options, artifact: Path) -> Tensors:
    with tempfile.TemporaryDirectory() as scratch:
        outputs = Path(scratch, "outputs.npz")
        run_command([str(options.compiler), "run", str(artifact), "-i", str(case.model.inputs), "-o", str(outputs)])
        return load_tensors(outputs)


def run(case: Case, options: Options, artifact: Path, cpu: str) -> Run:
    warm_runs = 0 if options.quick else 1
    with tempfile.TemporaryDirectory() as scratch:
        step_file = Path(scratch, "steps.txt")
        command = [options.runner, artifact, case.precision, options.isa, 1 + warm_runs, step_file]
        inputs = encode(load_tensors(case.model.inputs))
        # Otherwise a step would pay for finding each library function that it is the first to call.
        emulated = emulate(cpu, CROSS_LIBRARIES, list(map(str, command)), inputs, {"LD_BIND_NOW": "1"})
        lines = [line.split("\t", 3) for line in step_file.read_text().splitlines()]
    regions = parse_regions(emulated.counts)
    if len(regions) != len(lines) + warm_runs:
        raise RuntimeFailure(f"{len(regions)} marked regions for {len(lines)} steps")
    steps = [
        Step(kernel, int(flops), shapes, name, region)
        for (kernel, flops, shapes, name), region in zip(lines, regions, strict=False)
    ]
    whole = merged(regions) if options.quick else regions[-1]
    return Run(whole, steps, decode(emulated.stdout), last_line(emulated.stderr))
