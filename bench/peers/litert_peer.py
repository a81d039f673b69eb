"""LiteRT with its default delegate, XNNPACK."""

import math
from functools import partial
from typing import Any

from ai_edge_litert.interpreter import Interpreter, OpResolverType
from outputs import Tensors

from peers import Loaded, Request

# XNNPACK's two default flags, for signed and unsigned 8-bit operators, and the one that forces fp16.
XNNPACK_FP16_FLAGS = 0b111


def load_in_fp16(request: Request) -> Loaded:
    """Only the newer API takes XNNPACK's flags. It knows tensors by their names in the signature, if there is one."""
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.options import Options

    options = Options()
    options.cpu_options.num_threads = request.threads
    options.cpu_options.xnnpack_flags = XNNPACK_FP16_FLAGS
    model = CompiledModel.from_file(str(request.file), options=options)
    interpreter = Interpreter(str(request.file))
    (signature,) = model.get_signature_list()
    renamed = interpreter.get_signature_runner() if interpreter.get_signature_list() else None

    def tensor_name(name: str, details: dict[str, Any] | None) -> str:
        return str(details[name]["name"]) if details else name

    names = model.get_signature_list()[signature]
    inputs = [request.inputs[tensor_name(name, renamed and renamed.get_input_details())] for name in names["inputs"]]
    outputs = [tensor_name(name, renamed and renamed.get_output_details()) for name in names["outputs"]]
    feeds, fetches = model.create_input_buffers(0), model.create_output_buffers(0)
    for buffer, tensor in zip(feeds, inputs, strict=True):
        buffer.write(tensor)
    infer = partial(model.run_by_index, 0, feeds, fetches)

    def infer_and_fetch() -> Tensors:
        infer()
        shapes = request.output_shapes
        return {
            name: buffer.read(math.prod(shapes[name]), "float32").reshape(shapes[name])
            for name, buffer in zip(outputs, fetches, strict=True)
        }

    return Loaded(infer, infer_and_fetch)


def load(request: Request) -> Loaded:
    if request.fp16:
        return load_in_fp16(request)
    resolver = OpResolverType.BUILTIN_REF if request.setting == "reference" else OpResolverType.AUTO
    interpreter = Interpreter(str(request.file), num_threads=request.threads, experimental_op_resolver_type=resolver)
    positions = {each["name"]: each["index"] for each in interpreter.get_input_details()}
    for name, tensor in request.inputs.items():
        interpreter.resize_tensor_input(positions[name], tensor.shape)
    interpreter.allocate_tensors()

    def feed() -> None:
        for name, tensor in request.inputs.items():
            interpreter.set_tensor(positions[name], tensor)

    def infer_and_fetch() -> Tensors:
        feed()
        interpreter.invoke()
        return {each["name"]: interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()}

    feed()
    return Loaded(interpreter.invoke, infer_and_fetch)
