"""The TFLite models in ../shared, against the answers that are stored with them."""

import pytest
from ai_edge_litert.interpreter import Interpreter
from support.command import (
    REAL_MODEL_TOLERANCE,
    SHARED,
    assert_outputs_match,
    available_backends,
    load_arrays,
    without_storage,
)

MODELS = sorted(SHARED.glob("models/*/*.tflite"))

# Without the data one placeholder remains, so that the `shared` fixture can say why it is skipped.
pytestmark = [
    pytest.mark.usefixtures("shared"),
    pytest.mark.parametrize("model", MODELS or [SHARED], ids=lambda path: path.parent.name),
]


@pytest.mark.parametrize("backend", available_backends())
def test_outputs_from_source_and_artifact(plumb, model, backend):
    want = load_arrays(model.parent / "expected.npz")
    for path in [model, plumb.compile(model)]:
        got = plumb.run(path, model.parent / "inputs.npz", "-b", backend)
        assert_outputs_match(got, want, REAL_MODEL_TOLERANCE)


def declared(details, signature_names):
    """An input or output as `info` should show it."""
    scale, zero_point = details["quantization"]
    quantization = {"scale": [pytest.approx(scale)], "zero_point": [zero_point], "axis": None}
    names = [name for name, each in signature_names.items() if each["index"] == details["index"]]
    return {
        "name": details["name"],
        "dtype": details["dtype"].__name__,
        "shape": [None if extent < 0 else extent for extent in details["shape_signature"]],
        "quantization": quantization if scale else None,
    } | ({"signature_name": names[0]} if names else {})


def test_interface_from_source_and_artifact(plumb, model):
    litert = Interpreter(str(model))
    runner = litert.get_signature_runner() if litert.get_signature_list() else None
    input_names, output_names = (runner.get_input_details(), runner.get_output_details()) if runner else ({}, {})
    for path in [model, plumb.compile(model)]:
        (info,) = plumb.json("info", path)["models"]
        assert without_storage(info["inputs"]) == [declared(each, input_names) for each in litert.get_input_details()]
        assert without_storage(info["outputs"]) == [
            declared(each, output_names) for each in litert.get_output_details()
        ]
        assert (info["unsupported"], info["interface_changes"]) == ([], [])


def test_verify_finds_nothing(plumb, model):
    report = plumb.json("verify", plumb.compile(model), "--against", model, "-i", model.parent / "inputs.npz")
    assert (report["ok"], report["interface_changes"], report["findings"]) == (True, [], [])
    assert all(backend["tensors_checked"] > 0 for backend in report["backends"])
