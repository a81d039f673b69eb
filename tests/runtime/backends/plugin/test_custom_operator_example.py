"""The operator of examples/custom_operator, and the loading of plugins, through the command."""

import pickle
import shutil

import numpy as np
import onnx
import pytest
from flatbuffers import flexbuffers
from onnx import helper
from plugin_builds import follow_readme
from support.command import assert_outputs_match, available_backends, save_arrays
from support.onnx_runtime import run_onnx
from support.small_models import cnn_model, declare, save_model
from support.tflite_files import Tensor, fed, one_op

import plumbnn

X = np.random.default_rng(0).normal(size=(2, 8, 12, 10)).astype(np.float32)


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snake")
    snake_cnn(folder)
    return follow_readme("custom_operator", folder)


def snake(x, frequency):
    return x + np.sin(frequency * x) ** 2 / frequency


def snake_node(x, y, **attributes):
    return helper.make_node("Snake", [x], [y], f"{y}_node", domain="com.example", **attributes)


def snake_cnn(folder):
    """A CNN with Snake for Relu, and what ONNX Runtime gives for X when Snake is spelt out."""
    custom, plain = (onnx.load(cnn_model(folder / "cnn.onnx", layers=3)) for _ in range(2))
    nodes = list(plain.graph.node)
    del plain.graph.node[:]
    for i, node in enumerate(nodes):
        if node.op_type != "Relu":
            plain.graph.node.append(node)
            continue
        (x,), (y,) = node.input, node.output
        custom.graph.node[i].CopyFrom(snake_node(x, y, frequency=float(i)))
        a, ax, sine, square, wave = (f"{y}{step}" for step in range(5))
        plain.graph.node.append(helper.make_node("Constant", [], [a], value_float=float(i)))
        steps = [("Mul", [a, x], ax), ("Sin", [ax], sine), ("Mul", [sine, sine], square), ("Div", [square, a], wave)]
        for op, inputs, output in [*steps, ("Add", [x, wave], y)]:
            plain.graph.node.append(helper.make_node(op, inputs, [output]))
    custom.opset_import.append(helper.make_opsetid("com.example", 1))
    onnx.save(custom, folder / "model.onnx")
    return folder / "model.onnx", run_onnx(plain, {"image": X})


@pytest.mark.parametrize("backend", available_backends())
def test_it_runs_between_the_layers_of_any_backend(plumb, tmp_path, library, backend):
    model, want = snake_cnn(tmp_path)
    assert_outputs_match(plumb.run(model, {"image": X}, "--plugin", library, "-b", backend), want, 1e-4)


def test_it_survives_compile_and_needs_its_plugin_to_run(plumb, tmp_path, library):
    model, want = snake_cnn(tmp_path)
    save_arrays(tmp_path / "x.npz", {"image": X})
    artifact = plumb.compile(model, "--plugin", library, "--self-test", "x.npz")
    assert library.stem.encode() not in artifact.read_bytes()
    assert plumb.json("info", artifact)["models"][0]["operators"]["com.example.Snake"] == 3
    for command in ("run", "bench", "verify"):
        for file in (model, artifact):
            message = plumb.error(command, file)
            assert "com.example.Snake" in message
            assert "--plugin" in message
    plumb("compile", artifact, "--shape", "image=2x8x12x10", "-o", "fixed.plumb")
    for file in (artifact, "fixed.plumb"):
        assert_outputs_match(plumb.run(file, {"image": X}, "--plugin", library, "--self-test"), want, 1e-4)
    assert plumb.json("verify", artifact, "--against", model, "--plugin", library, "-b", "cpu")["ok"]
    assert "write a .plumb file" in plumb.error("compile", model, "--plugin", library, "-o", "out.onnx")


def test_python_takes_the_plugin_everywhere(tmp_path, library):
    model, want = snake_cnn(tmp_path)
    assert not plumbnn.info(model, plugins=library)["models"][0]["unsupported"]
    plumbnn.compile(model, tmp_path / "model.plumb", plugins=[library])
    for file in (model, tmp_path / "model.plumb"):
        session = plumbnn.Session(file, plugins=library)
        for runner in (session, pickle.loads(pickle.dumps(session))):
            assert_outputs_match(runner.run(X), want, 1e-4)
        assert plumbnn.verify(file, X, against=model, backends="cpu", plugins=library)
        with pytest.raises(plumbnn.Error, match="com.example.Snake"):
            plumbnn.Session(file)


