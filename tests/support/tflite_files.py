"""Builds small .tflite files with the schema that LiteRT ships, and compares Plumb with LiteRT's reference kernels."""

import zlib
from dataclasses import dataclass, field, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from support.command import assert_outputs_match, save_arrays
from support.onnx_runtime import run_exported

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU6, TANH = (getattr(schema.ActivationFunctionType, name) for name in ("RELU", "RELU6", "TANH"))


@dataclass
class Tensor:
    """A declaration. `value` is the stored data of a constant, or the sample that an input is fed."""

    dtype: str = "float32"
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    value: object = None
    is_input: bool = False
    shape: object = None
    signature: object = None
    name: object = None
    fields: dict = field(default_factory=dict)


def const(value, dtype=None, **fields):
    value = np.asarray(value, dtype or (None if isinstance(value, np.ndarray | np.generic) else np.int32))
    return Tensor(value.dtype.name, value=value, **{"shape": value.shape} | fields)


def fed(value, dtype=None, **fields):
    return replace(const(value, dtype, **fields), is_input=True)


def state(shape, dtype="float32", **fields):
    return Tensor(dtype, shape=shape, fields={"isVariable": True}, **fields)


def noise(*shape, dtype="float32", seed=0):
    """Floats around 0, or levels of the whole range. The same arguments give the same values."""
    generator = np.random.default_rng(zlib.crc32(repr((shape, dtype, seed)).encode()))
    if np.dtype(dtype).kind == "f":
        return generator.standard_normal(shape).astype(dtype)
    return generator.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def options(kind, **values):
    table = getattr(schema, f"{kind}OptionsT")()
    for name, value in values.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


class Graph:
    """Tensors are named by their indices. An operand is an index, a declaration, an array to feed, or None."""

    def __init__(self, model):
        self.model, self.index, self.samples = model, len(model.subgraphs), {}
        self.table = schema.SubGraphT()
        self.table.tensors, self.table.operators, self.table.inputs, self.table.outputs = [], [], [], []
        model.subgraphs.append(self.table)

    def add(self, tensor):
        if tensor is None or isinstance(tensor, int):
            return -1 if tensor is None else tensor
        tensor = tensor if isinstance(tensor, Tensor) else fed(tensor)
        stored, index = schema.TensorT(), len(self.table.tensors)
        stored.name = f"t{self.index}_{index}" if tensor.name is None else tensor.name
        stored.type = getattr(schema.TensorType, tensor.dtype.upper())
        stored.shape, stored.hasRank = list(tensor.shape or ()), tensor.shape is not None
        stored.shapeSignature = tensor.signature
        if tensor.scale is not None:
            stored.quantization = quantization = schema.QuantizationParametersT()
            quantization.scale = np.atleast_1d(tensor.scale).astype(np.float32)
            quantization.zeroPoint = np.full(len(quantization.scale), tensor.zero_point, np.int64)
            quantization.quantizedDimension = tensor.axis
        if tensor.is_input:
            self.table.inputs.append(index)
            self.samples[stored.name] = tensor.value
        elif tensor.value is not None:
            stored.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = np.frombuffer(tensor.value.tobytes(), np.uint8)
        vars(stored).update(tensor.fields)
        self.table.tensors.append(stored)
        return index

    def op(self, name, inputs, outputs="float32", table=None, intermediates=()):
        """`outputs` is a declaration, the name of a type, or a list of them. Bytes as `table` are custom options."""
        code, node = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.customCode = name if code.builtinCode == schema.BuiltinOperator.CUSTOM else None
        code.version = 2 if name == "BROADCAST_TO" else 1
        node.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        node.inputs = [self.add(each) for each in inputs]
        listed = outputs if isinstance(outputs, list) else [outputs]
        node.outputs = [self.add(Tensor(each) if isinstance(each, str) else each) for each in listed]
        node.intermediates = [self.add(each) for each in intermediates]
        kind = type(table).__name__.removesuffix("T")
        if isinstance(table, bytes):
            node.customOptions = np.frombuffer(table, np.uint8)
        elif hasattr(schema.BuiltinOptions, kind):
            node.builtinOptionsType, node.builtinOptions = getattr(schema.BuiltinOptions, kind), table
        elif table is not None:
            node.builtinOptions2Type, node.builtinOptions2 = getattr(schema.BuiltinOptions2, kind), table
        self.table.operators.append(node)
        return node.outputs if isinstance(outputs, list) else node.outputs[0]

    def give(self, *outputs):
        self.table.outputs += outputs
        return self

    def subgraph(self):
        return Graph(self.model)

    def sign(self, key, inputs, outputs):
        def entries(names, tensors):
            return [schema.TensorMapT(name, tensor) for name, tensor in zip(names, tensors, strict=True)]

        signature = schema.SignatureDefT()
        signature.signatureKey, signature.subgraphIndex = key, self.index
        signature.inputs, signature.outputs = entries(inputs, self.table.inputs), entries(outputs, self.table.outputs)
        self.model.signatureDefs.append(signature)
        return self

    def content(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, folder):
        path = folder / "model.tflite"
        path.write_bytes(self.content())
        return path


