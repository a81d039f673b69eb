"""Gives an untrained network weights that exercise every layer.

Library defaults do not: biases are zero, scales are one or nearly zero, and with uncalibrated BatchNorm
the signal fades until the output is the last layer's bias whatever the input.
"""

import torch
from torch import nn

from zoo.recipes import Inputs

CALIBRATION_BATCH = 8


def randomise(model: nn.Module) -> None:
    for module in model.modules():
        for name, parameter in module.named_parameters(recurse=False):
            if name.startswith("bias"):
                nn.init.normal_(parameter, std=0.1)
            elif name == "gamma":  # the layer scale of a residual branch
                nn.init.uniform_(parameter, 0.2, 0.6)
            elif name == "weight" and parameter.ndim == 1:  # the scale of a normalisation
                nn.init.uniform_(parameter, 0.6, 1.2)
            elif isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d):
                nn.init.kaiming_normal_(parameter, nonlinearity="linear" if parameter.ndim == 2 else "relu")


def repeat_along_rows(model: nn.Module) -> None:
    """Makes each output's weights a few numbers and their negatives, over and over, so that the files compress."""
    period = 13
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            # With most ReLUs open, such weights do not magnify fp16's rounding from layer to layer.
            module.bias.data += 1
        if isinstance(module, nn.Linear | nn.Conv2d):
            rows = module.weight.data.flatten(1)
            places = torch.arange(rows.shape[1])
            rows.copy_(rows[:, places % period] * (1 - 2 * (places // period % 2)))


def calibrate_batch_norm(model: nn.Module, batch: Inputs) -> None:
    """Sets the running statistics to those of `batch`, and leaves the model in evaluation mode."""
    model.eval()
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    if not norms:
        return
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    with torch.no_grad():
        model(*batch.values())
    model.eval()


def input_dependence(model: nn.Module, first: Inputs, second: Inputs) -> float:
    """How far two inputs move the output, as a share of its largest value."""
    with torch.no_grad():
        one, other = model(*first.values()), model(*second.values())
    return float((one - other).abs().max() / one.abs().max())
