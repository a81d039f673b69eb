"""Inference, calibration and verification over a Ray Data set: `pip install plumbnn[ray]`.

A row is one sample, with a column for each input. Rows run one at a time, so no result depends on how Ray cuts the set.
"""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _compile, _native
from ._arrays import Array
from ._errors import Error, import_optional
from ._model import TensorInfo, declared
from ._samples import Rows
from ._session import Session
from ._sources import Names, PathLike, Source
from ._verify import Report, is_framework, open_verifier

__all__ = ["compile", "run", "verify"]

_ray = import_optional("ray", "'plumbnn[ray]'")
_data = import_optional("ray.data", "'plumbnn[ray]'")

_Columns = dict[str, Array]
_LISTED_FAILURES = 100


def run(session: Session, dataset: Any, *, workers: int | None = None, **options: Any) -> Any:
    """The data set with each row's inputs replaced by its outputs. Other columns stay.

    Each worker gets a copy of `session`, and a CPU for each of its `threads`, by default 1. Without `workers`, Ray
    chooses their number. Further keywords go to `Dataset.map_batches`.
    """
    model, settings = session.__getstate__()
    settings = settings | {"threads": settings["threads"] or 1}
    defaults = {"compute": _data.ActorPoolStrategy(size=workers), "num_cpus": settings["threads"], "batch_size": None}
    arguments = (_ray.put(model), settings)
    return dataset.map_batches(_Inference, fn_constructor_args=arguments, batch_format="numpy", **defaults | options)


def compile(source: Source, output: PathLike, dataset: Any, **options: Any) -> dict[str, Any]:
    """`plumbnn.compile(source, output, int8=True, **options)`, calibrated on the data set.

    The workers gather the statistics. This process merges them, and judges the result on the held-out samples.
    """
    data = _compile.RemoteData(lambda inputs: _calibration(_Blocks(dataset), inputs))
    return _compile.compile(source, output, calibration=data, **{"int8": True, **options})


def verify(source: Source, dataset: Any, *, against: Source = None, backends: Names = "cpu", **options: Any) -> Report:
    """`plumbnn.verify` on every row.

    The report counts the "samples" and those that "failed", and gives the "worst_error" of each tensor. It lists the
    "findings" of the first failures, each with its "sample".
    """
    sent = _ray.put((_portable(source), against if is_framework(against) else _portable(against)))
    settings = {"backends": backends, "threads": 1, **options}
    total = _empty_report()
    task = _ray.remote(_verify_block)
    for part in _results([task.remote(sent, settings, block, rows) for block, rows in _Blocks(dataset)]):
        _merge(total, part)
    if total["samples"] == 0:
        raise Error("the data set is empty, so nothing was verified")
    return total


class _Inference:
    def __init__(self, model: Any, settings: dict[str, Any]) -> None:
        self._session = Session(_ray.get(model), **settings)

    def __call__(self, columns: _Columns) -> dict[str, Any]:
        rows = Rows(columns, self._session.inputs)
        results: dict[str, list[Array]] = {output.name: [] for output in self._session.outputs}
        for index in range(len(rows)):
            self._session.reset_variables()
            for name, array in self._session.run(rows[index]).items():
                results[name].append(_without_batch_axis(name, array) if rows.lack_batch_axis else array)
        kept = {name: column for name, column in columns.items() if name not in rows.sources}
        if clashes := kept.keys() & results.keys():
            raise Error(f"output '{clashes.pop()}' would replace the column of that name; rename the column")
        return kept | {name: _as_column(arrays) for name, arrays in results.items()}


def _without_batch_axis(name: str, array: Array) -> Array:
    if array.shape[:1] != (1,):
        raise Error(f"output '{name}' of shape {array.shape} has no batch axis, so give each row the inputs' full rank")
    return array.reshape(array.shape[1:])


def _as_column(arrays: list[Array]) -> Any:
    """Ray takes arrays of different shapes as a list."""
    return np.stack(arrays) if len({array.shape for array in arrays}) == 1 else arrays


