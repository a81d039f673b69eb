"""ONNX Runtime's interface on Plumb: `import plumbnn.ort as ort`."""

import enum
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _files, _native
from ._arrays import Array
from ._errors import Error, warn
from ._model import Model, TensorInfo
from ._ort_options import added_initializers, empty_native_session, is_foreign, refuse_adapters, refuse_fixed
from ._ort_values import IOBinding, OrtValue, own_value, tensor_type
from ._session import Session
from ._sources import Source

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
# The release of ONNX Runtime whose interface this follows: libraries compare it with that package's numbers.
__version__ = "1.32.0"

_CPU = "CPUExecutionProvider"


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Threads, initializers and overrides by name have an effect. The others only tune ONNX Runtime."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: int = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: int = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False, compare=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False, compare=False)
    _initializers: dict[str, Array] = field(default_factory=dict, init=False, repr=False, compare=False)

    def add_initializer(self, name: str, ort_value: Any) -> None:
        """Replaces an overridable initializer. For any other name, making a session is an error."""
        self._initializers[name] = own_value(ort_value).numpy().copy()

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int) -> None:
        """Inputs must then have this size wherever they declare that symbol."""
        self._sizes[dim_name] = dim_value

    def add_free_dimension_override_by_denotation(self, dim_denotation: str, dim_value: int) -> None:
        """Has no effect: each run is planned for the sizes of its inputs anyway."""

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Has no effect."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise Error(f"the session options have no entry {key!r}")
        return self._entries[key]


@dataclass
class RunOptions:
    """Setting `terminate`, from any thread, ends each run that has these options."""

    log_severity_level: int = -1
    terminate: bool = False


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    # ONNX Runtime's value for a model without a version.
    version: int = 2**63 - 1
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


class InferenceSession:
    """Takes any model that Plumb reads. Threads that share it run at once, as with ONNX Runtime's.

    Further keywords are those of `plumbnn.Session`, such as `backends="vulkan,cpu"`.
    """

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: Any = None,
        providers: Sequence[str | tuple[str, Any]] | None = None,
        provider_options: Any = None,
        *,
        disabled_optimizers: Any = None,
        enable_fallback: Any = None,
        **options: Any,
    ) -> None:
        self._session_options = sess_options or SessionOptions()
        self._options = {"threads": self._session_options.intra_op_num_threads, **options}
        file = _files.path_or_bytes(path_or_bytes)
        self._model = Model(file, plugins=options.get("plugins", ()))
        # Libraries read these two of ONNX Runtime's sessions.
        self._model_path = None if isinstance(file, bytes) else os.fspath(file)
        self._model_bytes = file if isinstance(file, bytes) else None
        self._sizes: dict[str, int] = dict(getattr(self._session_options, "_sizes", {}))
        metadata = _native.onnx_metadata(file)
        self._initializers = self._added_initializers(metadata.pop("initializers", []))
        self._metadata = ModelMetadata(**metadata)
        self._output_names = [output.name for output in self._model.outputs]
        self._idle = [Session(self._model, **self._options)]
        self.set_providers(providers)

    def _added_initializers(self, stored: list[str]) -> dict[str, Array]:
        options, overridable = self._session_options, [info.name for info in self._model.overridable]
        if is_foreign(options, "SessionOptions"):
            added = added_initializers(options, list(dict.fromkeys(filter(None, stored + overridable))))
        else:
            added = dict(getattr(options, "_initializers", {}))
        for name in added.keys() - overridable:
            refuse_fixed(name)
        return added

    @property
    def _sess(self) -> Any:
        """`onnxruntime.IOBinding(session)` reads this, and optimum makes one even with binding off."""
        return empty_native_session()

    def _check_overridden_sizes(self, feed: Mapping[str, Any]) -> None:
        for info in self._model.inputs:
            for axis, (symbol, size) in enumerate(
                zip(info.shape or (), np.shape(feed.get(info.name, 0)), strict=False)
            ):
                if isinstance(symbol, str) and self._sizes.get(symbol, size) != size:
                    raise Error(
                        f"input '{info.name}' has {size} on axis {axis}, "
                        f"but the session options fix '{symbol}' at {self._sizes[symbol]}"
                    )

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Array]:
        if run_options is not None and self._model.overridable and is_foreign(run_options, "RunOptions"):
            refuse_adapters(run_options)
        if self._sizes:
            self._check_overridden_sizes(input_feed)
        if self._initializers:
            input_feed = {**self._initializers, **input_feed}
        try:
            session = self._idle.pop()
        except IndexError:
            session = Session(self._model, **self._options)
        outputs: dict[str, Array] = {}
        try:
            session._native.run(input_feed if type(input_feed) is dict else dict(input_feed), outputs, run_options)
        finally:
            self._idle.append(session)
        try:
            return [outputs[name] for name in output_names or self._output_names]
        except KeyError as error:
            raise Error(f"there is no output named {error}; the outputs are {self._output_names}") from None

    def run_with_ort_values(
        self, output_names: Sequence[str] | None, input_dict_ort_values: Mapping[str, Any], run_options: Any = None
    ) -> list[OrtValue]:
        feed = {name: own_value(value).numpy() for name, value in input_dict_ort_values.items()}
        return [OrtValue(array) for array in self.run(output_names, feed, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        if not isinstance(iobinding, IOBinding):
            raise Error("the binding is ONNX Runtime's own; set onnxruntime.IOBinding = plumbnn.ort.IOBinding too")
        iobinding._run(self, run_options)

    def get_inputs(self) -> list[NodeArg]:
        return _node_args(self._model.inputs, self._sizes)

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._model.outputs, self._sizes)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _node_args(self._model.overridable, self._sizes)

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> Any:
        return self._session_options

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_CPU: {}}

    def set_providers(
        self, providers: Sequence[str | tuple[str, Any]] | None = None, provider_options: Any = None
    ) -> None:
        names = [provider if isinstance(provider, str) else provider[0] for provider in providers or ()]
        if others := [name for name in names if name != _CPU]:
            warn(f"Plumb has no provider {others[0]}, so it is skipped; for a GPU, pass backends='vulkan,opencl,cpu'")

    def disable_fallback(self) -> None:
        """Has no effect, since there is one provider."""

    def enable_fallback(self) -> None:
        """Has no effect, since there is one provider."""


def get_available_providers() -> list[str]:
    return [_CPU]


def get_all_providers() -> list[str]:
    return [_CPU]


def get_version_string() -> str:
    return __version__


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Plumb logs nothing: its warnings go through the `warnings` module."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Plumb logs nothing."""


def disable_telemetry_events() -> None:
    """Plumb sends none."""


def _node_args(infos: Sequence[TensorInfo], sizes: Mapping[Any, int]) -> list[NodeArg]:
    return [NodeArg(it.name, tensor_type(it.dtype), [sizes.get(dim, dim) for dim in it.shape or ()]) for it in infos]
