"""Describing and compiling models."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _native
from ._arrays import Arranged, Inputs
from ._camera import PerChannel, Preprocessing
from ._errors import Error
from ._files import files_of, path_or_bytes
from ._model import TensorInfo, declared
from ._samples import as_samples
from ._session import session_options
from ._sources import Names, PathLike, Plugins, Shapes, Source, load_options, names_of, plugin_paths
from ._weights import weight_options

_INT8_EDGES = {
    "float": (False, False),
    "int8": (True, True),
    "int8-inputs": (True, False),
    "int8-outputs": (False, True),
}


class Calibration(NamedTuple):
    """Samples, and optionally other processes that tally them: given a job and the indices to leave out."""

    size: int
    read: Callable[[int], Arranged]
    spread: Callable[[bytes, list[int]], Iterable[bytes]] | None = None


class RemoteData:
    """Calibration data that lives in other processes."""

    def __init__(self, open: Callable[[Sequence[TensorInfo]], Calibration]) -> None:
        self.open = open


def devices(*, plugins: Plugins = ()) -> dict[str, Any]:
    """What `plumb devices --json` prints: each backend with its devices, or the reason why it is missing."""
    return _native.devices(plugin_paths(plugins))


def info(
    source: Source,
    example_inputs: Inputs = None,
    *,
    model_name: str = "",
    weights: PathLike = "",
    plugins: Plugins = (),
) -> dict[str, Any]:
    """What `plumb info --json` prints. Unsupported operators are listed, not raised."""
    return _native.info(path_or_bytes(source, example_inputs), load_options(model_name, None, weights, plugins))


def compile(
    source: Source,
    output: PathLike,
    example_inputs: Inputs = None,
    *,
    model_name: str = "",
    shapes: Shapes | None = None,
    weights: PathLike = "",
    plugins: Plugins = (),
    int8: bool = False,
    calibration: Inputs = None,
    calibration_method: str | None = None,
    percentile: float | None = None,
    min_sqnr: float | Mapping[str, float] | None = None,
    validation: Inputs = None,
    labels: Iterable[int] | None = None,
    keep_float: Names = (),
    io: str = "float",
    backends: Names = (),
    device: int = 0,
    precision: str = "fp32",
    tune: bool = False,
    qdq: bool = False,
    states: Mapping[str, str] | None = None,
    weight_format: str | None = None,
    sample_text: str | None = None,
    tokenizer: Any = None,
    sample_tokens: Any = None,
    input_format: str | Mapping[str, str] | None = None,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    bgr: bool = False,
    resize: str | None = None,
    frame_size: tuple[int, int] | None = None,
    pad_value: float | None = None,
    separate_planes: bool = False,
) -> dict[str, Any]:
    """Writes a .plumb file, or ONNX if `output` ends in ".onnx", and returns what `info` would say of it.

    The options are those of `plumb compile`. `calibration` is an array whose first axis counts samples, a mapping of
    such arrays by input name, or an iterable of samples, each in a form that `Session.run` takes, and so is
    `validation`. A mapping for `min_sqnr` gives the floors of the outputs that it names. The file also stores
    what each of `backends` compiles on this machine, for `device` and `precision`.

    `input_format` is one format, or one for each input that it names, and `frame_size` a width and a height.
    Calibration then takes the camera's uint8 frames too.

    A transformers model that generates needs no example inputs. `sample_text` stands in for `sample_tokens`, given a
    `tokenizer` of either Hugging Face package, or a tokenizer.json beside the source.
    """
    if io not in _INT8_EDGES:
        raise Error(f"io is one of {list(_INT8_EDGES)}, not {io!r}")
    given: dict[str, Any] = {
        "method": calibration_method,
        "percentile": percentile,
        "labels": None if labels is None else [int(label) for label in labels],
    }
    given |= {"output_min_sqnr": dict(min_sqnr)} if isinstance(min_sqnr, Mapping) else {"min_sqnr": min_sqnr}
    given = {name: value for name, value in given.items() if value is not None}
    if not int8 and (calibration is not None or validation is not None or given or keep_float or io != "float"):
        raise Error("calibration and the options of quantisation need int8=True")
    if int8 and calibration is None:
        raise Error("int8 needs calibration samples: without them any range would be a guess")
    target = session_options({"backends": names_of(backends), "device": device, "precision": precision})
    if not target.backends and (target.device, target.precision, tune) != (0, "fp32", False):
        raise Error("device, precision and tune need backends to compile for")
    load = load_options(model_name, shapes, weights, plugins)
    load.states = dict(states or {})
    compressed = weight_options(source, weight_format, sample_text, tokenizer, sample_tokens)
    settings = (output, load, target, tune, qdq)
    camera = Preprocessing(mean, std, bgr, resize, frame_size, pad_value, separate_planes)
    if input_format is None:
        camera.check_is_unused()
    if not int8 and input_format is None:
        with files_of(source, example_inputs) as files:
            return _native.compile(files, *settings, None, 0, None, None, 0, None, compressed, {})
    file = path_or_bytes(source, example_inputs)
    inputs = declared(_native.info(file, load)["models"][0], "inputs")
    formats = camera.formats({} if input_format is None else input_format, inputs)
    if not int8:
        return _native.compile([file], *settings, None, 0, None, None, 0, None, compressed, formats)
    options = _native.Int8Options()
    for name, value in given.items():
        setattr(options, name, value)
    options.keep_float = names_of(keep_float)
    options.int8_inputs, options.int8_outputs = _INT8_EDGES[io]
    judged = Calibration(0, lambda _: {}) if validation is None else _open_calibration(validation, inputs)
    if validation is not None and judged.size == 0:
        raise Error("the validation set holds no samples")
    samples = _open_calibration(calibration, inputs)
    return _native.compile([file], *settings, options, *samples, judged.size, judged.read, compressed, formats)


def _open_calibration(data: Inputs, inputs: Sequence[TensorInfo]) -> Calibration:
    if isinstance(data, RemoteData):
        return data.open(inputs)
    samples = as_samples(data, inputs)
    return Calibration(len(samples), samples.__getitem__)
