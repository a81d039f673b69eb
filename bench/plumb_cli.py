"""Drives Plumb through its command line."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from catalog import Model
from outputs import load_tensors
from processes import run_command
from results import Startup
from rounds import runs_for

# getrusage counts a parent's peak memory in its child's, so a small shell stands between this process and Plumb.
THROUGH_A_SHELL = ("sh", "-c", '"$@"; exit $?', "sh")


class PlumbArtifact:
    """A model compiled afresh, so that a stale artifact is never timed."""

    def __init__(self, program: Path, model: Model, threads: int, flags: Sequence[str] = ()) -> None:
        self._program = str(program.resolve())
        self._scratch = tempfile.TemporaryDirectory()
        artifact = Path(self._scratch.name) / f"{model.name}.plumb"
        outputs = Path(self._scratch.name) / "outputs.npz"
        self._arguments = [str(artifact), "-i", str(model.inputs), "--threads", str(threads), *flags]
        try:
            run_command([self._program, "compile", str(model.source), "-o", str(artifact)])
            run_command([self._program, "run", *self._arguments, "-o", str(outputs)])
            self.outputs = load_tensors(outputs)
            trial = self._bench(warmup=1, runs=3)
        except BaseException:
            self.close()
            raise
        self.setting: str = trial["isa"]
        self._latest_ms: float = trial["median_ms"]

    def median_ms(self, seconds: float) -> float:
        self._latest_ms = float(self._bench(*runs_for(seconds, self._latest_ms))["median_ms"])
        return self._latest_ms

    def start_afresh(self) -> Startup:
        report = self._bench(warmup=0, runs=1, launcher=THROUGH_A_SHELL)
        return Startup(report["load_ms"] + report["first_run_ms"], report["peak_rss_mb"])

    def close(self) -> None:
        self._scratch.cleanup()

    def _bench(self, warmup: int, runs: int, launcher: tuple[str, ...] = ()) -> Any:
        counts = ["--runs", str(runs), "--warmup", str(warmup)]
        return json.loads(run_command([*launcher, self._program, "bench", *self._arguments, *counts, "--json"]).stdout)
