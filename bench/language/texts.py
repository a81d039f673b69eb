"""Public text that is on the machine already."""

import importlib.resources
import pydoc_data.topics
from collections.abc import Sequence
from typing import Any

import numpy as np

WINDOW = 1024


def judged_text() -> str:
    """Chapters of Python's language reference."""
    chapters = ("execmodel", "objects", "exceptions", "import", "calls", "function")
    return " ".join(" ".join(pydoc_data.topics.topics[name] for name in chapters).split())


def sample_text() -> str:
    """scikit-learn's descriptions of its data sets, which have nothing to do with the judged text."""
    files = sorted(importlib.resources.files("sklearn.datasets.descr").iterdir(), key=lambda file: file.name)
    return " ".join(" ".join(file.read_text() for file in files if file.name.endswith(".rst")).split())


def perplexity(decoder: Any, tokens: Sequence[int]) -> float:
    """Over whole windows, each of which starts with no past."""
    from scipy.special import log_softmax

    surprises = []
    for start in range(0, len(tokens) - WINDOW + 1, WINDOW):
        window = tokens[start : start + WINDOW]
        decoder.reset()
        logits = decoder.feed(window, all_logits=True)[:-1]
        surprises.append(-log_softmax(logits, 1)[np.arange(WINDOW - 1), window[1:]].mean())
    return float(np.exp(np.mean(surprises)))
