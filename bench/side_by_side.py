"""Times short calls that run on the calling thread alone."""

import math
import time
from collections.abc import Callable, Sequence


def least_seconds(calls: Sequence[Callable[[], object]], budget: float, rounds: int = 3) -> list[float]:
    """The least CPU time of each call. They take turns, so that a busy spell of the machine hits all of them."""
    least = [math.inf] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            now = time.thread_time()
            end = now + budget / rounds / len(calls)
            while now < end:
                call()
                start, now = now, time.thread_time()
                # A virtual machine's clock can stand still over a whole call.
                if now > start:
                    least[i] = min(least[i], now - start)
    return least
