"""Writes the model's figures as JSON and as Markdown."""

import json
from dataclasses import asdict

from report import ABSENT, mean_text, number, table, times
from results import TITLES

from arm.cases import FLOAT32
from arm.figures import Figure, Row, by_precision_and_core, counted_speedups, mean_speedup


def as_json(rows: list[Row], versions: dict[str, str]) -> str:
    document = {
        "modelled": True,
        "versions": versions,
        "rows": [asdict(row) | {"best_peer": row.best_peer(), "plumb_over_best_peer": row.speedup()} for row in rows],
        "geometric_means": [
            {"precision": precision, "core": core, "plumb_over_best_peer": mean_speedup(section)}
            for (precision, core), section in by_precision_and_core(rows).items()
        ],
    }
    return json.dumps(document, indent=2, default=asdict) + "\n"


def figure_text(figure: Figure | None, precision: str) -> str:
    if figure is None:
        return ABSENT
    inexact = precision != FLOAT32 and figure.sqnr_db is not None and figure.sqnr_db < 100
    return number(figure.cycles / 1e6) + (f" ({figure.sqnr_db:.0f} dB)" if inexact else "")


def summary_row(precision: str, core: str, rows: list[Row]) -> list[str]:
    lowest = min(counted_speedups(rows).items(), key=lambda each: each[1], default=None)
    return [precision, core, mean_text(mean_speedup(rows)), f"{times(lowest[1])}, {lowest[0]}" if lowest else ABSENT]


def cycles_table(rows: list[Row]) -> str:
    engines = [engine for engine in TITLES if any(engine in row.figures or engine in row.failures for row in rows)]
    cells = [
        [row.model, *(figure_text(row.figures.get(engine), row.precision) for engine in engines), times(row.speedup())]
        for row in rows
    ]
    return table(["model", *(TITLES[engine] for engine in engines), "Plumb over best peer"], cells)


def notes(rows: list[Row]) -> str:
    return "\n".join(
        f"- {TITLES[engine]} on {row.model}: {why}" for row in rows for engine, why in row.failures.items()
    )


def as_markdown(rows: list[Row], versions: dict[str, str]) -> str:
    sections = by_precision_and_core(rows)
    blocks = [
        "# Modelled Arm cycles",
        "Millions of cycles for one warm run on one thread. They are modelled, not measured on a device. "
        f"{', '.join(f'{name} {version}' for name, version in versions.items())}.",
    ]
    if any(row.speedup() for row in rows):
        header = ["precision", "core", "Plumb over best peer, geometric mean", "lowest"]
        blocks.append(table(header, [summary_row(*key, section) for key, section in sections.items()]))
    for (precision, core), section in sections.items():
        blocks += [f"## {precision} on {core}, modelled", cycles_table(section), notes(section)]
    return "\n\n".join(filter(None, blocks)) + "\n"
