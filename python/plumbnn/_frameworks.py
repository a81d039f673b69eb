"""The frameworks that a model comes from, as sources of true values."""

import collections
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeAlias

from ._arrays import Array
from ._errors import Error, import_optional
from ._files import readable
from ._sources import PathLike

# Takes the inputs by name, in declared order, and gives every tensor that it can.
Framework: TypeAlias = Callable[[dict[str, Array]], dict[str, Any]]

_INTEGER_PRODUCTS = {"ConvInteger", "MatMulInteger", "QGemm", "QLinearConv", "QLinearMatMul"}


def open_onnxruntime(file: PathLike | bytes, wanted: Collection[str]) -> Framework:
    """With its optimisations off, and each node's results made outputs."""
    onnx = import_optional("onnx", "onnx")
    onnxruntime = import_optional("onnxruntime", "onnxruntime")
    model = onnx.load(readable(file), format="protobuf", load_external_data=False)
    graph = model.graph
    outputs = {output.name for output in graph.output}
    inner = [name for node in graph.node if node.op_type != "Constant" for name in node.output]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner if name in wanted and name not in outputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if any(node.op_type in _INTEGER_PRODUCTS for node in graph.node):
        # Its sums saturate on x86 without VNNI. The cure is a rewrite of this level; outputs are never fused away.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if not isinstance(file, bytes):
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(Path(file).parent))
    # The package's own name for the class may have been pointed at plumbnn.ort, and Plumb must not judge itself.
    genuine = onnxruntime.capi.onnxruntime_inference_collection.InferenceSession
    session = genuine(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def open_litert(file: PathLike | bytes, wanted: Collection[str]) -> Framework:
    """With its reference kernels, which define the rounding of a quantised model."""
    litert = import_optional("ai_edge_litert.interpreter", "ai-edge-litert")

    def run(inputs: dict[str, Array]) -> dict[str, Any]:
        # A new interpreter also starts a streaming model's variables afresh.
        interpreter = litert.Interpreter(
            **({"model_content": file} if isinstance(file, bytes) else {"model_path": os.fspath(file)}),
            experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
        indices = {details["name"]: details["index"] for details in interpreter.get_input_details()}
        if indices.keys() != inputs.keys():
            raise Error(f"LiteRT runs the file's first graph, whose inputs are {list(indices)}", "unsupported")
        for name, array in inputs.items():
            interpreter.resize_tensor_input(indices[name], array.shape)
        interpreter.allocate_tensors()
        for name, array in inputs.items():
            interpreter.set_tensor(indices[name], array)
        interpreter.invoke()
        tensors = interpreter.get_tensor_details()
        uses = collections.Counter(details["name"] for details in tensors)
        return {
            details["name"]: interpreter.get_tensor(details["index"])
            for details in tensors
            if details["name"] in wanted and details["name"] not in inputs and uses[details["name"]] == 1
        }

    return run


# By the name that `verify` takes: the format that each reads, and how to open it.
FRAMEWORKS = {"onnxruntime": ("onnx", open_onnxruntime), "litert": ("tflite", open_litert)}
