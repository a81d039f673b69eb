"""Writes docs/caffe-layers.md and docs/pytorch-operators.md from the importers' tables."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IMPORTERS = ROOT / "src" / "compiler/importers"


def names_in(source: Path) -> list[str]:
    table = source.read_text().partition("\nconstexpr Source")[2].partition("};")[0]
    return re.findall(r'\{"([\w.]+)", ', table)


def page(title: str, manual: str, remark: str, folder: Path) -> str:
    families = {source.stem: names_in(source) for source in sorted(folder.glob("*.cc"))}
    lines = [
        f"# {title} ({len(set().union(*families.values()))})",
        "",
        f"`python3 scripts/operator_tables.py` writes this page. [{manual}]({manual}) has the limits of single ones.",
        remark,
        "",
        "| family | names |",
        "| --- | --- |",
    ]
    for family, names in families.items():
        listed = ", ".join(f"`{name.removeprefix('aten.')}`" for name in names)
        lines.append(f"| {family} | {listed} |")
    return "\n".join(lines) + "\n"


def pages() -> dict[Path, str]:
    caffe = "`Input`, `MemoryData` and `DummyData` layers declare inputs."
    torch = "A name without a namespace is ATen's, with its in-place (`add_`) and copying (`view_copy`) forms."
    return {
        ROOT / "docs" / "caffe-layers.md": page("Caffe layers", "caffe.md", caffe, IMPORTERS / "caffe" / "layers"),
        ROOT / "docs" / "pytorch-operators.md": page(
            "PyTorch operators", "pytorch.md", torch, IMPORTERS / "torch" / "operators"
        ),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
