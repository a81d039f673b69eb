"""ONNX Runtime's `OrtValue` and `IOBinding`, for tensors in the CPU's memory."""

import ctypes
import math
from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np

from ._arrays import Array
from ._errors import Error, import_optional

# By their numbers in ONNX.
_DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
}
_NUMBERS = {name: number for number, name in _DTYPES.items()}


def tensor_type(dtype: str) -> str:
    """ONNX's name for a tensor of NumPy's `dtype`."""
    element = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    return f"tensor({element})"


def _dtype_of(element_type: Any) -> np.dtype[Any]:
    """Takes a NumPy type, or its number in ONNX."""
    name = _DTYPES.get(element_type) if isinstance(element_type, int) else np.dtype(element_type).name
    if name not in _NUMBERS:
        raise Error(f"Plumb has no tensors of the element type {element_type!r}", "unsupported")
    dtype: np.dtype[Any] = np.dtype(import_optional("ml_dtypes", "ml-dtypes").bfloat16 if name == "bfloat16" else name)
    return dtype


def _expect_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise Error(f"tensors are bound in the CPU's memory, not on {device_type!r}, whatever the backend", "device")


def _array_at(address: int, element_type: Any, shape: Sequence[int]) -> Array:
    """A view of the caller's memory."""
    dtype, count = _dtype_of(element_type), math.prod(shape)
    if count == 0:
        return np.empty(shape, dtype)
    if not address or min(shape, default=0) < 0:
        raise Error(f"a buffer needs an address and a size, not {address!r} and {list(shape)}")
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


class OrtValue:
    """A tensor. It shares the memory of the array that it is made from, if that is row-major."""

    def __init__(self, array: Array, owner: object = None) -> None:
        self._array = array
        self._owner = owner

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0) -> Self:
        _expect_cpu(device_type)
        array = np.asarray(numpy_obj)
        return cls(np.require(array, _dtype_of(array.dtype), ["C", "A"]))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        _expect_cpu(device_type)
        return cls(np.zeros(shape, _dtype_of(element_type)))

    def numpy(self) -> Array:
        return self._array

    def update_inplace(self, data: Any) -> None:
        array = np.asarray(data)
        if (array.dtype.name, array.size) != (self._array.dtype.name, self._array.size):
            raise Error(f"the data is {_describe(array)}, but the value is {_describe(self._array)}")
        np.copyto(self._array, array.reshape(self._array.shape))

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return tensor_type(self._array.dtype.name)

    def element_type(self) -> int:
        return _NUMBERS[self._array.dtype.name]

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()


def own_value(value: Any) -> OrtValue:
    """Takes either package's `OrtValue`, and shares its memory."""
    if isinstance(value, OrtValue):
        return value
    if not hasattr(value, "device_name"):
        raise TypeError(f"an OrtValue is needed, not {type(value).__name__}")
    _expect_cpu(value.device_name())
    return OrtValue(_array_at(value.data_ptr(), value.element_type(), value.shape()), value)


def _describe(array: Array) -> str:
    return f"{array.dtype.name}{list(array.shape)}"


class IOBinding:
    """Inputs and outputs that last from run to run. Each run reads what a bound input's memory holds then."""

    def __init__(self, session: Any) -> None:
        self._input_names = [it.name for it in session.get_inputs() + session.get_overridable_initializers()]
        self._output_names = [it.name for it in session.get_outputs()]
        self._inputs: dict[str, OrtValue] = {}
        # None leaves it to each run to make the output.
        self._buffers: dict[str, OrtValue | None] = {}
        self._outputs: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        _expect_cpu(device_type)
        self.bind_ortvalue_input(name, OrtValue(_array_at(buffer_ptr, element_type, shape)))

    def bind_ortvalue_input(self, name: str, ortvalue: Any) -> None:
        _expect_name(name, "input", self._input_names)
        self._inputs[name] = own_value(ortvalue)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _expect_cpu(device_type)
        if buffer_ptr is None:
            _expect_name(name, "output", self._output_names)
            self._buffers[name] = None
            self._outputs.pop(name, None)
        elif element_type is None or shape is None:
            raise Error(f"the buffer for output '{name}' needs an element_type and a shape")
        else:
            self.bind_ortvalue_output(name, OrtValue(_array_at(buffer_ptr, element_type, shape)))

    def bind_ortvalue_output(self, name: str, ortvalue: Any) -> None:
        _expect_name(name, "output", self._output_names)
        self._buffers[name] = self._outputs[name] = own_value(ortvalue)

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        if missing := [name for name in self._buffers if name not in self._outputs]:
            raise Error(f"output '{missing[0]}' has no value before run_with_iobinding")
        return [self._outputs[name] for name in self._buffers]

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """The CPU's memory is always current."""

    def synchronize_outputs(self) -> None:
        """The CPU's memory is always current."""

    def _run(self, session: Any, run_options: Any) -> None:
        if not self._buffers:
            raise Error(f"no output is bound; the outputs are {self._output_names}")
        arrays = session.run(
            list(self._buffers), {name: value.numpy() for name, value in self._inputs.items()}, run_options
        )
        results = list(zip(self._buffers.items(), arrays, strict=True))
        # All that can fail comes before the first write.
        for (name, buffer), array in results:
            if buffer is not None:
                _expect_room(name, buffer.numpy(), array)
        for (name, buffer), array in results:
            if buffer is None:
                self._outputs[name] = OrtValue(array)
            else:
                np.copyto(buffer.numpy(), array)


def _expect_name(name: str, role: str, names: Collection[str]) -> None:
    if name not in names:
        raise Error(f"there is no {role} named {name!r}; the {role}s are {names}")


def _expect_room(name: str, buffer: Array, result: Array) -> None:
    if (buffer.dtype, buffer.shape) != (result.dtype, result.shape):
        raise Error(f"output '{name}' is {_describe(result)}, but its buffer is {_describe(buffer)}")
    if not buffer.flags.writeable:
        raise Error(f"the buffer for output '{name}' is read-only")
