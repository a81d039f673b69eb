"""Writes the table of operators in docs/tflite.md from the importer's own tables."""

import re

from operator_tables import IMPORTERS, ROOT, names_in

PAGE = ROOT / "docs" / "tflite.md"
IMPORTER = IMPORTERS / "tflite"
HEADING = "## Operators\n"
NOT_OPERATORS = {"CUSTOM", "DELEGATE", "NEWER_BUILTIN", "PLACEHOLDER_FOR_GREATER_OP_CODES"}


def families() -> dict[str, list[str]]:
    found = {source.stem: names_in(source) for source in sorted((IMPORTER / "operators").glob("*.cc"))}
    return {family: names for family, names in found.items() if names}


def builtin_names() -> list[str]:
    """In the order of their codes."""
    return re.findall(r'"([A-Z0-9_]+)"', (IMPORTER / "builtin_names.cc").read_text())


def page() -> str:
    supported = {name for names in families().values() for name in names}
    missing = sorted(set(builtin_names()) - supported - NOT_OPERATORS)
    lines = [
        HEADING,
        f"`python3 scripts/tflite_operators.py` writes this section. Plumb imports these {len(supported)} operators;",
        "those that are not in capitals are custom ones.",
        "",
        "| family | operators |",
        "| --- | --- |",
        *(f"| {family.replace('_', ' ')} | {', '.join(names)} |" for family, names in families().items()),
        f"| **refused** | {', '.join(name for name in missing if 'STABLEHLO' not in name)}, the other STABLEHLO ones |",
    ]
    return PAGE.read_text().partition(HEADING)[0] + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
