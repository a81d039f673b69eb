"""Data sets as columns: an array for each input, whose first axis counts the samples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import Array, Inputs, arranged
from ._errors import Error
from ._model import TensorInfo


class Rows:
    """Reads samples from columns. Columns that are no input, such as labels, are passed over."""

    def __init__(self, columns: Mapping[str, Any], inputs: Sequence[TensorInfo]) -> None:
        names = [info.name for info in inputs]
        self.sources = list(columns) if len(columns) == len(names) == 1 else names
        if missing := [name for name in self.sources if name not in columns]:
            raise Error(f"the data has the columns {list(columns)}, but none for input '{missing[0]}'")
        self._columns = [(info, columns[source]) for info, source in zip(inputs, self.sources, strict=True)]
        counts = {info.name: len(column) for info, column in self._columns}
        if len(set(counts.values())) != 1:
            raise Error(f"every input needs the same number of samples, but they have {counts}")
        self._count = counts[names[0]]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> dict[str, Array]:
        return {info.name: _whole(column[index], info) for info, column in self._columns}

    @property
    def lack_batch_axis(self) -> bool:
        return any(_lacks_batch_axis(column[0], info) for info, column in self._columns)


def _lacks_batch_axis(row: Any, info: TensorInfo) -> bool:
    return info.shape is None or np.ndim(row) == len(info.shape) - 1


def _whole(row: Any, info: TensorInfo) -> Array:
    array = np.asarray(row)
    return array[np.newaxis] if _lacks_batch_axis(array, info) else array


class Batches:
    """Joins rows for a model whose batch is fixed. Those left over are passed over."""

    def __init__(self, rows: Rows, size: int) -> None:
        if len(rows) < size:
            raise Error(f"the model takes {size} samples at a time, but the data has {len(rows)}")
        self._rows, self._size = rows, size

    def __len__(self) -> int:
        return len(self._rows) // self._size

    def __getitem__(self, index: int) -> dict[str, Array]:
        rows = [self._rows[index * self._size + i] for i in range(self._size)]
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def _batched(rows: Rows, inputs: Sequence[TensorInfo]) -> Rows | Batches:
    size, *others = {info.shape[0] if info.shape else None for info in inputs}
    if others or not isinstance(size, int) or size < 2 or len(rows) == 0 or not rows.lack_batch_axis:
        return rows
    return Batches(rows, size)


def as_samples(data: Inputs, inputs: Sequence[TensorInfo]) -> Rows | Batches | list[Any]:
    """`data` is one column, a mapping of columns, or an iterable of samples."""
    if isinstance(data, Mapping):
        return _batched(Rows(data, inputs), inputs)
    if hasattr(data, "__dlpack__"):
        return _batched(Rows({"data": data}, inputs), inputs)
    if isinstance(data, str | bytes) or not hasattr(data, "__iter__"):
        raise TypeError(f"calibration takes arrays or samples, not {data!r}; `plumb compile` reads files and folders")
    return [arranged(sample) for sample in data]
