"""Runs one peer on one model inside the emulator: once for its outputs, and once more between marks.

The job comes on standard input, as JSON.
"""

import gc
import importlib
import json
import os
import sys
from pathlib import Path

import numpy as np
import telemetry
from outputs import load_tensors
from peers import Request


def main() -> None:
    job = json.load(sys.stdin)
    telemetry.switch_off()
    peer = importlib.import_module(f"peers.{job['peer']}_peer")
    shapes = {name: tuple(shape) for name, shape in job["output_shapes"].items()}
    inputs = load_tensors(Path(job["inputs"]))
    loaded = peer.load(Request(Path(job["file"]), inputs, shapes, threads=1, setting=job["setting"], fp16=job["fp16"]))
    np.savez(job["outputs"], allow_pickle=False, **loaded.infer_and_fetch())
    gc.disable()
    mark, infer = os.getppid, loaded.infer
    mark()
    infer()
    mark()


if __name__ == "__main__":
    main()
