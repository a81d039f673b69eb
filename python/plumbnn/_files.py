"""Whatever stands for a model, as a file that the importers read."""

import io
import os

from ._arrays import Inputs
from ._errors import Error
from ._sources import PathLike, Source, is_exported_program, is_module


def path_or_bytes(source: Source, example_inputs: Inputs = None) -> PathLike | bytes:
    if example_inputs is not None and not is_module(source):
        raise Error("example inputs are for a torch.nn.Module; other models declare their own")
    if isinstance(source, str | os.PathLike):
        return source
    if is_module(source) or is_exported_program(source):
        from . import _torch

        archive = io.BytesIO()
        _torch.save(_torch.export(source, example_inputs) if is_module(source) else source, archive)
        return archive.getvalue()
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if hasattr(source, "SerializeToString"):
        return bytes(source.SerializeToString())
    raise TypeError(f"a model is a path, bytes, a ModelProto or a torch.nn.Module, not {type(source).__name__}")


def readable(file: PathLike | bytes) -> PathLike | io.BytesIO:
    """For a library that opens a path or reads a stream."""
    return io.BytesIO(file) if isinstance(file, bytes) else file
