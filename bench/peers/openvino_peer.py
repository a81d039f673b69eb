"""OpenVINO's CPU plugin: one stream, tuned for latency, held to float32."""

from functools import partial

import openvino
from outputs import Tensors

from peers import Loaded, Request


def load(request: Request) -> Loaded:
    core = openvino.Core()
    model = core.read_model(request.file)
    if model.is_dynamic():  # fixed shapes get faster kernels
        model.reshape({name: openvino.PartialShape(list(tensor.shape)) for name, tensor in request.inputs.items()})
    properties = {
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": 1,
        "INFERENCE_NUM_THREADS": request.threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    call = core.compile_model(model, "CPU", properties).create_infer_request()
    for name, tensor in request.inputs.items():
        call.get_tensor(name).data[...] = tensor
    # The base class skips the Python layer that converts inputs and wraps results.
    infer = partial(super(openvino.InferRequest, call).infer, {}, share_outputs=True, decode_strings=False)

    def infer_and_fetch() -> Tensors:
        infer()
        return {name: call.get_tensor(name).data for name in request.output_shapes}

    return Loaded(infer, infer_and_fetch)
