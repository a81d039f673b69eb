"""ONNX's own node tests, on the CPU backend at the suite's tolerance."""

import numpy as np
import onnx
import pytest
from node_suite import all_cases, as_array, cases_in_scope, exclusion, known_failure
from support.command import ROOT


def as_parameter(case):
    reason = known_failure(case)
    marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
    return pytest.param(case, id=case.name, marks=marks)


@pytest.mark.parametrize("case", [as_parameter(case) for case in cases_in_scope()])
def test_node(plumb, tmp_path, case):
    graph = case.model.graph
    onnx.save(case.model, tmp_path / "model.onnx")
    for inputs, outputs in case.data_sets:
        feeds = {value.name: as_array(array) for value, array in zip(graph.input, inputs, strict=True)}
        got = plumb.run("model.onnx", feeds, "-b", "cpu", "--threads", 1)
        assert list(got) == [value.name for value in graph.output]
        for (name, result), want in zip(got.items(), map(as_array, outputs), strict=True):
            assert (result.dtype, result.shape) == (want.dtype, want.shape), name
            if want.dtype.kind == "f":
                np.testing.assert_allclose(result, want, rtol=case.rtol, atol=case.atol, err_msg=name)
            else:
                np.testing.assert_array_equal(result, want, err_msg=name)


def test_what_is_out_of_scope_is_refused_by_name(plumb, tmp_path):
    for case in all_cases():
        reason = exclusion(case)
        types = {value.type.tensor_type.elem_type for value in [*case.model.graph.input, *case.model.graph.output]}
        if reason in (None, "random") or onnx.TensorProto.BFLOAT16 in types:
            continue
        onnx.save(case.model, tmp_path / "model.onnx")
        (info,) = plumb.json("info", "model.onnx")["models"]
        assert info["unsupported"], case.name
        assert all(entry["node"] and "not supported" in entry["reason"] for entry in info["unsupported"]), case.name
        assert [value["name"] for value in info["outputs"]] == [value.name for value in case.model.graph.output]


def test_the_pass_rate_is_as_documented():
    cases = cases_in_scope()
    passing = sum(known_failure(case) is None for case in cases)
    assert passing >= 0.97 * len(cases)
    page = " ".join((ROOT / "docs" / "onnx.md").read_text().split())
    assert f"passes {passing:,} of the {len(cases):,} node tests of onnx {onnx.__version__}" in page
