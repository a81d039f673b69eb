"""Quantises a model with Plumb and with ONNX Runtime, on the same samples."""

from pathlib import Path

import numpy as np
import telemetry
from outputs import Tensors
from processes import run_command


def calibration_samples(name: str, count: int) -> list[Tensors]:
    """Drawn as the benchmark's own input is, from another seed, so that input stays unseen."""
    import torch
    from zoo.recipes import RECIPES

    torch.manual_seed(0)
    return [{key: x.numpy() for key, x in RECIPES[name].draw_inputs(1).items()} for _ in range(count)]


def quantise_with_plumb(program: Path, source: Path, samples: list[Tensors], folder: Path) -> Path:
    data, artifact = folder / "calibration.npz", folder / "int8.plumb"
    np.savez(data, allow_pickle=False, **{name: np.stack([sample[name] for sample in samples]) for name in samples[0]})
    flags = ["--int8", "--calibration", str(data), "--min-sqnr", "0"]
    run_command([str(program.resolve()), "compile", str(source), "-o", str(artifact), *flags])
    return artifact


def quantise_with_onnxruntime(source: Path, samples: list[Tensors], folder: Path) -> Path:
    """Its fastest form on x86: BatchNorm folded first, QDQ, uint8 activations and per-channel int8 weights."""
    telemetry.switch_off()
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
    onnxruntime.InferenceSession(str(source), options, providers=["CPUExecutionProvider"])
    quantization.quantize_static(
        folded,
        quantised,
        Reader(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
    return quantised
