"""Writes docs/onnx-operators.md from the importer's tables and the list of failing node tests."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "onnx-operators.md"
FAMILIES = ROOT / "src" / "compiler/importers" / "onnx" / "operators"
FAILURES = ROOT / "tests" / "compiler/importers/onnx" / "known_failures.toml"
USUAL_OPSET = 7


def operators_in(source: Path) -> dict[str, int]:
    """Each operator of a family, with the first opset that it covers."""
    _, _, table = source.read_text().partition("constexpr SourceOperator operators[] = {")
    return {name: int(since) for name, since in re.findall(r'\{"([\w.]+)", (\d+), ', table.partition("};")[0])}


def families() -> dict[str, dict[str, int]]:
    return {source.stem: operators_in(source) for source in sorted(FAMILIES.glob("*.cc"))}


def domain_section(domain: str) -> list[str]:
    rows, count = [], 0
    for family, operators in families().items():
        own = {name.rpartition(".")[2]: since for name, since in operators.items() if name.rpartition(".")[0] == domain}
        names = [name if since <= USUAL_OPSET else f"{name} ({since})" for name, since in own.items()]
        count += len(names)
        if names:
            rows.append(f"| {family.replace('_', ' ')} | {', '.join(names)} |")
    title = f"`{domain}`" if domain else "The default domain"
    return [f"## {title} ({count})", "", "| family | operators |", "| --- | --- |", *rows, ""]


def failure_section() -> list[str]:
    failures = tomllib.loads(FAILURES.read_text())["failure"]
    rows = [f"| {', '.join(f'`{name}`' for name in entry['tests'])} | {entry['reason']} |" for entry in failures]
    return ["## Node tests that fail", "", "| tests | why |", "| --- | --- |", *rows, ""]


def page() -> str:
    domains = sorted({name.rpartition(".")[0] for operators in families().values() for name in operators})
    lines = [
        "# ONNX operators",
        "",
        "`python3 scripts/onnx_operators.py` writes this page. [onnx.md](onnx.md) has the limits of single operators.",
        f"A number in parentheses after an operator is its first opset, where that is later than {USUAL_OPSET}.",
        "",
    ]
    for domain in domains:
        lines += domain_section(domain)
    return "\n".join(lines + failure_section())


if __name__ == "__main__":
    PAGE.write_text(page())
