"""A loaded model and its interface."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._arrays import Inputs
from ._files import path_or_bytes
from ._sources import PathLike, Plugins, Shapes, Source, load_options


@dataclass(frozen=True)
class TensorInfo:
    """An input or output as the model declares it."""

    name: str
    dtype: str
    """NumPy's name, such as "float32"."""
    shape: tuple[int | str | None, ...] | None
    """A dimension is a number, a symbol or None. The shape is None if not even the rank is declared."""
    quantization: dict[str, Any] | None = None
    """The keys are "scale", "zero_point" and "axis"."""


def declared(described: dict[str, Any], role: str) -> tuple[TensorInfo, ...]:
    """`described` is a model's entry in what `info` gives."""
    return tuple(
        TensorInfo(it["name"], it["dtype"], None if it["shape"] is None else tuple(it["shape"]), it["quantization"])
        for it in described[role]
    )


class Model:
    """An optimised graph and its weights. It never changes, and any number of sessions and threads may share it.

    `source` is the path or the bytes of an ONNX, TFLite, Caffe, .pt2 or .plumb file, an `onnx.ModelProto`, a
    `torch.export.ExportedProgram`, or a `torch.nn.Module` with `example_inputs`. A pickle holds the whole model.

    It owns its bytes, unless `mmap` maps a .plumb file, which nobody may then write into. `states` maps inputs to the
    outputs that a session feeds back to them.
    """

    def __init__(
        self,
        source: Source,
        example_inputs: Inputs = None,
        *,
        model_name: str = "",
        shapes: Shapes | None = None,
        weights: PathLike = "",
        plugins: Plugins = (),
        mmap: bool = False,
        states: Mapping[str, str] | None = None,
    ) -> None:
        options = load_options(model_name, shapes, weights, plugins)
        options.mmap = mmap
        options.states = dict(states or {})
        self._native = _native.load(path_or_bytes(source, example_inputs), options)

    @functools.cached_property
    def _described(self) -> dict[str, Any]:
        return self._native.describe()

    @property
    def name(self) -> str:
        return str(self._described["name"])

    @functools.cached_property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return declared(self._described, "inputs")

    @functools.cached_property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return declared(self._described, "outputs")

    @functools.cached_property
    def overridable(self) -> tuple[TensorInfo, ...]:
        """Stored values that a run may replace by name, and need not."""
        return declared(self._described, "overridable")

    def __getstate__(self) -> bytes:
        return self._native.save()

    def __setstate__(self, artifact: bytes) -> None:
        self._native = _native.restore(artifact)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(info.name for info in side) for side in (self.inputs, self.outputs))
        return f"<plumbnn.Model {self.name}: ({inputs}) -> ({outputs})>"