def new_graph():
    model = schema.ModelT()
    model.version, model.subgraphs, model.operatorCodes, model.signatureDefs = 3, [], [], []
    model.buffers = [schema.BufferT()]
    return Graph(model)


def one_op(name, inputs, outputs="float32", table=None, intermediates=()):
    graph = new_graph()
    results = graph.op(name, inputs, outputs, table, intermediates)
    return graph.give(*(results if isinstance(results, list) else [results]))


def interpreter_for(path, resolver=OpResolverType.BUILTIN_REF):
    return Interpreter(model_path=str(path), experimental_op_resolver_type=resolver, num_threads=1)


def litert_runs(path, runs, resolver=OpResolverType.BUILTIN_REF):
    """The outputs of each run of one interpreter, which keeps the model's variables between them."""
    interpreter = interpreter_for(path, resolver)
    inputs = {each["name"]: each for each in interpreter.get_input_details()}
    for name, value in runs[0].items():
        if tuple(inputs[name]["shape"]) != value.shape:
            interpreter.resize_tensor_input(inputs[name]["index"], value.shape)
    interpreter.allocate_tensors()
    results = []
    for run in runs:
        for name, value in run.items():
            interpreter.set_tensor(inputs[name]["index"], value)
        interpreter.invoke()
        outputs = interpreter.get_output_details()
        results.append({each["name"]: interpreter.get_tensor(each["index"]) for each in outputs})
    return results


def assert_like_litert(plumb, graph, inputs=None, steps=0, tolerance=2e-5, resolver=OpResolverType.BUILTIN_REF):
    """`steps` is how far levels may differ."""
    path = graph.save(plumb.folder)
    inputs = inputs or graph.samples
    (want,) = litert_runs(path, [inputs], resolver)
    for backend in ("cpu", "reference"):
        assert_outputs_match(plumb.run(path, inputs, "-b", backend), want, tolerance, steps)
    assert_outputs_match(run_exported(plumb, path, inputs), want, tolerance, steps)


def assert_stream_like_litert(plumb, graph, runs, steps=0, tolerance=2e-5):
    """Feeds the runs as one folder of samples, from the source and from an artifact."""
    path, samples = graph.save(plumb.folder), plumb.folder / "samples"
    samples.mkdir(exist_ok=True)
    for index, run in enumerate(runs):
        save_arrays(samples / f"{index:03}.npz", run)
    outputs = litert_runs(path, runs)
    want = {name: np.concatenate([each[name] for each in outputs]) for name in outputs[0]}
    for model in (path, plumb.compile(path)):
        assert_outputs_match(plumb.run(model, samples, "--stream"), want, tolerance, steps)
    assert_outputs_match(run_exported(plumb, path, runs[0]), outputs[0], tolerance, steps)
