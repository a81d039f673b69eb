"""The hardware, versions and options that a set of results was measured with."""

import importlib.metadata
import os
import platform
from dataclasses import dataclass
from pathlib import Path

from results import LITERT, PLUMB

PACKAGES = {LITERT: "ai-edge-litert"}


@dataclass(frozen=True)
class Conditions:
    processor: str
    cores: int
    runtimes: list[str]
    peer_versions: dict[str, str]
    rounds: int
    seconds: float


def processor_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())


def current_conditions(runtimes: list[str], rounds: int, seconds: float) -> Conditions:
    versions = {peer: importlib.metadata.version(PACKAGES.get(peer, peer)) for peer in runtimes if peer != PLUMB}
    return Conditions(processor_name(), len(os.sched_getaffinity(0)), runtimes, versions, rounds, seconds)
