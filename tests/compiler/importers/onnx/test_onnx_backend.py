"""The official suite's own runner, through plumbnn.onnx_backend."""

import unittest
import warnings

import numpy as np
import onnx
import onnx.backend.test
import pytest
from node_suite import cases_in_scope, known_failure
from onnx import helper
from support.small_models import declare, save_model

import plumbnn
from plumbnn import onnx_backend


@pytest.mark.slow
def test_the_official_runner_passes_the_node_tests():
    cases = cases_in_scope()
    with warnings.catch_warnings(action="ignore"):
        node_tests = onnx.backend.test.BackendTest(onnx_backend).test_cases["OnnxBackendNodeModelTest"]
    result = unittest.TestResult()
    unittest.TestSuite(node_tests(f"{case.name}_cpu") for case in cases).run(result)
    failed = {test.id().rpartition(".")[2] for test, _ in result.errors + result.failures}
    assert failed == {f"{case.name}_cpu" for case in cases if known_failure(case)}
    assert (result.testsRun, result.skipped) == (len(cases), [])


def test_a_lone_node_runs():
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    for inputs in ([np.float32([1, 5]), np.float32(3)], {"x": np.float32([1, 5]), "high": np.float32(3)}):
        outputs = onnx_backend.run_node(node, inputs, opset_version=13)
        assert outputs[0].tolist() == outputs["y"].tolist() == [1, 3]


def test_what_cannot_run_is_incompatible(tmp_path):
    def model_of(op):
        node = helper.make_node(op, ["x"], ["y"])
        return onnx.load(save_model(tmp_path / "model.onnx", [node], [declare("x", [1])], [declare("y", [1])]))

    assert onnx_backend.is_compatible(model_of("Relu"))
    assert not onnx_backend.is_compatible(model_of("Mystery"))
    with pytest.raises(plumbnn.Error, match="CUDA"):
        onnx_backend.prepare(model_of("Relu"), "CUDA")
