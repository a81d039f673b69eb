"""What a benchmark run records, and the ratios and means that follow from it."""

import statistics
from dataclasses import dataclass, field

from catalog import OUTSIDE_THE_MEAN, TFLITE_GROUPS
from rounds import paired_speedup

PLUMB = "plumb"
ONNXRUNTIME = "onnxruntime"
LITERT = "litert"
TITLES = {
    PLUMB: "Plumb",
    ONNXRUNTIME: "ONNX Runtime",
    "mnn": "MNN",
    "ncnn": "ncnn",
    "openvino": "OpenVINO",
    LITERT: "LiteRT",
}


def baseline_of(group: str) -> str:
    """The runtime that the group's files were made for."""
    return LITERT if group in TFLITE_GROUPS else ONNXRUNTIME


def runtimes_of(group: str, runtimes: list[str]) -> list[str]:
    """Those that read the group's files."""
    return [runtime for runtime in runtimes if runtime == PLUMB or (runtime == LITERT) == (group in TFLITE_GROUPS)]


@dataclass(frozen=True)
class Timing:
    median_ms: float
    rounds_ms: list[float]
    setting: str
    error: float  # against the reference outputs, as a share of their largest value

    @property
    def spread(self) -> float:
        """The median distance of a round from the median, as a share of it."""
        return statistics.median(abs(round_ms / self.median_ms - 1) for round_ms in self.rounds_ms)


@dataclass(frozen=True)
class Startup:
    first_result_ms: float
    peak_mb: float


@dataclass
class Comparison:
    """One model at one thread count. Every dictionary is keyed by runtime."""

    model: str
    group: str
    threads: int
    timings: dict[str, Timing] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    startups: dict[str, Startup] = field(default_factory=dict)

    @property
    def baseline(self) -> str:
        return baseline_of(self.group)

    def speedup(self, runtime: str, over: str | None) -> float | None:
        if over is None or over not in self.timings or runtime not in self.timings:
            return None
        return paired_speedup(self.timings[runtime].rounds_ms, self.timings[over].rounds_ms)

    def fastest_peer(self) -> str | None:
        """The peer that Plumb gains least on; without Plumb, the peer that the first runtime gains least on."""
        peers = [runtime for runtime in self.timings if runtime != PLUMB]
        if not peers:
            return None
        yardstick = PLUMB if PLUMB in self.timings else peers[0]
        return min(peers, key=lambda peer: self.speedup(yardstick, peer) or 0.0)


@dataclass(frozen=True)
class Mean:
    value: float
    models: int
    out_of: int


@dataclass(frozen=True)
class Section:
    """One group at one thread count."""

    group: str
    threads: int
    comparisons: list[Comparison]

    @property
    def title(self) -> str:
        return f"{self.group}, {self.threads} thread{'s' if self.threads > 1 else ''}"

    def mean_speedup(self, runtime: str, over_fastest_peer: bool = False) -> Mean | None:
        """The geometric mean over the models that both sides ran; by default against the baseline."""
        counted = [each for each in self.comparisons if each.model not in OUTSIDE_THE_MEAN]
        ratios = [
            each.speedup(runtime, each.fastest_peer() if over_fastest_peer else each.baseline) for each in counted
        ]
        known = [ratio for ratio in ratios if ratio is not None]
        return Mean(statistics.geometric_mean(known), len(known), len(counted)) if known else None


def split_into_sections(comparisons: list[Comparison]) -> list[Section]:
    members: dict[tuple[str, int], list[Comparison]] = {}
    for comparison in comparisons:
        members.setdefault((comparison.group, comparison.threads), []).append(comparison)
    return [Section(group, threads, listed) for (group, threads), listed in members.items()]
