"""The forms that a model's inputs may take."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, import_optional

Array: TypeAlias = NDArray[Any]
# One array, a list or tuple of arrays by position, or a mapping by name.
Inputs: TypeAlias = Any
Arranged: TypeAlias = tuple[Any, ...] | dict[str, Any]


def arranged(inputs: Inputs) -> Arranged:
    """A list that holds no array is itself one input, such as [[1, 2, 3]]."""
    if type(inputs) is dict:
        return inputs
    if type(inputs) is np.ndarray:
        return (inputs,)
    if isinstance(inputs, Mapping):
        return dict(inputs)
    if isinstance(inputs, list | tuple) and (not inputs or any(hasattr(item, "__dlpack__") for item in inputs)):
        return tuple(inputs)
    return (inputs,)


def by_name(inputs: Arranged, names: Sequence[str]) -> dict[str, Any]:
    if isinstance(inputs, dict):
        return inputs
    if len(inputs) > len(names):
        raise Error(f"too many inputs: {len(inputs)} given, but the model takes {list(names)}")
    return dict(zip(names, inputs, strict=False))


def dense(value: Any, name: str) -> tuple[Any, bool]:
    """For what the native code cannot use in place: an aligned, row-major array, and whether it stands for bfloat16."""
    try:
        if hasattr(value, "detach") and hasattr(value, "contiguous"):
            return value.detach().cpu().contiguous(), False
        only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
        array = np.from_dlpack(value) if only_dlpack else np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"'{name}' is not an array on the CPU: {error}") from error
    if array.dtype.name == "bfloat16":
        return np.require(array.view(np.uint16), requirements=["C", "A"]), True
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"]), False


def as_bfloat16(bits: Array) -> Array:
    array: Array = bits.view(import_optional("ml_dtypes", "ml-dtypes").bfloat16)
    return array