class _Blocks:
    """A data set in Ray's object store, as columns in a fixed order, so that every row has an index."""

    def __init__(self, dataset: Any) -> None:
        ordered = _data.Dataset.copy(dataset, _deep_copy=True)
        ordered.context.execution_options.preserve_order = True
        blocks = ordered.materialize().to_numpy_refs()
        count = _ray.remote(_count_rows)
        ends = itertools.accumulate(_get([count.remote(block) for block in blocks]), initial=0)
        spans = itertools.starmap(range, itertools.pairwise(ends))
        self._blocks = [(block, rows) for block, rows in zip(blocks, spans, strict=True) if rows]

    def __iter__(self) -> Iterator[tuple[Any, range]]:
        return iter(self._blocks)


def _get(references: Any) -> Any:
    """Raises a worker's `Error` as it would be raised here."""
    try:
        return _ray.get(references)
    except _ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, Error):
            raise error.cause from None
        raise


def _results(references: list[Any]) -> Iterator[Any]:
    """In order, so that merging them is reproducible, and one at a time."""
    references.reverse()
    try:
        while references:
            yield _get(references.pop())
    finally:
        for reference in references:
            _ray.cancel(reference)


def _count_rows(columns: _Columns) -> int:
    return len(next(iter(columns.values()), ()))


def _calibration(blocks: _Blocks, inputs: Sequence[TensorInfo]) -> _compile.Calibration:
    read_row, tally = _ray.remote(_read_row), _ray.remote(_tally_block)

    def read(index: int) -> _Columns:
        block, rows = next((block, rows) for block, rows in blocks if index in rows)
        sample: _Columns = _get(read_row.remote(block, inputs, index - rows.start))
        return sample

    def spread(job: bytes, held_out: list[int]) -> Iterator[bytes]:
        sent = _ray.put(job)
        return _results([tally.remote(sent, inputs, block, rows, set(held_out)) for block, rows in blocks])

    return _compile.Calibration(sum(len(rows) for _, rows in blocks), read, spread)


def _read_row(columns: _Columns, inputs: Sequence[TensorInfo], index: int) -> _Columns:
    return Rows(columns, inputs)[index]


def _tally_block(job: bytes, inputs: Sequence[TensorInfo], columns: _Columns, rows: range, held_out: set[int]) -> bytes:
    samples = Rows(columns, inputs)
    indices = [index for index in rows if index not in held_out]
    return _native.tally(job, indices, lambda index: samples[index - rows.start])


def _portable(source: Source) -> Source:
    """The workers need not see this machine's files."""
    if not isinstance(source, str | os.PathLike):
        return source
    try:
        return Path(source).read_bytes()
    except OSError as error:
        raise Error(f"cannot read '{source}': {error.strerror}", "io") from None


def _empty_report() -> Report:
    return Report(
        ok=True, samples=0, failed=0, worst_error={}, interface_changes=[], findings=[], not_compared=[], notes=[]
    )


def _verify_block(models: tuple[Source, Source], settings: dict[str, Any], columns: _Columns, rows: range) -> Report:
    total = _empty_report()
    verifier = open_verifier(*models, **settings)
    samples = Rows(columns, declared(verifier.described, "inputs"))
    for index in rows:
        _merge(total, _summary(verifier.check(samples[index - rows.start]), index))
    return total


def _summary(report: Report, index: int) -> Report:
    checks = [check for backend in report["backends"] for check in backend["steps"] + backend["outputs"]]
    errors = [(check["tensor"], check["total_error"]) for check in checks]
    errors += [(row["tensor"], row["error"]) for row in report["compared"]]
    known = sorted((error, tensor) for tensor, error in errors if error is not None)
    return Report(
        report,
        samples=1,
        failed=int(not report.ok),
        worst_error={tensor: error for error, tensor in known},
        findings=[{"sample": index, **finding} for finding in report["findings"]],
    )


def _merge(total: Report, part: Report) -> None:
    total["ok"] = total.ok and part.ok
    total["samples"] += part["samples"]
    total["failed"] += part["failed"]
    for tensor, error in part["worst_error"].items():
        total["worst_error"][tensor] = max(error, total["worst_error"].get(tensor, 0))
    for key in ("interface_changes", "findings", "not_compared", "notes"):
        total[key] = (total[key] + [item for item in part[key] if item not in total[key]])[:_LISTED_FAILURES]
