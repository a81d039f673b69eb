"""Quantises a model with Plumb and with its peers, on the same samples."""

import contextlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import telemetry
from outputs import Tensors
from processes import RuntimeFailure, last_line, run_command

# MNN's own `mnnquant` command wraps this call in usage reporting.
MNN_QUANTISER = "import sys, _tools; _tools.mnnquant(sys.argv)"
PER_CHANNEL_OPSET = 13
WITHOUT_A_FLOOR = ("--min-sqnr", "0")


def calibration_samples(name: str, count: int) -> list[Tensors]:
    """Drawn as the benchmark's own input is, from another seed, so that input stays unseen."""
    import torch
    from zoo.recipes import RECIPES

    torch.manual_seed(0)
    return [{key: x.numpy() for key, x in RECIPES[name].draw_inputs(1).items()} for _ in range(count)]


def quantise_with_plumb(
    program: Path, source: Path, samples: list[Tensors], folder: Path, flags: Sequence[str] = WITHOUT_A_FLOOR
) -> Path:
    data, artifact = folder / "calibration.npz", folder / "int8.plumb"
    np.savez(data, allow_pickle=False, **{name: np.stack([sample[name] for sample in samples]) for name in samples[0]})
    flags = ["--int8", "--calibration", str(data), *flags]
    run_command([str(program.resolve()), "compile", str(source), "-o", str(artifact), *flags])
    return artifact


def quantise_with_onnxruntime(source: Path, samples: list[Tensors], folder: Path, signed: bool = False) -> Path:
    """BatchNorm folded first, QDQ and per-channel int8 weights. x86 is fastest on uint8 activations, Arm on int8."""
    telemetry.switch_off()
    import onnx
    import onnxruntime
    from onnxruntime import quantization

    class Reader:
        def __init__(self) -> None:
            self._left = iter(samples)

        def get_next(self) -> Tensors | None:
            return next(self._left, None)

    folded, quantised = folder / "folded.onnx", folder / "int8.onnx"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folded)
    model = onnx.load(source)
    if max(entry.version for entry in model.opset_import) < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    quantization.quantize_static(
        folded,
        quantised,
        Reader(),
        per_channel=True,
        activation_type=quantization.QuantType.QInt8 if signed else quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
    return quantised


def quantise_with_nncf(source: Path, samples: list[Tensors], folder: Path) -> Path:
    """With its defaults, as a model for OpenVINO."""
    telemetry.switch_off()
    import nncf
    import openvino

    quantised = folder / "int8.xml"
    with contextlib.redirect_stdout(sys.stderr):
        model = nncf.quantize(openvino.Core().read_model(source), nncf.Dataset(samples), subset_size=len(samples))
    openvino.save_model(model, quantised, compress_to_fp16=False)
    return quantised


def quantise_with_mnn(source: Path, samples: list[Tensors], folder: Path) -> Path:
    """From MNN's float file, with its default methods. It reads each sample from a folder of text files."""
    for index, sample in enumerate(samples):
        place = folder / "samples" / f"input_{index}"
        place.mkdir(parents=True)
        inputs = [{"name": name, "shape": tensor.shape} for name, tensor in sample.items()]
        (place / "input.json").write_text(json.dumps({"inputs": inputs, "outputs": []}))
        for name, tensor in sample.items():
            tensor.tofile(place / f"{name}.txt", sep="\n", format="%.6g")
    settings, quantised = folder / "settings.json", folder / "int8.mnn"
    settings.write_text(json.dumps({"input_type": "sequence", "path": f"{folder}/samples/"}))
    finished = run_command(
        [sys.executable, "-c", MNN_QUANTISER, *map(str, (source.resolve(), quantised, settings))], folder
    )
    if not quantised.exists():
        raise RuntimeFailure(last_line(finished.stdout + finished.stderr))
    return quantised
