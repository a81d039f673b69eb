"""Checking a model layer by layer."""

import os
from typing import Any

from . import _native
from ._arrays import Inputs, arranged
from ._errors import Error
from ._files import path_or_bytes, readable
from ._frameworks import FRAMEWORKS, Framework
from ._session import session_options
from ._sources import (
    Names,
    PathLike,
    Plugins,
    Source,
    is_exported_program,
    is_module,
    load_options,
    names_of,
    plugin_paths,
)

_OUTPUTS_ONLY = (
    "only the outputs were compared with the module: for the layers PyTorch must open the .pt2 file, which can run "
    "code in it; pass trusted=True if you trust the file"
)


class Report(dict[str, Any]):
    """The result of a check, with the keys of `plumb verify --json`. It is true only if the check passed."""

    @property
    def ok(self) -> bool:
        return bool(self["ok"])

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        lines = [f"interface: {change}" for change in self["interface_changes"]]
        lines += [f"finding: {it['kind']} at '{it['tensor']}': {it['message']}" for it in self["findings"]]
        lines += [f"note: {note}" for note in self["notes"]]
        verdict = "PASS" if self.ok else "FAIL"
        if self["not_compared"]:
            verdict += f" (outputs not compared: {', '.join(map(repr, self['not_compared']))})"
        return "\n".join([*lines, verdict])


def verify(
    source: Source,
    inputs: Inputs = None,
    *,
    against: Source = None,
    backends: Names = (),
    device: int = 0,
    precision: str = "fp32",
    model_name: str = "",
    weights: PathLike = "",
    plugins: Plugins = (),
    report: PathLike = "",
    trusted: bool = False,
) -> Report:
    """Checks each step of the plan that ships, on each of `backends` (by default, all that are present).

    `against` is the source of an artifact, or the model's own framework: "onnxruntime", "litert" or a
    `torch.nn.Module`. A framework also checks the importer, tensor by tensor. Without `inputs`, a stored self-test's
    are used, or else random ones. `report` names an HTML page to write.

    `trusted` lets the file's code run: what an artifact stores for a backend, and the pickles of a .pt2 file, which
    PyTorch must open to give the layers. Without it, a module checks a .pt2 file by its outputs.
    """
    if is_module(source):
        from . import _torch

        against = source if against is None else against
        source, inputs = _torch.export(source, inputs), _torch.tensors_of(_torch.as_call(inputs))
    options: dict[str, Any] = {"device": device, "precision": precision, "model_name": model_name, "weights": weights}
    verifier = open_verifier(
        source, against, backends=backends, plugins=plugins, page=report, trusted=trusted, **options
    )
    return verifier.check(inputs, report)


def is_framework(against: Source) -> bool:
    return isinstance(against, str) and against.lower() in FRAMEWORKS


class Verifier:
    """A model and its truth, opened once for any number of samples."""

    def __init__(self, subject: _native.Subject, options: _native.SessionOptions) -> None:
        self._subject = subject
        self._options = options
        self._framework: Framework | None = None
        self._notes: list[str] = []
        self.described = subject.model().describe()

    def compare_with(self, against: Source, source: Source, file: PathLike | bytes) -> None:
        """`against` is a framework's name or a module, and `file` holds `source`."""
        if self._subject.is_artifact():
            raise Error("a framework reads the source model: verify that against it, then the artifact against that")
        wanted = set(self._subject.tensor_names())
        given_format = self.described["provenance"]["source_format"]
        if is_module(against):
            from . import _torch

            program = source if is_exported_program(source) else None
            if program is None and given_format == "pt2" and self._options.trusted:
                program = _torch.load(readable(file))
            unopened_pt2 = readable(file) if program is None and given_format == "pt2" else ""
            if unopened_pt2:
                self._notes.append(_OUTPUTS_ONLY)
            outputs = [output["name"] for output in self.described["outputs"]]
            self._framework = _torch.open_module(against, program, outputs, wanted, unopened_pt2)
            return
        its_format, open_framework = FRAMEWORKS[against.lower()]
        if given_format != its_format:
            raise Error(f"{against} reads {its_format} files, but the model's format is {given_format}")
        self._framework = open_framework(file, wanted)

    def check(self, inputs: Inputs, page: PathLike = "") -> Report:
        subject, made_up = self._subject, False
        if inputs is None:
            inputs, made_up = subject.default_inputs()
        given, foreign = arranged(inputs), {}
        if self._framework is not None:
            names = [it["name"] for it in self.described["inputs"] + self.described["overridable"]]
            arrays = zip(names, subject.arrange(given), strict=False)
            foreign = self._framework({name: array for name, array in arrays if array is not None})
        result = Report(subject.check(given, made_up, foreign, self._options, page))
        result["notes"] += self._notes
        if foreign:
            result["notes"].append(f"{len(foreign)} tensors of the framework were compared with the imported graph's")
        if made_up:
            result["notes"].append(
                "no inputs were given, so they are seeded random values, with 1 for a free dimension"
            )
        return result


def open_verifier(
    source: Source,
    against: Source,
    *,
    backends: Names,
    plugins: Plugins = (),
    model_name: str = "",
    weights: PathLike = "",
    page: PathLike = "",
    **settings: Any,
) -> Verifier:
    options = session_options({"backends": names_of(backends), "plugins": plugin_paths(plugins), **settings})
    has_framework = is_framework(against) or is_module(against)
    if isinstance(against, str) and not has_framework and not os.path.lexists(against):
        raise Error(f"against is a model file, a torch.nn.Module or one of {list(FRAMEWORKS)}, not {against!r}", "io")
    file, truth = path_or_bytes(source), path_or_bytes("" if against is None or has_framework else against)
    verifier = Verifier(
        _native.load_subject(file, truth, load_options(model_name, None, weights, plugins), page), options
    )
    if has_framework:
        verifier.compare_with(against, source, file)
    return verifier
