"""Whatever stands for a model, as a file that the importers read."""

import contextlib
import io
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ._arrays import Inputs
from ._errors import Error
from ._sources import PathLike, Source, is_exported_program, is_module, is_transformers_model


def path_or_bytes(source: Source, example_inputs: Inputs = None) -> PathLike | bytes:
    if example_inputs is not None and not is_module(source):
        raise Error("example inputs are for a torch.nn.Module; other models declare their own")
    if isinstance(source, str | os.PathLike):
        return source
    if is_transformers_model(source) and example_inputs is None:
        from . import _transformers

        if source.config.is_encoder_decoder:
            raise Error("an encoder-decoder is two models; compile it, and open 'encoder' and 'decoder' by model_name")
        source = _transformers.export(source)["model"]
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


@contextlib.contextmanager
def files_of(source: Source, example_inputs: Inputs = None) -> Iterator[list[PathLike | bytes]]:
    """A transformers model may be several, each of which is named after its file."""
    if not is_transformers_model(source) or example_inputs is not None:
        yield [path_or_bytes(source, example_inputs)]
        return
    from . import _torch, _transformers

    with tempfile.TemporaryDirectory() as folder:
        paths: list[PathLike | bytes] = []
        for name, program in _transformers.export(source).items():
            paths.append(path := Path(folder, f"{name}.pt2"))
            with path.open("wb") as file:
                _torch.save(program, file)
        yield paths


def readable(file: PathLike | bytes) -> PathLike | io.BytesIO:
    """For a library that opens a path or reads a stream."""
    return io.BytesIO(file) if isinstance(file, bytes) else file
