"""Runs other programs, and turns each way they can fail into one line for the report."""

import signal
import subprocess
from pathlib import Path

TIMEOUT_SECONDS = 600


class RuntimeFailure(Exception):
    """One runtime cannot convert, load or run one model. The benchmark reports it and goes on."""


def last_line(text: str) -> str:
    lines = text.strip().splitlines()
    return lines[-1].strip()[:200] if lines else "no message"


def describe_exit(status: int, messages: str) -> str:
    ending = f"ended by {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
    return f"{ending}: {last_line(messages)}"


def run_command(command: list[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    try:
        finished = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise RuntimeFailure(f"no result after {TIMEOUT_SECONDS} s") from None
    if finished.returncode != 0:
        raise RuntimeFailure(describe_exit(finished.returncode, finished.stderr or finished.stdout))
    return finished
