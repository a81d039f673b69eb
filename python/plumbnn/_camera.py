"""The options of `compile` that put a camera's preprocessing into the model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from . import _native
from ._errors import Error
from ._model import TensorInfo

PerChannel = float | Sequence[float]


class Preprocessing(NamedTuple):
    mean: PerChannel | None
    std: PerChannel | None
    bgr: bool
    resize: str | None
    frame_size: tuple[int, int] | None
    pad_value: float | None
    separate_planes: bool

    def check_is_unused(self) -> None:
        for name, value in self._asdict().items():
            if value is not None and value is not False:
                raise Error(f"{name} needs input_format")

    def formats(self, pixels: str | Mapping[str, str], inputs: Sequence[TensorInfo]) -> dict[str, _native.InputFormat]:
        if isinstance(pixels, str):
            if len(inputs) != 1:
                names = [info.name for info in inputs]
                raise Error(f"input_format must map names to formats, since the inputs are {names}")
            pixels = {inputs[0].name: pixels}
        return {name: self._format(word) for name, word in pixels.items()}

    def _format(self, pixels: str) -> _native.InputFormat:
        result = _native.InputFormat(pixels, self.resize or "none", self.bgr)
        result.mean, result.std = ([] if it is None else np.ravel(it).tolist() for it in (self.mean, self.std))
        result.separate_planes = self.separate_planes
        if self.frame_size is not None:
            if np.shape(self.frame_size) != (2,):
                raise Error(f"frame_size is a width and a height, as in (1280, 720), not {self.frame_size!r}")
            result.frame_width, result.frame_height = map(int, self.frame_size)
        if self.pad_value is not None:
            if (self.resize or "").lower() != "letterbox":
                raise Error('pad_value needs resize="letterbox"')
            result.pad_value = self.pad_value
        return result
