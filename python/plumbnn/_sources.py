"""Whatever stands for a model, as a file that the importers read."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from . import _native
from ._arrays import Inputs
from ._errors import Error

PathLike: TypeAlias = str | os.PathLike[str]
# A path, a file's bytes, an onnx.ModelProto, a torch.nn.Module or a torch.export.ExportedProgram.
Source: TypeAlias = Any
Shapes: TypeAlias = Mapping[str, Sequence[int]]
Names: TypeAlias = str | Sequence[str]
Plugins: TypeAlias = PathLike | Sequence[PathLike]


def is_module(source: Source) -> bool:
    return "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module)


def is_exported_program(source: Source) -> bool:
    return "torch.export" in sys.modules and isinstance(source, sys.modules["torch.export"].ExportedProgram)


def names_of(names: Names) -> list[str]:
    """Takes "a,b" as the command does."""
    return list(filter(None, map(str.strip, names.split(",")))) if isinstance(names, str) else list(names)


def plugin_paths(plugins: Plugins) -> list[str]:
    return [os.fspath(path) for path in ([plugins] if isinstance(plugins, str | os.PathLike) else plugins)]


def load_options(
    model_name: str = "", shapes: Shapes | None = None, weights: PathLike = "", plugins: Plugins = ()
) -> _native.LoadOptions:
    options = _native.LoadOptions()
    options.model_name = model_name
    options.shapes = {name: list(shape) for name, shape in (shapes or {}).items()}
    options.weights = os.fspath(weights)
    options.plugins = plugin_paths(plugins)
    return options


@contextlib.contextmanager
def as_file(source: Source, example_inputs: Inputs = None) -> Iterator[PathLike]:
    """A model does not need its file, so it outlives one that is made here."""
    if example_inputs is not None and not is_module(source):
        raise Error("example inputs are for a torch.nn.Module; other models declare their own")
    if isinstance(source, str | os.PathLike):
        yield source
        return
    with tempfile.TemporaryDirectory(prefix="plumb-") as folder:
        path = Path(folder, "model")
        if is_module(source) or is_exported_program(source):
            from . import _torch

            path = path.with_suffix(".pt2")
            _torch.save(_torch.export(source, example_inputs) if is_module(source) else source, path)
        elif isinstance(source, bytes | bytearray | memoryview):
            path.write_bytes(source)
        elif hasattr(source, "SerializeToString"):
            path.write_bytes(source.SerializeToString())
        else:
            raise TypeError(f"a model is a path, bytes, a ModelProto or a torch.nn.Module, not {type(source).__name__}")
        yield path
