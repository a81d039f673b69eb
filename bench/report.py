"""Writes results as JSON and as Markdown."""

import json
from dataclasses import asdict

from catalog import OUTSIDE_THE_MEAN
from conditions import Conditions
from peer_process import SETTINGS
from results import LITERT, ONNXRUNTIME, PLUMB, TITLES, Comparison, Mean, Section, baseline_of, runtimes_of

ABSENT = "–"


def as_json(conditions: Conditions, sections: list[Section]) -> str:
    def comparison_entry(comparison: Comparison) -> dict[str, object]:
        return asdict(comparison) | {
            "fastest_peer": comparison.fastest_peer(),
            "plumb_over_onnxruntime": comparison.speedup(PLUMB, ONNXRUNTIME),
            "plumb_over_litert": comparison.speedup(PLUMB, LITERT),
            "plumb_over_fastest_peer": comparison.speedup(PLUMB, comparison.fastest_peer()),
        }

    def means_entry(section: Section) -> dict[str, object]:
        return {
            "group": section.group,
            "threads": section.threads,
            f"over_{baseline_of(section.group)}": {
                runtime: section.mean_speedup(runtime) for runtime in runtimes_of(section.group, conditions.runtimes)
            },
            "plumb_over_fastest_peer": section.mean_speedup(PLUMB, over_fastest_peer=True),
        }

    document = {
        "conditions": conditions,
        "comparisons": [comparison_entry(each) for section in sections for each in section.comparisons],
        "geometric_means": [means_entry(section) for section in sections],
    }
    return json.dumps(document, indent=2, default=asdict) + "\n"


def number(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def times(ratio: float | None) -> str:
    return ABSENT if ratio is None else f"{ratio:.2f}x"


def mean_text(mean: Mean | None) -> str:
    if mean is None:
        return ABSENT
    return times(mean.value) + (f" ({mean.models} of {mean.out_of})" if mean.models < mean.out_of else "")


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def latency_row(comparison: Comparison, runtimes: list[str]) -> list[str]:
    timings, fastest = comparison.timings, comparison.fastest_peer()
    row = [comparison.model + (" (not in the mean)" if comparison.model in OUTSIDE_THE_MEAN else "")]
    row += [number(timings[runtime].median_ms) if runtime in timings else ABSENT for runtime in runtimes]
    row.append(f"{max(timing.spread for timing in timings.values()):.0%}" if timings else ABSENT)
    row.append(TITLES[fastest] if fastest else ABSENT)
    if PLUMB in runtimes:
        row += [times(comparison.speedup(PLUMB, comparison.baseline)), times(comparison.speedup(PLUMB, fastest))]
    return row


def latency_table(section: Section, runtimes: list[str]) -> str:
    baseline = TITLES[baseline_of(section.group)]
    header = ["model", *(f"{TITLES[runtime]}, ms" for runtime in runtimes), "spread", "fastest peer"]
    means = [f"**mean speed over {baseline}**", *(mean_text(section.mean_speedup(each)) for each in runtimes), "", ""]
    if PLUMB in runtimes:
        header += [f"Plumb over {baseline}", "Plumb over fastest peer"]
        means += [mean_text(section.mean_speedup(PLUMB, over_fastest_peer)) for over_fastest_peer in (False, True)]
    return table(header, [*(latency_row(comparison, runtimes) for comparison in section.comparisons), means])


def startup_row(comparison: Comparison) -> list[str]:
    ours, theirs = comparison.startups.get(PLUMB), comparison.startups.get(comparison.baseline)
    return [
        comparison.model,
        *(number(startup.first_result_ms) if startup else ABSENT for startup in (ours, theirs)),
        f"{ours.first_result_ms / theirs.first_result_ms:.0%}" if ours and theirs else ABSENT,
        *(number(startup.peak_mb) if startup else ABSENT for startup in (ours, theirs)),
    ]


def startup_table(section: Section) -> str:
    baseline = TITLES[baseline_of(section.group)]
    header = ["model", "Plumb, ms", f"{baseline}, ms", "Plumb's share", "Plumb, peak MB", f"{baseline}, peak MB"]
    return table(header, [startup_row(comparison) for comparison in section.comparisons])


def notes(section: Section) -> str:
    lines = []
    for comparison in section.comparisons:
        remarks = {
            runtime: f"timed with the setting `{timing.setting}`, because the usual one fails the check"
            for runtime, timing in comparison.timings.items()
            if runtime in SETTINGS and timing.setting != SETTINGS[runtime][0]
        } | comparison.failures
        lines += [f"- {TITLES[runtime]} on {comparison.model}: {remark}" for runtime, remark in remarks.items()]
    return "\n".join(lines)


def as_markdown(conditions: Conditions, sections: list[Section]) -> str:
    versions = "".join(f", {TITLES[peer]} {version}" for peer, version in conditions.peer_versions.items())
    blocks = [
        "# Benchmark results",
        f"{conditions.processor}, {conditions.cores} cores{versions}. "
        f"Medians of {conditions.rounds} rounds of {conditions.seconds:g} s; means are geometric.",
    ]
    for section in sections:
        runtimes = runtimes_of(section.group, conditions.runtimes)
        blocks += [f"## Latency: {section.title}", latency_table(section, runtimes), notes(section)]
    for section in sections:
        if any(comparison.startups for comparison in section.comparisons):
            blocks += [f"## From file to first result: {section.title}", startup_table(section)]
    return "\n\n".join(filter(None, blocks)) + "\n"
