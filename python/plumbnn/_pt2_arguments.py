"""The arguments that a .pt2 file's program takes, from its JSON alone. PyTorch's own reader runs code from the file."""

import collections
import json
import zipfile
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any, BinaryIO

from ._errors import Error
from ._sources import PathLike


def read_arguments(file: PathLike | BinaryIO) -> Callable[[list[Any]], Any]:
    """The result puts tensors among the numbers and containers of the export, as `(args, kwargs)`."""
    with zipfile.ZipFile(file) as archive:
        programs = sorted(name for name in archive.namelist() if PurePosixPath(name).match("models/*.json"))
        usual = [name for name in programs if name.endswith("models/model.json")]
        module = json.loads(archive.read((usual or programs)[0]))["graph_module"]
    _, tree = json.loads(module["module_call_graph"][0]["signature"]["in_spec"])

    def leaves(tensors: Iterator[Any]) -> Iterator[Any]:
        for spec in module["signature"]["input_specs"]:
            if "user_input" in spec:
                yield next(tensors)
            elif "constant_input" in spec:
                ((kind, value),) = spec["constant_input"]["value"].items()
                # JSON has infinity and NaN only as text.
                yield None if kind == "as_none" else float(value) if kind == "as_float" else value

    return lambda tensors: _filled(tree, leaves(iter(tensors)))


def _filled(tree: dict[str, Any], leaves: Iterator[Any]) -> Any:
    kind = tree["type"]
    if kind is None:
        return next(leaves)
    children = [_filled(child, leaves) for child in tree["children_spec"]]
    if kind in ("builtins.tuple", "builtins.list"):
        return tuple(children) if kind == "builtins.tuple" else children
    if kind in ("builtins.dict", "collections.OrderedDict"):
        items = zip(json.loads(tree["context"]), children, strict=True)
        return dict(items) if kind == "builtins.dict" else collections.OrderedDict(items)
    raise Error(
        f"the program takes a {kind}, which only PyTorch can rebuild, and that can run code from the file; "
        "pass trusted=True if you trust it",
        "unsupported",
    )
