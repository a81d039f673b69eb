"""Drives a worker.py process, and keeps it stopped between its turns so that its thread pool cannot spin."""

import contextlib
import json
import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import peer_files
from catalog import Model
from outputs import Tensors, load_tensors
from processes import TIMEOUT_SECONDS, RuntimeFailure, describe_exit
from results import Startup

# Ways to run a peer, the fastest first. The first whose outputs are right is timed.
SETTINGS = {
    "onnxruntime": ("default",),
    "mnn": ("session", "small-winograd", "module"),
    "ncnn": ("default",),
    "openvino": ("default",),
    "litert": ("xnnpack",),
}


class PeerProcess:
    def __init__(self, runtime: str, setting: str, model: Model, threads: int, expected: Tensors) -> None:
        self.setting = setting
        file = peer_files.require_converted(model, runtime) if runtime in peer_files.FILES else model.source
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name) / "log"
        outputs = Path(self._scratch.name) / "outputs.npz"
        with self._log.open("w") as log:
            # A stopped process in a group of its own is hung up by the kernel if this one dies.
            self._process = subprocess.Popen(
                [sys.executable, str(Path(__file__).with_name("worker.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                process_group=0,
            )
        job = {
            "runtime": runtime,
            "setting": setting,
            "file": str(file),
            "threads": threads,
            "inputs": str(model.inputs),
            "outputs": str(outputs),
            "output_shapes": {name: tensor.shape for name, tensor in expected.items()},
        }
        try:
            started = self._ask(job)
        except BaseException:
            self.close()
            raise
        self.startup = Startup(started["first_result_ms"], started["peak_mb"])
        self.outputs = load_tensors(outputs)

    def median_ms(self, seconds: float) -> float:
        return float(self._ask(seconds))

    def close(self) -> None:
        with self._process:
            self._process.kill()
        self._scratch.cleanup()

    def _ask(self, question: object) -> Any:
        assert self._process.stdin and self._process.stdout
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):  # reported below, with the exit status
            self._process.stdin.write(f"{json.dumps(question)}\n".encode())
        if not select.select([self._process.stdout], [], [], TIMEOUT_SECONDS)[0]:
            self._process.kill()
            raise RuntimeFailure(f"no result after {TIMEOUT_SECONDS} s")
        answer = self._process.stdout.readline()
        if not answer:
            raise RuntimeFailure(describe_exit(self._process.wait(), self._log.read_text(errors="replace")))
        self._process.send_signal(signal.SIGSTOP)
        return json.loads(answer)
