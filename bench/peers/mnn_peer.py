"""MNN on the CPU, through either of its two APIs."""

from functools import partial
from typing import Any

import MNN
import numpy as np
from numpy.typing import NDArray
from outputs import Tensors

from peers import Loaded, Request

# A hint whose lowest level picks smaller Winograd tiles, which lose less precision in a deep network.
WINOGRAD_MEMORY_LEVEL = 3


def narrowed(tensor: NDArray[Any]) -> NDArray[Any]:
    """MNN's converter turns int64 inputs into int32."""
    return tensor.astype(np.int32) if tensor.dtype == np.int64 else tensor


def host_tensor(values: NDArray[Any]) -> Any:
    kind = MNN.Halide_Type_Int if values.dtype == np.int32 else MNN.Halide_Type_Float
    return MNN.Tensor(values.shape, kind, values, MNN.Tensor_DimensionType_Caffe)


def configuration(request: Request) -> dict[str, object]:
    return {"backend": "CPU", "numThread": request.threads, "precision": "low" if request.fp16 else "high"}


def load_session(request: Request) -> Loaded:
    """The API with the least overhead. It cannot run control flow."""
    interpreter = MNN.Interpreter(str(request.file))
    if request.setting == "small-winograd":
        interpreter.setSessionHint(WINOGRAD_MEMORY_LEVEL, 0)
    session = interpreter.createSession(configuration(request))
    for name, tensor in request.inputs.items():
        interpreter.resizeTensor(interpreter.getSessionInput(session, name), tensor.shape)
    interpreter.resizeSession(session)
    feeds = [
        (interpreter.getSessionInput(session, name), host_tensor(narrowed(tensor)))
        for name, tensor in request.inputs.items()
    ]
    results = {name: host_tensor(np.zeros(shape, np.float32)) for name, shape in request.output_shapes.items()}
    fetches = [(interpreter.getSessionOutput(session, name), host) for name, host in results.items()]

    def infer() -> None:
        for inside, host in feeds:
            inside.copyFrom(host)
        interpreter.runSession(session)
        for inside, host in fetches:
            inside.copyToHostTensor(host)

    def infer_and_fetch() -> Tensors:
        infer()
        return {name: np.array(host.getNumpyData()) for name, host in results.items()}

    return Loaded(infer, infer_and_fetch)


def load_module(request: Request) -> Loaded:
    manager = MNN.nn.create_runtime_manager((configuration(request),))
    module = MNN.nn.load_module_from_file(
        str(request.file),
        list(request.inputs),
        list(request.output_shapes),
        runtime_manager=manager,
        shape_mutable=False,
    )
    feeds = [
        MNN.expr.const(
            values, values.shape, MNN.expr.NCHW, MNN.expr.int if values.dtype == np.int32 else MNN.expr.float
        )
        for values in map(narrowed, request.inputs.values())
    ]
    infer = partial(module.onForward, feeds)

    def infer_and_fetch() -> Tensors:
        plain = [MNN.expr.convert(result, MNN.expr.NCHW) for result in infer()]
        return {name: np.array(result.read()) for name, result in zip(request.output_shapes, plain, strict=True)}

    return Loaded(infer, infer_and_fetch)


def load(request: Request) -> Loaded:
    return load_module(request) if request.setting == "module" else load_session(request)
