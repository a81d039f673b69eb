"""Plumb as an `onnx.backend`: `onnx.backend.test.BackendTest(plumbnn.onnx_backend)` runs the official suite."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from ._arrays import Inputs
from ._compile import info
from ._errors import Error
from ._session import Session

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class _Prepared(BackendRep):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._names = [output.name for output in session.outputs]
        self._outputs = namedtupledict("Outputs", self._names)

    def run(self, inputs: Inputs, **kwargs: Any) -> tuple[Any, ...]:
        # Here a list always goes by position, even if it holds only scalars.
        given = tuple(map(np.asarray, inputs)) if isinstance(inputs, list | tuple) else inputs
        outputs = self._session.run(given)
        return self._outputs(*(outputs[name] for name in self._names))


class _Backend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        return cls.supports_device(device) and not info(model)["models"][0]["unsupported"]

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """The keywords are those of `plumbnn.Session`, such as `backends`."""
        if not cls.supports_device(device):
            raise Error(f"the device is 'CPU', not {device!r}; for a GPU, pass backends='vulkan,opencl'", "device")
        # The suite passes on its tolerances.
        options = {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")}
        return _Prepared(Session(model, **options))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Inputs, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        helper = onnx.helper
        given = inputs.items() if isinstance(inputs, Mapping) else zip(filter(None, node.input), inputs, strict=True)
        arrays = {name: np.asarray(value) for name, value in given}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        opsets = [opset, helper.make_opsetid(node.domain, 1)] if node.domain else [opset]
        model = helper.make_model(helper.make_graph([node], "node", declared, outputs), opset_imports=opsets)
        return cls.run_model(model, arrays, device, **kwargs)


is_compatible = _Backend.is_compatible
prepare = _Backend.prepare
run_model = _Backend.run_model
run_node = _Backend.run_node
supports_device = _Backend.supports_device
