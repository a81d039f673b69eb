"""The weights that ONNX Runtime's own option objects replace.

Those objects do not show what they hold. So ONNX Runtime runs a model without nodes, whose outputs are empty
initializers of the same names: each one that comes back with elements has been replaced.
"""

import functools
import sys
from collections.abc import Sequence
from typing import Any

from ._arrays import Array
from ._errors import Error

_WAY_OUT = "store the values in the model, or list them among its inputs and pass them to run"


def is_foreign(options: Any, kind: str) -> bool:
    state = sys.modules.get("onnxruntime.capi.onnxruntime_pybind11_state")
    return state is not None and isinstance(options, getattr(state, kind))


def added_initializers(options: Any, names: Sequence[str]) -> dict[str, Array]:
    """Those of `names` that `add_initializer` has given a value."""
    if not names:
        return {}
    # Neither file is wanted of this model.
    saved = options.optimized_model_filepath, options.enable_profiling
    options.optimized_model_filepath, options.enable_profiling = "", False
    try:
        values = _probe(names, options).run(None, {})
    except Exception as error:
        raise Error(
            f"the session options hold more than Plumb can apply, such as external initializers ({error}); {_WAY_OUT}",
            "unsupported",
        ) from None
    finally:
        options.optimized_model_filepath, options.enable_profiling = saved
    return {name: value.copy() for name, value in zip(names, values, strict=True) if value.size > 0}


def refuse_adapters(run_options: Any) -> None:
    """An adapter's weights are inputs, which the probe does not have."""
    try:
        _plain_probe().run(None, {}, run_options)
    except Exception as error:
        raise Error(
            f"the run options hold more than Plumb can apply, such as an adapter ({error}); pass its weights as inputs",
            "unsupported",
        ) from None


def empty_native_session() -> Any:
    if "onnxruntime.capi.onnxruntime_inference_collection" not in sys.modules:
        raise AttributeError("_sess")
    return _plain_probe()._sess


def refuse_fixed(name: str) -> None:
    raise Error(f"add_initializer: '{name}' is no overridable initializer of the model; {_WAY_OUT}", "unsupported")


@functools.cache
def _plain_probe() -> Any:
    options = sys.modules["onnxruntime"].SessionOptions()
    options.intra_op_num_threads = 1
    return _probe(["probe"], options)


def _probe(names: Sequence[str], options: Any) -> Any:
    # By the field numbers of onnx.proto: a float32 tensor of shape [0], and an output of any shape.
    tensors = b"".join(_field(5, b"\x08\x00\x10\x01" + _field(8, name.encode())) for name in names)
    outputs = b"".join(_field(12, _field(1, name.encode()) + _field(2, _field(1, b"\x08\x01"))) for name in names)
    model = b"\x08\x08" + _field(7, _field(2, b"probe") + tensors + outputs) + _field(8, b"\x10\x11")
    # The package's own name for the class may have been pointed at plumbnn.ort.
    genuine = sys.modules["onnxruntime.capi.onnxruntime_inference_collection"].InferenceSession
    return genuine(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def _field(number: int, content: bytes) -> bytes:
    length, rest = bytearray(), len(content)
    while rest > 127:
        length.append(rest & 127 | 128)
        rest >>= 7
    return bytes([number << 3 | 2, *length, rest]) + content
