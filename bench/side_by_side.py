"""Times short calls in one process."""

import math
import time
from collections.abc import Callable, Sequence


def least_seconds(calls: Sequence[Callable[[], object]], budget: float, rounds: int = 3) -> list[float]:
    """The least time of each call. They take turns, so that a busy spell of the machine hits all of them."""
    least = [math.inf] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            end = time.thread_time() + budget / rounds / len(calls)
            while True:
                start = time.perf_counter()
                call()
                least[i] = min(least[i], time.perf_counter() - start)
                if time.thread_time() > end:
                    break
    return least