def test_it_stays_float_in_a_quantised_model(plumb, tmp_path, library):
    model, want = snake_cnn(tmp_path)
    save_arrays(tmp_path / "x.npz", {"image": np.random.default_rng(1).normal(size=(16, 8, 12, 10)).astype(np.float32)})
    artifact = plumb.compile(model, "--plugin", library, "--int8", "--calibration", "x.npz")
    assert "QuantizedConv" in plumb.json("info", artifact)["models"][0]["operators"]
    assert_outputs_match(plumb.run(artifact, {"image": X}, "--plugin", library), want, 0.2)


def test_it_survives_in_a_branch_and_keeps_attributes_apart(plumb, tmp_path, library):
    nodes = [snake_node("x", "a", frequency=2.0), snake_node("x", "b"), helper.make_node("Sub", ["a", "b"], ["c"])]
    then = helper.make_graph(nodes, "then", [], [declare("c", None)])
    otherwise = helper.make_graph([helper.make_node("Neg", ["x"], ["d"])], "else", [], [declare("d", None)])
    choice = helper.make_node("If", ["flag"], ["y"], then_branch=then, else_branch=otherwise)
    model = save_model(
        tmp_path / "if.onnx", [choice], [declare("x", None), declare("flag", [], bool)], [declare("y", None)]
    )
    artifact = plumb.compile(model, "--plugin", library)
    got = plumb.run(artifact, {"x": X, "flag": True}, "--plugin", library)
    assert_outputs_match(got, {"y": snake(X, 2) - snake(X, 1)}, 1e-5)


@pytest.mark.parametrize(
    ("attributes", "text"),
    [({"frequency": -1.0}, "'frequency' must be a positive"), ({"names": ["a", "b"]}, "attribute 'names'")],
)
def test_a_node_that_it_cannot_take_is_named(plumb, tmp_path, library, attributes, text):
    model = save_model(
        tmp_path / "m.onnx", [snake_node("x", "y", **attributes)], [declare("x", [3])], [declare("y", [3])]
    )
    message = plumb.error("run", model, "--plugin", library)
    assert "y_node" in message
    assert text in message


@pytest.mark.parametrize(("options", "frequency"), [(bytes(flexbuffers.Dumps({"frequency": 3.0})), 3), (b"\xff", 1)])
def test_a_tflite_custom_operator(plumb, tmp_path, library, options, frequency):
    graph = one_op("Snake", [X], Tensor(name="y"), options)
    model = graph.save(tmp_path)
    assert "--plugin" in plumb.error("run", model)
    got = plumb.run(plumb.compile(model, "--plugin", library), graph.samples, "--plugin", library)
    assert_outputs_match(got, {"y": snake(X, frequency)}, 1e-5)


def test_quantised_tflite_tensors_reach_it_as_floats(plumb, tmp_path, library):
    levels = np.arange(-100, 100, dtype=np.int8)
    graph = one_op("Snake", [fed(levels, scale=0.03, zero_point=5)], Tensor("int8", 0.05, name="y"))
    want = np.round(snake((levels - 5.0) * 0.03, 1) / 0.05).astype(np.int8)
    assert_outputs_match(plumb.run(graph.save(tmp_path), graph.samples, "--plugin", library), {"y": want}, 0, steps=1)


def test_a_bare_name_is_a_file_in_the_working_folder(plumb, tmp_path, library):
    assert "plugin 'libm.so.6': it cannot be loaded" in plumb.error("devices", "--plugin", "libm.so.6")
    shutil.copy(library, tmp_path / "copy.so")
    plumb("devices", "--plugin", "copy.so")
    assert "'com.example.Snake' is defined twice" in plumb.error("devices", "--plugin", "copy.so", "--plugin", library)


def test_a_file_of_options_cannot_name_a_plugin(plumb, tmp_path, library):
    (tmp_path / "options.yaml").write_text(f"model: {snake_cnn(tmp_path)[0]}\noutput: out.plumb\nplugin: {library}\n")
    assert "only the command line" in plumb.error("compile", "--config", "options.yaml")
