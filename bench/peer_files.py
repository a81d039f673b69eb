"""Converts a model for MNN and ncnn. A converter that fails leaves its reason in a file beside the missing result."""

import contextlib
import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from catalog import Model
from outputs import load_tensors
from processes import RuntimeFailure, last_line, run_command

# MNN's own `mnnconvert` command wraps this call in usage reporting.
MNN_CONVERTER = "import sys, _tools; _tools.mnnconvert(sys.argv)"
# By default LSTM and GRU become loops, which fail the output check.
MNN_FLAGS = ("--optimizePrefer", "2", "--useOriginRNNImpl")
PNNX_TYPES = {"float32": "f32", "int64": "i64", "int32": "i32"}

# The model comes last, so that it appears only after what it needs. pnnx's script says where the batch axes are.
FILES = {"mnn": ("model.mnn",), "ncnn": ("model.ncnn.bin", "model_ncnn.py", "model.ncnn.param")}


def converted_file(model: Model, peer: str) -> Path:
    return model.peer_folder / FILES[peer][-1]


def failure_record(model: Model, peer: str) -> Path:
    return model.peer_folder / f"{peer}.failed"


def require_converted(model: Model, peer: str) -> Path:
    if converted_file(model, peer).exists():
        return converted_file(model, peer)
    record = failure_record(model, peer)
    raise RuntimeFailure(f"not converted: {record.read_text() if record.exists() else 'run bench/export_zoo.py'}")


def run_converter(command: list[str], peer: str, scratch: Path) -> None:
    finished = run_command(command, folder=scratch)
    if not all((scratch / name).exists() for name in FILES[peer]):  # both converters can fail with status 0
        raise RuntimeFailure(last_line(finished.stdout + finished.stderr))


def convert_for_mnn(model: Model, scratch: Path) -> None:
    files = ["--modelFile", str(model.source.resolve()), "--MNNModel", *FILES["mnn"]]
    run_converter([sys.executable, "-c", MNN_CONVERTER, "-f", "ONNX", *files, *MNN_FLAGS], "mnn", scratch)


def pnnx_program() -> Path:
    """Found without importing the package, which would load PyTorch."""
    package = importlib.util.find_spec("pnnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("pnnx is not installed; run bench/setup.sh")
    return Path(package.origin).with_name("pnnx")


def run_pnnx(model: Model, source: Path) -> None:
    shapes = ",".join(
        f"[{','.join(map(str, tensor.shape))}]{PNNX_TYPES[tensor.dtype.name]}"
        for tensor in load_tensors(model.inputs).values()
    )
    run_converter([str(pnnx_program()), source.name, f"inputshape={shapes}", "fp16=0"], "ncnn", source.parent)
    # An operator that pnnx cannot translate stays in the file under its dotted PyTorch name.
    layers = (source.parent / FILES["ncnn"][-1]).read_text().splitlines()[2:]
    if untranslated := {kind for kind, *_ in map(str.split, layers) if "." in kind or ":" in kind}:
        raise RuntimeFailure(f"ncnn has no layer for {', '.join(sorted(untranslated))}")


def convert_for_ncnn(model: Model, scratch: Path) -> None:
    """From TorchScript, pnnx's main route, where there is a PyTorch model and that works; otherwise from ONNX."""
    if model.group != "shared":
        from zoo.export import export_torchscript

        export_torchscript(model, scratch / "model.pt")
        with contextlib.suppress(RuntimeFailure):
            run_pnnx(model, scratch / "model.pt")
            return
    run_pnnx(model, shutil.copyfile(model.source, scratch / "model.onnx"))


CONVERTERS: dict[str, Callable[[Model, Path], None]] = {"mnn": convert_for_mnn, "ncnn": convert_for_ncnn}


def convert_once(model: Model, peer: str) -> str | None:
    """Converts `model` unless that was tried before. Returns the reason if the peer cannot have it."""
    record = failure_record(model, peer)
    if not converted_file(model, peer).exists() and not record.exists():
        model.peer_folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=model.peer_folder) as scratch:
            try:
                CONVERTERS[peer](model, Path(scratch))
                for name in FILES[peer]:
                    Path(scratch, name).replace(model.peer_folder / name)
            except RuntimeFailure as failure:
                record.write_text(str(failure))
    return record.read_text() if record.exists() else None
