"""Writes docs/operators.md from the importers' tables."""

import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "operators.md"
IMPORTERS = ROOT / "src" / "compiler" / "importers"
NOT_TFLITE_OPERATORS = {"CUSTOM", "DELEGATE", "NEWER_BUILTIN", "PLACEHOLDER_FOR_GREATER_OP_CODES"}


def tables(pattern: str) -> str:
    """The source text of the tables of operators in these files."""
    sources = (path.read_text() for path in sorted(IMPORTERS.glob(pattern)))
    return "".join(source.partition("\nconstexpr Source")[2].partition("};")[0] for source in sources)


def names_in(pattern: str) -> set[str]:
    return {name.removeprefix("aten.") for name in re.findall(r'\{"([\w.]+)", ', tables(pattern))}


def onnx_first_opsets() -> dict[str, int]:
    return {name: int(first) for name, first in re.findall(r'\{"([\w.]+)", (\d+), ', tables("onnx/operators/*.cc"))}


def tflite_builtins() -> list[str]:
    """In the order of their codes."""
    return re.findall(r'"([A-Z0-9_]+)"', (IMPORTERS / "tflite" / "builtin_names.cc").read_text())


def listing(title: str, names: Iterable[str]) -> str:
    quoted = [f"`{name}`" for name in sorted(names, key=lambda name: (name.lower().lstrip("_"), name))]
    return textwrap.fill(f"**{title} ({len(quoted)}):** {', '.join(quoted)}", 120)


def onnx_paragraphs() -> list[str]:
    domains: dict[str, list[str]] = {}
    for qualified in onnx_first_opsets():
        domain, _, name = qualified.rpartition(".")
        domains.setdefault(domain, []).append(name)
    return [listing(domain or "Default domain", names) for domain, names in sorted(domains.items())]


def tflite_paragraphs() -> list[str]:
    supported, builtins = names_in("tflite/operators/*.cc"), set(tflite_builtins())
    refused = {name for name in builtins - supported - NOT_TFLITE_OPERATORS if "STABLEHLO" not in name}
    return [
        listing("Built-in", supported & builtins),
        listing("Custom", supported - builtins),
        listing("Refused, besides the other STABLEHLO operators", refused),
    ]


def page() -> str:
    paragraphs = [
        "# Supported operators",
        "`plumb info MODEL` lists the unsupported nodes of a model. `scripts/operator_tables.py` writes this page.",
        "## ONNX",
        "[Limits](onnx.md#limits-of-single-operators) apply to a few.",
        *onnx_paragraphs(),
        "## TFLite",
        *tflite_paragraphs(),
        "## Caffe",
        listing("Layers", names_in("caffe/layers/*.cc")),
        "## PyTorch",
        "A name without a namespace is ATen's, and includes its in-place (`add_`) and copying (`view_copy`) forms.",
        listing("Operators", names_in("torch/operators/*.cc")),
        listing("Arithmetic on complex numbers", names_in("torch/operators/complex.cc")),
    ]
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
