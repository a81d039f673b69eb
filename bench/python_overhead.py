"""Times whole calls from Python on models that do next to nothing, which bounds what Python adds to a run."""

import statistics
import timeit
from collections.abc import Callable

import numpy as np
import onnx

import plumbnn
import plumbnn.ort

CALLS = 2_000
ROUNDS = 50


def negation(count: int) -> bytes:
    """`count` inputs of one element, and as many outputs."""
    inputs, outputs = (", ".join(f"float[1] {letter}{i}" for i in range(count)) for letter in "xy")
    nodes = " ".join(f"y{i} = Neg(x{i})" for i in range(count))
    text = f'<ir_version: 8, opset_import: ["": 17]> negation ({inputs}) => ({outputs}) {{ {nodes} }}'
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def calls_for(count: int) -> dict[str, Callable[[], object]]:
    feed = {f"x{i}": np.ones(1, np.float32) for i in range(count)}
    arrays = list(feed.values())
    session, drop_in = plumbnn.Session(negation(count)), plumbnn.ort.InferenceSession(negation(count))
    return {
        "Session.run, by position": lambda: session.run(*arrays),
        "Session.run, by name": lambda: session.run(feed),
        "ort.InferenceSession.run": lambda: drop_in.run(None, feed),
    }


def main() -> None:
    print(f"{'median µs per call':28}{'inputs and outputs':>20}")
    for count in (1, 3):
        for name, call in calls_for(count).items():
            seconds = statistics.median(timeit.repeat(call, number=CALLS, repeat=ROUNDS))
            print(f"{seconds / CALLS * 1e6:6.2f}  {name:28}{count:>4} + {count}")


if __name__ == "__main__":
    main()
