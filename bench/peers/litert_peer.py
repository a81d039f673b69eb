"""LiteRT's interpreter with its default delegate, XNNPACK."""

from ai_edge_litert.interpreter import Interpreter, OpResolverType
from outputs import Tensors

from peers import Loaded, Request


def load(request: Request) -> Loaded:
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
