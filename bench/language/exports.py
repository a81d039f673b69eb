"""The files that other tools make of a Hugging Face model, each with that tool's defaults. They are kept."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from processes import run_command

# bench/setup.sh installs it apart, with the transformers that it needs.
OPTIMUM = Path(sys.prefix) / "optimum"


def kept(path: Path, make: Callable[[Path], object]) -> Path:
    """A file or folder that `make` writes under another name first, so that a half-made one is never used."""
    if not path.exists():
        print(f"making {path.name}", file=sys.stderr)
        partial = path.with_name(f"partial-{path.name}")
        shutil.rmtree(partial, ignore_errors=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        make(partial)
        partial.rename(path)
    return path


def run_module(module: str, *arguments: str | Path, path: Path | None = None) -> None:
    # conda-forge's PyTorch must load its C++ library before a wheel loads the system's.
    program = f"import runpy, torch; runpy.run_module({module!r}, run_name='__main__')"
    environment = ["env", f"PYTHONPATH={path}"] if path else []
    run_command([*environment, sys.executable, "-c", program, *map(str, arguments)])


def genai_folder(name: str, precision: str, cache: Path) -> Path:
    from huggingface_hub import snapshot_download

    def build(folder: Path) -> None:
        source = snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        flags = ["-i", source, "-p", precision, "-e", "cpu", "-c", str(folder / "scratch")]
        run_module("onnxruntime_genai.models.builder", *flags, "-o", folder)

    return kept(cache / f"{Path(name).name}-genai-{precision}", build)


def optimum_folder(name: str, task: str, cache: Path) -> Path:
    def export(folder: Path) -> None:
        run_module("optimum.exporters.onnx", "--model", name, "--task", task, folder, path=OPTIMUM)

    return kept(cache / f"{Path(name).name}-optimum", export)


def dynamically_quantised(file: Path) -> Path:
    """Products only: ONNX Runtime's ConvInteger is slower than its float convolution."""
    from onnxruntime.quantization import quantize_dynamic

    def quantise(out: Path) -> None:
        quantize_dynamic(file, out, op_types_to_quantize=["MatMul"], extra_options={"EnableSubgraph": True})

    return kept(file.with_name(f"{file.stem}-int8.onnx"), quantise)
