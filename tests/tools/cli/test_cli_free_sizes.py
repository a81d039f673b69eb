"""Free dimensions: the sizes of random inputs, the layout that errors speak in, and inputs of another size."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.command import assert_outputs_match
from support.tflite_files import VALID, const, litert_runs, noise, one_op, options

PYRAMID = """g (float[n,{channels},h,w] x) => (float[] y) {{
    fine = Conv <pads = [1, 1, 1, 1]> (x, filter)
    coarse = MaxPool <kernel_shape = [{step}, {step}], strides = [{step}, {step}]> (fine)
    grown = Resize (coarse, "", scales)
    y = {join} (fine, grown)
}}"""


def save_graph(path, text, **initializers):
    graph = onnx.parser.parse_graph(text)
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in initializers.items())
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=10), path)
    return path


def pyramid(folder, step, channels="3", join="Concat <axis = 1>"):
    text = PYRAMID.format(step=step, channels=channels, join=join)
    return save_graph(folder / "m.onnx", text, filter=noise(5, 3, 3, 3), scales=np.float32([1, 1, step, step]))


@pytest.mark.parametrize(("step", "channels"), [(32, "3"), (64, "3"), (3, "3"), (4, "c")])
def test_random_inputs_have_sizes_that_the_graph_accepts(plumb, tmp_path, step, channels):
    source = pyramid(tmp_path, step, channels)
    for model in (source, plumb.compile(source)):
        assert "'x' float32[1,3," in plumb("bench", model, "--runs", 1).stderr
    assert plumb.json("verify", source, "-b", "cpu")["ok"]


def test_a_sound_is_long_enough_for_its_filter(plumb, tmp_path):
    text = "g (float[n,1,t] x) => (float[] y) { y = Conv <strides = [160]> (x, filter) }"
    assert "y" in plumb("run", save_graph(tmp_path / "m.onnx", text, filter=noise(2, 1, 400))).stdout


@pytest.mark.parametrize("join", ["Concat <axis = 1>", "Add"])
def test_a_shape_error_is_in_the_sources_layout(plumb, tmp_path, join):
    source = pyramid(tmp_path, 4, join=join)
    for model in (source, plumb.compile(source)):
        message = plumb.error("run", model, "--shape", "x=1x3x9x14")
        assert ("[1,5,9,14]" if join == "Add" else "9 along axis 2") in message
        assert "[1,5,8,12]" in message


def test_a_tflite_input_takes_another_size(plumb):
    table = options("Conv2D", padding=VALID, strideW=2, strideH=2)
    source = one_op("CONV_2D", [noise(1, 6, 6, 3), const(noise(4, 3, 3, 3)), const(noise(4))], table=table).save(
        plumb.folder
    )
    inputs = {"t0_0": noise(2, 9, 7, 3)}
    (want,) = litert_runs(source, [inputs])
    artifact = plumb.compile(source, "--shape", "2x9x7x3")
    for model in (source, artifact):
        assert_outputs_match(plumb.run(model, inputs, "--shape", "2x9x7x3"), want, 1e-5)
        assert plumb.json("verify", model, "--shape", "2x9x7x3", "-b", "cpu")["ok"]
    assert plumb.json("verify", artifact, "--against", source, "-b", "cpu")["ok"]
    assert "resized" in plumb("info", artifact).stdout


def test_a_caffe_input_takes_another_size(plumb, tmp_path):
    (tmp_path / "m.prototxt").write_text(
        'input: "data" input_shape { dim: 1 dim: 2 dim: 4 dim: 4 }\n'
        'layer { name: "y" type: "Pooling" bottom: "data" top: "y" pooling_param { kernel_size: 2 stride: 2 } }'
    )
    x = noise(3, 2, 6, 8)
    got = plumb.run("m.prototxt", {"data": x}, "--shape", "data=3x2x6x8")["y"]
    np.testing.assert_array_equal(got, x.reshape(3, 2, 3, 2, 4, 2).max((3, 5)))
