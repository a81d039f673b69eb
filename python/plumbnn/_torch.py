"""PyTorch modules, through torch.export. It is imported only once a caller has passed one."""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from ._arrays import Array, Inputs
from ._errors import Error
from ._frameworks import Framework
from ._pt2_arguments import read_arguments
from ._sources import PathLike

Call = tuple[tuple[Any, ...], dict[str, Any]]


def as_call(inputs: Inputs) -> Call:
    """The arguments of `forward`, with NumPy arrays as tensors."""
    if inputs is None:
        raise Error("a torch.nn.Module needs example inputs: a tensor, or a tuple or a dict of its arguments")
    positional = tuple(inputs) if isinstance(inputs, list | tuple) else (inputs,)
    call = ((), dict(inputs)) if isinstance(inputs, Mapping) else (positional, {})
    converted: Call = pytree.tree_map_only(np.ndarray, _to_tensor, call)
    return converted


def tensors_of(tree: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def export(module: Any, example_inputs: Inputs) -> Any:
    with torch.no_grad():
        return torch.export.export(module, *as_call(example_inputs))


def with_plain_tensors(program: Any) -> Any:
    """A file would pickle a tensor subclass, such as torchao's weights. Decomposing nothing takes those apart."""
    return (
        program.run_decompositions({})
        if any(map(is_traceable_wrapper_subclass, program.state_dict.values()))
        else program
    )


def save(program: Any, file: BinaryIO) -> None:
    torch.export.save(with_plain_tensors(program), file)


def load(path: Any) -> Any:
    """Unpickles parts of the file, so it must be trusted."""
    return torch.export.load(path)


def open_module(
    module: Any, program: Any, outputs: Sequence[str], wanted: Collection[str], unopened_pt2: PathLike | BinaryIO = ""
) -> Framework:
    """The outputs come from the module itself, and the layers from its exported `program`, if there is one."""
    arrange = read_arguments(unopened_pt2) if unopened_pt2 else functools.partial(_with_tensors, program)

    def run(inputs: dict[str, Array]) -> dict[str, Any]:
        # A module may write to its arguments, so each run gets copies.
        def call() -> Call:
            arranged: Call = arrange([_to_tensor(array) for array in inputs.values()])
            return arranged

        with torch.no_grad():
            layers = {} if program is None else _Recorder(with_plain_tensors(program), wanted).record(call())
            arguments, keywords = call()
            results = [leaf for leaf in pytree.tree_leaves(module(*arguments, **keywords)) if leaf is not None]
        if len(results) != len(outputs):
            raise Error(f"the module gives {len(results)} outputs, but the model {len(outputs)}")
        return layers | {name: torch.as_tensor(result) for name, result in zip(outputs, results, strict=True)}

    return run


def _to_tensor(array: Array) -> Any:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16).copy()).view(torch.bfloat16)
    return torch.from_numpy(array.copy())


def _with_tensors(program: Any, tensors: list[Any]) -> Call:
    """Puts the tensors among the numbers and containers that the program was exported with."""
    if program is None:
        return tuple(tensors), {}
    given = iter(tensors)
    kinds = torch.export.graph_signature
    leaves = [
        spec.arg.value if isinstance(spec.arg, kinds.ConstantArgument) else next(given)
        for spec in program.graph_signature.input_specs
        if spec.kind == kinds.InputKind.USER_INPUT
    ]
    call: Call = pytree.tree_unflatten(leaves, program.call_spec.in_spec)
    return call


class _Recorder(torch.fx.Interpreter):
    """Keeps each node's result as it was before a later node wrote to it."""

    def __init__(self, program: Any, wanted: Collection[str]) -> None:
        super().__init__(program.graph_module)
        self._program = program
        self._wanted = wanted
        self._tensors: dict[str, Any] = {}

    def record(self, call: Call) -> dict[str, Any]:
        stored = {**self._program.state_dict, **self._program.constants}
        given = iter(pytree.tree_leaves(call))
        specs = self._program.graph_signature.input_specs
        self.run(*(next(given) if spec.target is None else stored[spec.target] for spec in specs))
        return self._tensors

    def run_node(self, node: Any) -> Any:
        result = super().run_node(node)
        if node.op == "call_function" and node.name in self._wanted and isinstance(result, torch.Tensor):
            self._tensors[node.name] = result.clone()
        return result
