"""The forms in which callers name a model and its options."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from . import _native

PathLike: TypeAlias = str | os.PathLike[str]
# A path, a file's bytes, an onnx.ModelProto, a torch.nn.Module or a torch.export.ExportedProgram.
Source: TypeAlias = Any
Shapes: TypeAlias = Mapping[str, Sequence[int]]
Names: TypeAlias = str | Sequence[str]
Plugins: TypeAlias = PathLike | Sequence[PathLike]


def is_module(source: Source) -> bool:
    return "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module)


def is_transformers_model(source: Source) -> bool:
    return (
        is_module(source)
        and "transformers" in sys.modules
        and isinstance(source, sys.modules["transformers"].PreTrainedModel)
    )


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
