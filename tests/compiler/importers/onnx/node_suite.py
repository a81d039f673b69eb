"""The node tests of the pinned onnx package, and which of them are in Plumb's scope."""

import functools
import tomllib
import warnings
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

KNOWN_FAILURES = tomllib.loads((Path(__file__).parent / "known_failures.toml").read_text())["failure"]

NUMPY_NAMES = "FLOAT FLOAT16 DOUBLE INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 BOOL"
NUMPY_TYPES = {TensorProto.DataType.Value(name) for name in NUMPY_NAMES.split()}
EXCLUDED_DOMAINS = {"ai.onnx.ml": "ai.onnx.ml", "ai.onnx.preview.training": "training and losses"}
EXCLUDED_OPERATORS = {
    "ImageDecoder": "image decoding",
    "NegativeLogLikelihoodLoss": "training and losses",
    "SoftmaxCrossEntropyLoss": "training and losses",
    "TfIdfVectorizer": "text operators",
    "Bernoulli": "random",
    "RandomUniformLike": "random",
}


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def drops_at_random(case):
    """Dropout takes (data, ratio, training_mode)."""
    inputs = case.data_sets[0][0]
    return case.model.graph.node[0].op_type == "Dropout" and len(inputs) == 3 and inputs[1] > 0 and inputs[2]


def exclusion(case):
    """Why the case is out of scope, or None."""
    graph = case.model.graph
    for node in graph.node:
        if reason := EXCLUDED_DOMAINS.get(node.domain) or EXCLUDED_OPERATORS.get(node.op_type):
            return reason
    for value in [*graph.input, *graph.output]:
        if not value.type.HasField("tensor_type"):
            return "sequences and optionals at the interface"
        if value.type.tensor_type.elem_type not in NUMPY_TYPES:
            return "strings, and types that NumPy lacks"
    return "random" if drops_at_random(case) else None


@functools.cache
def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return sorted(collect_testcases(), key=lambda case: case.name)


def cases_in_scope():
    return [case for case in all_cases() if exclusion(case) is None]


def known_failure(case):
    """Why Plumb fails the case, or None."""
    matching = (entry for entry in KNOWN_FAILURES if any(fnmatchcase(case.name, name) for name in entry["tests"]))
    return next((entry["reason"] for entry in matching), None)
