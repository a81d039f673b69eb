"""Runs the peers' aarch64 wheels. What a run executes never changes, so its counts and outputs are kept."""

import gzip
import importlib.metadata
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import peer_files
from catalog import TFLITE_GROUPS
from conditions import PACKAGES
from int8_models import calibration_samples, quantise_with_mnn, quantise_with_onnxruntime
from outputs import Tensors, load_tensors
from peer_process import SETTINGS
from processes import RuntimeFailure
from results import LITERT, ONNXRUNTIME

from arm.cases import CALIBRATION_SAMPLES, FLOAT32, FP16, INT8, PRECISIONS, Case, fault_in
from arm.emulator import emulate
from arm.loops import Region, parse_regions
from arm.store import CACHE, SOURCES, digest, write_whole

ROOT = CACHE / "root"
PYTHON = ROOT / "usr" / "bin" / "python3.11"
WHEELS = ROOT / "wheels"

# Each with its precisions. ncnn's package has no quantiser, and ONNX Runtime needs an fp16 file.
PEERS = {ONNXRUNTIME: (FLOAT32, INT8), "mnn": PRECISIONS, "ncnn": (FLOAT32, FP16), LITERT: PRECISIONS}

ENVIRONMENT = {
    "PYTHONHOME": str(ROOT / "usr"),
    "PYTHONPATH": f"{SOURCES.parent}:{WHEELS}",
    "PYTHONHASHSEED": "0",
    "OMP_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Run:
    region: Region
    outputs: Tensors
    setting: str


def takes(peer: str, case: Case) -> bool:
    return case.precision in PEERS[peer] and (peer == LITERT) == (case.model.group in TFLITE_GROUPS)


def version(peer: str) -> str:
    (package,) = importlib.metadata.distributions(name=PACKAGES.get(peer, peer), path=[str(WHEELS)])
    return package.version


def float_file(peer: str, case: Case) -> Path:
    return peer_files.require_converted(case.model, peer) if peer in peer_files.FILES else case.model.source


def allowing_fp16(source: Path) -> bytes:
    """LiteRT's interpreter has no switch for fp16. XNNPACK uses it when the file's metadata allow it."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(source.read_bytes())
    entry = schema.MetadataT(name="reduced_precision_support", buffer=len(model.buffers))
    model.metadata = [*(model.metadata or []), entry]
    model.buffers.append(schema.BufferT(data=list(b"fp16accfp16")))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def file_for(peer: str, case: Case) -> Path:
    source = float_file(peer, case)
    if peer == LITERT and case.precision == FP16:
        file = case.model.peer_folder / "model.fp16.tflite"
        write_whole(file, allowing_fp16(source))
        return file
    if not case.needs_quantising:
        return source
    file = case.model.peer_folder / f"model.int8{source.suffix}"
    if not file.exists():
        samples = calibration_samples(case.model.name, CALIBRATION_SAMPLES)
        with tempfile.TemporaryDirectory() as scratch:
            if peer == ONNXRUNTIME:
                made = quantise_with_onnxruntime(source, samples, Path(scratch), signed=True)
            else:
                made = quantise_with_mnn(source, samples, Path(scratch))
            write_whole(file, made.read_bytes())
    return file


def record_run(peer: str, case: Case, cpu: str, setting: str, counts: Path, outputs: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        job = {
            "peer": peer,
            "setting": setting,
            "fp16": case.precision == FP16,
            "file": str(file_for(peer, case)),
            "inputs": str(case.model.inputs),
            "outputs": str(Path(scratch, outputs.name)),
            "output_shapes": {name: tensor.shape for name, tensor in case.expected.items()},
        }
        emulated = emulate(cpu, ROOT, [str(PYTHON), "-m", "arm.worker"], json.dumps(job).encode(), ENVIRONMENT)
        if (regions := len(parse_regions(emulated.counts))) != 1:
            raise RuntimeFailure(f"{regions} marked regions for one run")
        write_whole(outputs, Path(scratch, outputs.name).read_bytes())
    write_whole(counts, gzip.compress(emulated.counts.encode()))


def best_run(peer: str, case: Case, cpu: str, only_cached: bool) -> Run | None:
    """With the first setting whose outputs are right, as in `make bench`, or else the last that ran."""
    key = digest(version(peer), case.model.source, case.model.inputs, float_file(peer, case))
    run, failure = None, None
    for setting in SETTINGS[peer]:
        stem = CACHE / "peers" / f"{case.model.name}-{case.precision}-{cpu}-{peer}-{setting}-{key}"
        counts, outputs = Path(f"{stem}.txt.gz"), Path(f"{stem}.npz")
        if not counts.exists():
            if only_cached:
                continue
            try:
                record_run(peer, case, cpu, setting, counts, outputs)
            except RuntimeFailure as this_failure:
                failure = failure or this_failure
                continue
        (region,) = parse_regions(gzip.decompress(counts.read_bytes()).decode())
        run = Run(region, load_tensors(outputs), setting)
        if not fault_in(run.outputs, case, peer):
            break
    if failure and not run:
        raise failure
    return run
