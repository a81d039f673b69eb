"""Running a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from . import _native
from ._arrays import Array, Inputs, arranged, by_name
from ._errors import Error
from ._model import Model, TensorInfo
from ._sources import Names, Plugins, Source, names_of, plugin_paths


class Outputs(dict[str, Array]):
    """A run's arrays by name, in declared order. A position works as a key too: `outputs[0]`."""

    __slots__ = ()

    if TYPE_CHECKING:

        def __getitem__(self, key: str | int) -> Array: ...

    def __missing__(self, key: object) -> Array:
        if isinstance(key, int) and -len(self) <= key < len(self):
            return list(self.values())[key]
        raise KeyError(f"there is no output {key!r}; the outputs are {list(self)}")


@dataclass(frozen=True)
class Layer:
    """One step of the plan. Its arrays are copies, under the names and in the layouts of the source model."""

    op: str
    nodes: list[str]
    """The source nodes that the step covers."""
    backend: str
    kernel: str
    inputs: dict[str, Array]
    """Without the weights."""
    outputs: dict[str, Array]
    """Empty before the step has run."""
    recomputed: list[str]
    """The outputs that the step fused away, which the reference kernels computed from its inputs."""


class Runtime:
    """Worker threads and GPU devices for several sessions, whose runs then take turns.

    `threads` is for the sessions that set none.
    """

    def __init__(self, threads: int = 0) -> None:
        self._threads = threads
        self._native = _native.Runtime(threads)

    def __reduce__(self) -> tuple[type[Self], tuple[int]]:
        return type(self), (self._threads,)


def session_options(settings: dict[str, Any]) -> _native.SessionOptions:
    options = _native.SessionOptions()
    for name, value in settings.items():
        try:
            setattr(options, name, value._native if isinstance(value, Runtime) else value)
        except TypeError:
            raise TypeError(f"{name} cannot be {value!r}") from None
    return options


class Session:
    """Runs a model. Threads that share a session take turns; to run at once, give each a session of one `Model`.

    `model` is a `Model`, or anything that `Model` takes. The options are those of `plumb run`.
    """

    def __init__(
        self,
        model: Model | Source,
        example_inputs: Inputs = None,
        *,
        backends: Names = "cpu",
        fallback: bool = True,
        device: int = 0,
        threads: int = 0,
        precision: str = "fp32",
        isa: str = "",
        pin_cpu: Names = (),
        self_test: bool = False,
        plugins: Plugins = (),
        seed: int | None = None,
        trusted: bool = False,
        runtime: Runtime | None = None,
    ) -> None:
        settings = {
            "backends": names_of(backends),
            "fallback": fallback,
            "device": device,
            "threads": threads,
            "precision": precision,
            "isa": isa,
            "pin_cpu": names_of(pin_cpu),
            "self_test": self_test,
            "plugins": plugin_paths(plugins),
            "seed": seed,
            "trusted": trusted,
            "runtime": runtime,
        }
        if not isinstance(model, Model):
            model = Model(model, example_inputs, plugins=plugins)
        elif example_inputs is not None:
            raise Error("example inputs are for a torch.nn.Module, not for a Model")
        self.__setstate__((model, settings))

    def run(self, /, *inputs: Inputs, **named: Any) -> Outputs:
        """Takes `run(a, b)`, `run([a, b])`, `run(x=a, y=b)` or `run({"x": a, "y": b})`."""
        given = arranged(inputs[0]) if len(inputs) == 1 else inputs
        if named:
            earlier = by_name(given, self._input_names) if given else {}
            if earlier and (twice := earlier.keys() & named.keys()):
                raise Error(f"input '{twice.pop()}' is given twice")
            given = earlier | named
        outputs = Outputs()
        self._native.run(given, outputs, None)
        return outputs

    def run_into(self, inputs: Inputs, buffers: Mapping[str, Array] | Sequence[Array | None]) -> Outputs:
        """`run`, which writes outputs into the caller's arrays, by name or by position. The others are new."""
        names = [info.name for info in self._model.outputs]
        if not isinstance(buffers, Mapping):
            if len(buffers) != len(names):
                raise Error(f"there are {len(buffers)} buffers, but the outputs are {names}")
            buffers = {name: buffer for name, buffer in zip(names, buffers, strict=True) if buffer is not None}
        if unknown := buffers.keys() - set(names):
            raise Error(f"there is no output {unknown.pop()!r}; the outputs are {names}")
        outputs = Outputs()
        self._native.run_into(arranged(inputs), [buffers.get(name) for name in names], outputs)
        outputs.update(buffers)
        return outputs

    def run_layers(
        self,
        inputs: Inputs,
        *,
        before: Callable[[Layer], object] | None = None,
        after: Callable[[Layer], object] | None = None,
        recompute_fused: bool = False,
    ) -> Outputs:
        """Runs the same plan as `run`, and shows each step. What a callback raises is raised when the run has ended.

        With `recompute_fused`, `after` also gets the tensors inside a fused step.
        """
        outputs = Outputs()
        self._native.run_layers(arranged(inputs), outputs, _watcher(before), _watcher(after), recompute_fused)
        return outputs

    def cancel(self) -> None:
        """Makes the runs that other threads have begun raise an `Error` whose code is "cancelled"."""
        self._native.cancel()

    def reset_variables(self) -> None:
        """Gives the variables that a streaming model keeps between runs their initial values again."""
        self._native.reset_variables()

    def close(self) -> None:
        """Frees the threads and working memory now, rather than with the last reference. Outputs stay valid."""
        self._native.close()

    @property
    def model(self) -> Model:
        return self._model

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._model.inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._model.outputs

    @property
    def backends(self) -> list[str]:
        """Those in use, in order of preference."""
        return self._native.backends()

    @property
    def placement(self) -> dict[str, int]:
        """How many nodes each backend executed in the latest run."""
        return self._native.placement()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Model, dict[str, Any]]:
        return self._model, self._settings

    def __setstate__(self, state: tuple[Model, dict[str, Any]]) -> None:
        self._model, self._settings = state
        self._native = _native.Session(self._model._native, session_options(self._settings))
        self._input_names = [info.name for info in self._model.inputs]


def _watcher(callback: Callable[[Layer], object] | None) -> Callable[..., object] | None:
    return None if callback is None else lambda *fields: callback(Layer(*fields))
