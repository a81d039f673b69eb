"""The runtimes that Plumb is compared with. Each module imports its runtime and offers `load`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from outputs import Tensors


@dataclass(frozen=True)
class Request:
    file: Path
    inputs: Tensors
    output_shapes: dict[str, tuple[int, ...]]
    threads: int
    setting: str
    fp16: bool = False  # storage and arithmetic, on a processor that has them


@dataclass(frozen=True)
class Loaded:
    """`infer` is what is timed, so it does as little in Python as the runtime's API allows."""

    infer: Callable[[], object]
    infer_and_fetch: Callable[[], Tensors]
