"""`memory_growth.py ACTION MODEL TIMES` prints, as JSON, what repeating an action adds to this process."""

import contextlib
import ctypes
import gc
import json
import os
import sys
from pathlib import Path

import numpy as np

import plumbnn

PR_SET_THP_DISABLE = 41


def runs(model):
    session = plumbnn.Session(model)
    return lambda: session.run(x=np.ones(64, np.float32), y=np.ones(128, np.float32)[::2])


def sessions(model):
    image = np.ones((1, 8, 12, 10), np.float32)

    def cycle():
        with plumbnn.Session(model, threads=2) as session:
            session.run_layers(image, after=lambda layer: None)
            with contextlib.suppress(plumbnn.Error):
                session.run(image[0])
                raise AssertionError("an input of the wrong rank was accepted")

    return cycle


def leaking_runs(model):
    run, malloc = runs(model), ctypes.CDLL(None).malloc
    return lambda: (run(), malloc(1))


def usage():
    gc.collect()
    return {
        "resident_bytes": int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"),
        "objects": sys.getallocatedblocks(),
        "files": len(list(Path("/proc/self/fd").iterdir())),
        "threads": len(list(Path("/proc/self/task").iterdir())),
    }


def growth(action, times):
    for _ in range(times // 10):
        action()
    before = usage()
    for _ in range(times):
        action()
    return {name: amount - before[name] for name, amount in usage().items()}


if __name__ == "__main__":
    # The kernel fills partly used huge pages in the background, which makes even an idle process grow.
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    name, model, times = sys.argv[1:]
    actions = {action.__name__: action for action in (runs, sessions, leaking_runs)}
    print(json.dumps(growth(actions[name](model), int(times))))
