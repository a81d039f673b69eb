"""Times each operator alone beside ONNX Runtime, on one thread, and prints the rows where Plumb is slowest."""

import argparse
import math
import re
from typing import NamedTuple

import numpy as np
import telemetry
from side_by_side import least_seconds
from sweep_cases import Case, all_cases

import plumbnn

# Shorter rows measure the call and not the operator.
SHORTEST_JUDGED_SECONDS = 50e-6
MOST_RATIO = 1.5


class Row(NamedTuple):
    name: str
    ours: float
    theirs: float
    agrees: bool

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def is_slow(self) -> bool:
        return self.ours > SHORTEST_JUDGED_SECONDS and self.ratio > MOST_RATIO


def agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """ONNX Runtime truncates resized bytes, which Plumb rounds."""
    slack = 1 if theirs.itemsize == 1 and theirs.dtype != bool else 0
    if theirs.dtype.kind == "f":
        slack = 1e-3 * np.abs(theirs).max(initial=0)
    return ours.shape == theirs.shape and np.allclose(ours.astype(float), theirs.astype(float), rtol=0, atol=slack)


def measure(case: Case, seconds: float) -> Row:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    model, feed = case.model.SerializeToString(), case.feed
    ours = plumbnn.Session(model, threads=1)
    theirs = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    agrees = all(map(agree, ours.run(feed).values(), theirs.run(None, feed)))
    our_seconds, their_seconds = least_seconds([lambda: ours.run(feed), lambda: theirs.run(None, feed)], seconds)
    return Row(case.name, our_seconds, their_seconds, agrees)


def print_report(rows: list[Row], everything: bool) -> None:
    print("| operator and inputs | Plumb, µs | ONNX Runtime, µs | ratio |\n| --- | --- | --- | --- |")
    for row in sorted(rows, key=lambda row: -row.ratio):
        if everything or row.is_slow or not row.agrees:
            remark = "" if row.agrees else " (the results differ)"
            print(f"| {row.name}{remark} | {row.ours * 1e6:.0f} | {row.theirs * 1e6:.0f} | {row.ratio:.2f} |")
    mean = math.exp(sum(math.log(row.ratio) for row in rows) / len(rows))
    slow = sum(row.is_slow for row in rows)
    print(f"\n{slow} of {len(rows)} rows take over 50 µs and over {MOST_RATIO} times ONNX Runtime's time.")
    print(f"The geometric mean of all ratios is {mean:.2f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the names of the rows")
    parser.add_argument("--seed", type=int, default=0, help="chooses the shapes and the data")
    parser.add_argument("--seconds", type=float, default=0.1, help="of timing for each row")
    parser.add_argument("--all", action="store_true", help="also print the rows that are quick enough")
    arguments = parser.parse_args()
    telemetry.switch_off()
    rows = [
        measure(case, arguments.seconds) for case in all_cases(arguments.seed) if re.search(arguments.only, case.name)
    ]
    if not rows:
        parser.error(f"no row matches {arguments.only!r}")
    print_report(rows, arguments.all)


if __name__ == "__main__":
    main()
