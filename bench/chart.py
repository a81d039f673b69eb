"""Draws each runtime's speed relative to its baseline: a row of panels per group, a column per thread count."""

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from results import PLUMB, TITLES, Section, baseline_of, runtimes_of

COLOURS = {PLUMB: "#c2410c", "mnn": "#3b6ea5", "ncnn": "#8fb8de", "openvino": "#9aa0a6"}
INCHES_PER_MODEL = 0.42
BARS_SHARE_OF_ROW = 0.8


def draw_panel(axes: Any, section: Section, runtimes: list[str]) -> None:
    thickness = BARS_SHARE_OF_ROW / max(len(runtimes), 1)
    for index, runtime in enumerate(runtimes):
        mean = section.mean_speedup(runtime)
        speedups = [comparison.speedup(runtime, comparison.baseline) for comparison in section.comparisons]
        offset = (index + 0.5) * thickness - BARS_SHARE_OF_ROW / 2
        drawn = {row + offset: value for row, value in enumerate([*speedups, mean and mean.value]) if value}
        bars = axes.barh(list(drawn), list(drawn.values()), thickness, color=COLOURS[runtime])
        if runtime == PLUMB:
            axes.bar_label(
                bars, fmt="%.2fx", padding=2, fontsize=7, bbox={"facecolor": "white", "linewidth": 0, "pad": 0}
            )
    labels = [*(comparison.model for comparison in section.comparisons), "geometric mean"]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.margins(x=0.12)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(f"{section.title}, against {TITLES[baseline_of(section.group)]}", loc="left")
    axes.spines[["top", "right"]].set_visible(False)


def draw_chart(sections: list[Section], runtimes: list[str], path: Path) -> None:
    compared = [runtime for runtime in runtimes if runtime in COLOURS]
    rows = {section.group: len(section.comparisons) + 2 for section in sections}
    columns = len(sections) // len(rows)
    # Text stays text, and a fixed salt with no date makes equal results give equal files.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "plumb", "font.size": 9}):
        figure = Figure((2 + 4 * columns, 1 + INCHES_PER_MODEL * sum(rows.values())), layout="constrained")
        grid = figure.subplots(len(rows), columns, squeeze=False, sharex="row", height_ratios=list(rows.values()))
        for index, (axes, section) in enumerate(zip(grid.flat, sections, strict=True)):
            draw_panel(axes, section, runtimes_of(section.group, compared))
            axes.tick_params(labelleft=index % columns == 0)
        legend = [Patch(color=COLOURS[runtime], label=TITLES[runtime]) for runtime in compared]
        figure.legend(handles=legend, loc="outside upper center", ncols=len(legend), frameon=False)
        figure.supxlabel("relative speed; longer is faster", fontsize=9)
        figure.savefig(path, metadata={"Date": None})
