"""Turns a recipe into NAME.onnx and NAME.inputs.npz."""

import warnings
import zlib
from pathlib import Path

import numpy as np
import torch
from catalog import KIT_GROUP, Model
from outputs import TOLERANCE, relative_error
from reference import reference_outputs
from torch import nn

from zoo import weights
from zoo.recipes import RECIPES, Inputs

OPSET = 17
# A runtime that ignored its input must miss the check's tolerance by a wide margin.
MIN_INPUT_DEPENDENCE = 20 * TOLERANCE


def build(name: str, compressible: bool = False) -> tuple[nn.Module, Inputs]:
    """The network and its batch-1 inputs, seeded by the name alone so that export order does not matter."""
    recipe = RECIPES[name]
    torch.set_num_threads(1)  # the thread count changes rounding, and so the files
    torch.manual_seed(zlib.crc32(name.encode()))
    network = recipe.build()
    weights.randomise(network)
    if compressible:
        weights.repeat_along_rows(network)
    weights.calibrate_batch_norm(network, recipe.draw_inputs(weights.CALIBRATION_BATCH))
    inputs = recipe.draw_inputs(1)
    dependence = weights.input_dependence(network, inputs, recipe.draw_inputs(1))
    if not dependence >= MIN_INPUT_DEPENDENCE:
        raise RuntimeError(f"{name}: another input moves the output by only {dependence:.1e} of its largest value")
    return network, inputs


def export_onnx(model: Model) -> None:
    network, inputs = build(model.name, model.group == KIT_GROUP)
    np.savez(model.inputs, **{name: tensor.numpy() for name, tensor in inputs.items()})
    # The final name appears only once the file is whole and checked, because an existing file is skipped.
    unchecked = model.source.with_suffix(".partial")
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            str(unchecked),
            input_names=list(inputs),
            output_names=["output"],
            opset_version=OPSET,
            dynamo=False,
        )
        expected = {"output": network(*inputs.values()).numpy()}
    error = relative_error(reference_outputs(unchecked, model.inputs), expected)
    if not error <= TOLERANCE / 5:
        raise RuntimeError(f"{model.name}: ONNX Runtime and PyTorch differ by {error:.1e}, too near the tolerance")
    unchecked.replace(model.source)


def export_torchscript(model: Model, path: Path) -> None:
    network, inputs = build(model.name, model.group == KIT_GROUP)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.jit.trace(network, tuple(inputs.values()), check_trace=False).save(str(path))
