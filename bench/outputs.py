"""How far an answer lies from the right one."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

TOLERANCE = 1e-3
# How far quantised outputs may be off. XNNPACK rounds otherwise than the reference kernels, and layers amplify that.
PLUMB_STEPS = 1
PEER_STEPS = 8


def load_tensors(path: Path) -> Tensors:
    with np.load(path) as archive:
        return dict(archive)


def allowed_error(expected: Tensors, steps: int) -> float:
    """The bound on `relative_error`, which is `steps` levels if every output is quantised."""
    if any(truth.dtype.itemsize > 1 for truth in expected.values()):
        return TOLERANCE
    return steps / max(largest_value(truth) for truth in expected.values())


def largest_value(truth: NDArray[Any]) -> float:
    return float(np.abs(truth.astype(np.float64)).max()) or 1.0


def relative_error(actual: Tensors, expected: Tensors) -> float:
    """The worst difference in any output as a share of that output's largest value.

    Axes of size 1 are ignored, since ncnn drops some. A missing, misshapen or NaN output is infinitely wrong.
    """
    worst = 0.0
    for name, truth in expected.items():
        if name not in actual or actual[name].squeeze().shape != truth.squeeze().shape:
            return math.inf
        difference = np.abs(actual[name].squeeze().astype(np.float64) - truth.squeeze()).max()
        if np.isnan(difference):
            return math.inf
        worst = max(worst, float(difference) / largest_value(truth))
    return worst
