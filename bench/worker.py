"""Holds one peer with one model loaded, in a process of its own.

The first line of input is the job, as JSON; the worker runs the model once, saves the outputs and answers with
what starting cost. Each further line is a number of seconds, answered with the median time of the runs that fit.
"""

import gc
import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import telemetry
from outputs import load_tensors
from peers import Loaded, Request
from rounds import runs_for


def memory_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def start(job: dict[str, Any]) -> tuple[Loaded, dict[str, Any]]:
    telemetry.switch_off()
    peer = importlib.import_module(f"peers.{job['runtime']}_peer")
    shapes = {name: tuple(shape) for name, shape in job["output_shapes"].items()}
    request = Request(Path(job["file"]), load_tensors(Path(job["inputs"])), shapes, job["threads"], job["setting"])
    interpreter_mb = memory_mb("VmRSS")
    opened = time.perf_counter()
    loaded: Loaded = peer.load(request)
    loaded.infer()
    first_result_ms = 1e3 * (time.perf_counter() - opened)
    peak_mb = memory_mb("VmHWM") - interpreter_mb
    np.savez(job["outputs"], allow_pickle=False, **loaded.infer_and_fetch())
    return loaded, {"first_result_ms": first_result_ms, "peak_mb": peak_mb}


def median_ms(infer: Callable[[], object], runs: int) -> float:
    clock = time.perf_counter
    seconds = []
    for _ in range(runs):
        before = clock()
        infer()
        seconds.append(clock() - before)
    return 1e3 * statistics.median(seconds)


def main() -> None:
    # Runtimes print to standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    loaded, started = start(json.loads(sys.stdin.readline()))
    latest_ms = median_ms(loaded.infer, 1)
    gc.disable()
    print(json.dumps(started), file=answers, flush=True)
    for line in sys.stdin:
        warmup, runs = runs_for(float(line), latest_ms)
        median_ms(loaded.infer, warmup)
        latest_ms = median_ms(loaded.infer, runs)
        print(json.dumps(latest_ms), file=answers, flush=True)


if __name__ == "__main__":
    main()
