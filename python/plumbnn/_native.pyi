from collections.abc import Callable, Iterable
from typing import Any

from ._arrays import Arranged, Array
from ._sources import PathLike

version: str

class LoadOptions:
    model_name: str
    shapes: dict[str, list[int]]
    weights: str
    mmap: bool
    states: dict[str, str]
    plugins: list[str]

class Int8Options:
    method: str
    percentile: float
    min_sqnr: float
    output_min_sqnr: dict[str, float]
    labels: list[int]
    keep_float: list[str]
    int8_inputs: bool
    int8_outputs: bool

class InputFormat:
    def __init__(self, pixels: str, resize: str, bgr: bool, /) -> None: ...
    mean: list[float]
    std: list[float]
    frame_width: int
    frame_height: int
    pad_value: float
    separate_planes: bool

class WeightOptions:
    def __init__(self, format: str, sample_tokens: list[int], /) -> None: ...

class Runtime:
    def __init__(self, threads: int, /) -> None: ...

class SessionOptions:
    backends: list[str]
    fallback: bool
    threads: int
    isa: str
    device: int
    pin_cpu: list[str]
    self_test: bool
    seed: int | None
    trusted: bool
    runtime: Runtime | None
    plugins: list[str]
    precision: str

class Model:
    def describe(self) -> dict[str, Any]: ...
    def save(self) -> bytes: ...

class Session:
    def __init__(self, model: Model, options: SessionOptions, /) -> None: ...
    def run(self, inputs: Arranged, results: dict[str, Array], run_options: object, /) -> None: ...
    def run_into(self, inputs: Arranged, buffers: list[Array | None], results: dict[str, Array], /) -> None: ...
    def cancel(self) -> None: ...
    def run_layers(
        self,
        inputs: Arranged,
        results: dict[str, Array],
        before: Callable[..., object] | None,
        after: Callable[..., object] | None,
        recompute_fused: bool,
        /,
    ) -> None: ...
    def reset_variables(self) -> None: ...
    def placement(self) -> dict[str, int]: ...
    def backends(self) -> list[str]: ...
    def close(self) -> None: ...

class Sampling:
    def __init__(
        self,
        temperature: float,
        top_k: int,
        top_p: float,
        min_p: float,
        repetition_penalty: float,
        suppressed: list[int],
        seed: int | None,
        /,
    ) -> None: ...

class Generator:
    def __init__(self, model: Model, options: SessionOptions, capacity: int, precision: str, /) -> None: ...
    def feed(self, tokens: list[int], all_logits: bool, /) -> Array: ...
    def next(self, sampling: Sampling, /) -> int: ...
    def truncate(self, length: int, /) -> None: ...
    def attend_to(self, encoder_output: Any, /) -> None: ...
    def tokens(self) -> list[int]: ...
    def capacity(self) -> int: ...
    def close(self) -> None: ...

class Subject:
    def model(self) -> Model: ...
    def is_artifact(self) -> bool: ...
    def tensor_names(self) -> list[str]: ...
    def arrange(self, inputs: Arranged, /) -> list[Array | None]: ...
    def default_inputs(self) -> tuple[list[Array | None], bool]: ...
    def check(
        self, inputs: Arranged, made_up: bool, foreign: dict[str, Any], options: SessionOptions, page: PathLike, /
    ) -> dict[str, Any]: ...

def load(file: PathLike | bytes, options: LoadOptions, /) -> Model: ...
def restore(artifact: bytes, /) -> Model: ...
def info(file: PathLike | bytes, options: LoadOptions, /) -> dict[str, Any]: ...
def devices(plugins: list[str], /) -> dict[str, Any]: ...
def compile(
    sources: list[PathLike | bytes],
    output: PathLike,
    load: LoadOptions,
    target: SessionOptions,
    tune: bool,
    qdq: bool,
    int8: Int8Options | None,
    count: int,
    read: Callable[[int], Arranged] | None,
    spread: Callable[[bytes, list[int]], Iterable[bytes]] | None,
    validation_count: int,
    read_validation: Callable[[int], Arranged] | None,
    weights: WeightOptions | None,
    input_formats: dict[str, InputFormat],
    /,
) -> dict[str, Any]: ...
def tally(job: bytes, indices: list[int], read: Callable[[int], Arranged], /) -> bytes: ...
def onnx_metadata(file: PathLike | bytes, /) -> dict[str, Any]: ...
def load_subject(
    model: PathLike | bytes, against: PathLike | bytes, options: LoadOptions, page: PathLike, /
) -> Subject: ...
