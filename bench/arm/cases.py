"""What is modelled in which precision, and when an answer counts as right."""

from dataclasses import dataclass

from catalog import EXPORTED_GROUPS, Model
from int8 import NOT_CONVOLUTIONAL, worst_sqnr
from outputs import PEER_STEPS, PLUMB_STEPS, Tensors, allowed_error, relative_error
from results import PLUMB

FLOAT32, FP16, INT8 = PRECISIONS = ("float32", "fp16", "int8")
CALIBRATION_SAMPLES = 20

# A peer is held to less, so that it loses its figure for a wrong answer and not for a coarse one.
PLUMB_FP16_DB = 20
PEER_FP16_DB = 10
# Random weights quantise badly in every runtime. This only tells an answer from noise.
INT8_DB = 3


@dataclass(frozen=True)
class Case:
    model: Model
    precision: str
    expected: Tensors

    @property
    def needs_quantising(self) -> bool:
        return self.precision == INT8 and self.model.group in EXPORTED_GROUPS


def precisions_of(model: Model) -> tuple[str, ...]:
    if model.group == "tflite_quantised":
        return (INT8,)
    return PRECISIONS if model.group in EXPORTED_GROUPS and model.name not in NOT_CONVOLUTIONAL else (FLOAT32, FP16)


def sqnr_db(actual: Tensors, expected: Tensors) -> float | None:
    """None if an output is missing, misshapen or not finite."""
    if relative_error(actual, expected) == float("inf"):
        return None
    return worst_sqnr({name: actual[name].reshape(truth.shape) for name, truth in expected.items()}, expected)


def fault_in(actual: Tensors, case: Case, engine: str) -> str | None:
    decibels = sqnr_db(actual, case.expected)
    if decibels is None:
        return "an output is missing, misshapen or not finite"
    if case.precision == FP16 or case.needs_quantising:
        least = INT8_DB if case.needs_quantising else PLUMB_FP16_DB if engine == PLUMB else PEER_FP16_DB
        return f"its outputs keep {decibels:.1f} dB, under {least}" if decibels < least else None
    error = relative_error(actual, case.expected)
    allowed = allowed_error(case.expected, PLUMB_STEPS if engine == PLUMB else PEER_STEPS)
    return f"its outputs are off by {error:.2g} of their largest value" if error > allowed else None
