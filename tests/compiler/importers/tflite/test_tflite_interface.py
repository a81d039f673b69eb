"""What a TFLite file shows of itself, and what Plumb says about files that it cannot run."""

import random

import cv2
import numpy as np
import pytest
from support.tflite_files import Tensor, assert_like_litert, const, fed, new_graph, noise, one_op, options


def signed_model():
    a = fed(noise(1, 3, dtype="int8"), scale=0.5, zero_point=-3, signature=[-1, 3], name="serving_default_a:0")
    b = fed(noise(1, 3, dtype="int8", seed=1), scale=0.25, name="serving_default_b:0")
    total = Tensor("int8", 1.0, 2, shape=(1, 3), signature=[-1, 3], name="Call:0")
    return one_op("ADD", [a, b], total, options("Add")).sign("serving_default", ["a", "b"], ["total"])


def test_info_shows_both_names_free_dimensions_and_quantisation(plumb, tmp_path):
    source = signed_model().save(tmp_path)
    for path in (source, plumb.compile(source)):
        (info,) = plumb.json("info", path)["models"]
        assert info["inputs"][0] == {
            "name": "serving_default_a:0",
            "signature_name": "a",
            "dtype": "int8",
            "shape": [None, 3],
            "quantization": {"scale": [0.5], "zero_point": [-3], "axis": None},
            "strides": [3, 1],
            "byte_size": None,
        }
        assert [(output["name"], output["signature_name"]) for output in info["outputs"]] == [("Call:0", "total")]
        assert "Call:0 (total)" in plumb("info", path).stdout
    assert plumb.json("info", source)["format"] == "tflite"


def test_signature_names_are_accepted(plumb, tmp_path):
    graph = signed_model()
    a, b = noise(4, 3, dtype="int8"), noise(1, 3, dtype="int8")
    by_tensor = dict(zip(graph.samples, (a, b), strict=True))
    assert_like_litert(plumb, graph, by_tensor)
    want = plumb.run("model.tflite", by_tensor)["Call:0"]
    np.save(tmp_path / "b.npy", b)
    for path in ("model.tflite", plumb.compile("model.tflite", "--shape", "a=4x3")):
        np.testing.assert_array_equal(plumb.run(path, {"b": b, "a": a})["Call:0"], want)
        np.testing.assert_array_equal(plumb.run(path, {"a": a}, "-i", "b=b.npy")["Call:0"], want)
    np.savez(tmp_path / "twice.npz", a=a, **by_tensor)
    assert "twice" in plumb.error("run", "model.tflite", "-i", "twice.npz")


def test_each_of_several_signatures_is_a_model(plumb, tmp_path):
    x = noise(3)
    graph = one_op("NEG", [x], Tensor(name="negative"))
    other = graph.subgraph()
    other.give(other.op("ABS", [x], Tensor(name="size"))).sign("measure", ["x"], ["y"])
    source = graph.sign("negate", ["x"], ["y"]).save(tmp_path)
    np.testing.assert_array_equal(plumb.run(source, {"x": x})["negative"], -x)
    for path in (source, plumb.compile(source)):
        assert [model["name"] for model in plumb.json("info", path)["models"]] == ["negate", "measure"]
        np.testing.assert_array_equal(plumb.run(path, {"x": x}, "--model-name", "measure")["size"], np.abs(x))
        assert "'measure'" in plumb.error("run", path, "--model-name", "other")
        assert plumb.json("verify", path, "--model-name", "measure", "--against", source)["ok"]


def test_free_image_size(plumb):
    graph = new_graph()
    x = fed(noise(1, 1, 1, 2), signature=[-1, -1, -1, 2], name="x")
    table = options("DepthwiseConv2D", strideH=2, strideW=2, depthMultiplier=1)
    graph.give(graph.op("DEPTHWISE_CONV_2D", [x, const(noise(1, 3, 3, 2)), const(noise(2))], table=table))
    for shape in [(1, 8, 8, 2), (3, 7, 10, 2)]:
        assert_like_litert(plumb, graph, {"x": noise(*shape)})


@pytest.mark.parametrize("stale", [(1, 1), (6,)])
def test_a_stale_output_shape_gives_way_to_the_computed_one(plumb, tmp_path, stale):
    (info,) = plumb.json("info", one_op("ABS", [noise(2, 3)], Tensor(shape=stale)).save(tmp_path))["models"]
    assert info["outputs"][0]["shape"] == [2, 3]


@pytest.mark.parametrize(("flags", "levels"), [(["--std", "1"], [0, 5100, 25500]), (["--std", "255"], [0, 20, 100])])
def test_a_16_bit_input_stores_an_image_by_its_scale(plumb, tmp_path, flags, levels):
    cv2.imwrite(str(tmp_path / "grey.png"), np.uint8([[0, 51, 255]] * 2))
    source = one_op("DEQUANTIZE", [fed(noise(1, 2, 3, 1, dtype="int16"), scale=0.01)]).save(tmp_path)
    (got,) = plumb.run(source, "grey.png", *flags).values()
    np.testing.assert_allclose(got[0, 0, :, 0], np.float32(levels) * 0.01, rtol=1e-6)


def test_missing_and_repeated_names_become_distinct(plumb, tmp_path):
    inputs = [fed(noise(2), name=name) for name in ("", "x", "x")]
    (info,) = plumb.json("info", one_op("ADD_N", inputs).save(tmp_path))["models"]
    names = [each["name"] for each in info["inputs"]]
    assert names[:2] == ["tensor_0", "x"]
    assert names[2].startswith("x#")


def test_every_unsupported_operator_is_listed(plumb, tmp_path):
    graph = new_graph()
    branch = graph.subgraph()
    branch.give(branch.op("FlexErf", [noise(2)], Tensor(name="inside")))
    custom = graph.op("MyLayer", [noise(2)], Tensor(name="mine"))
    table = options("If", thenSubgraphIndex=1, elseSubgraphIndex=1)
    chosen = graph.op("IF", [np.array(True), custom], table=table)
    shuffled = options("FullyConnected", weightsFormat=1)
    product = graph.op("FULLY_CONNECTED", [chosen, const(noise(2, 2))], Tensor(name="product"), shuffled)
    path = graph.give(graph.op("LSH_PROJECTION", [product], Tensor(name="hash"))).save(tmp_path)
    listed = {(each["op"], each["node"]) for each in plumb.json("info", path)["models"][0]["unsupported"]}
    assert listed == {
        ("MyLayer", "mine"),
        ("FlexErf", "inside"),
        ("FULLY_CONNECTED", "product"),
        ("LSH_PROJECTION", "hash"),
    }
    message = plumb.error("run", path)
    assert all(part in message for part in ("MyLayer", "custom operator", "TFLITE_BUILTINS", "shuffled"))


def test_strings_are_refused(plumb, tmp_path):
    words = Tensor("string", shape=(2,), is_input=True, name="words")
    assert "'words' is a string tensor" in plumb.error("run", one_op("SHAPE", [words], "int32").save(tmp_path))


def recursive_model():
    graph = new_graph()
    flag = graph.add(np.array(True))
    return graph.give(graph.op("IF", [flag, flag], "bool", options("If")))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (one_op("ADD", [noise(2), const(noise(2), shape=(9,), name="short")]), "tensor 'short': it is float32[9]"),
        (one_op("ADD", [noise(2), Tensor(name="ghost")]), "tensor 'ghost' is not defined"),
        (one_op("ADD", [noise(2), noise(3)], Tensor(name="sum")), "node 'sum' (ADD)"),
        (one_op("ADD", [noise(2), 77]), "there is no tensor 77"),
        (one_op("ADD", [noise(2)]), "input 1 is missing"),
        (one_op("ABS", [fed(noise(1), shape=(1 << 30, 1 << 30))]), "limit"),
        (one_op("ABS", [fed(noise(1), shape=(1,) * 17)]), "limit"),
        (recursive_model(), "nested past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_model_is_explained(plumb, tmp_path, graph, message):
    error = plumb.error("run", graph.save(tmp_path))
    assert message in error
    assert "model.tflite" in error


def test_damaged_files_never_crash(plumb, tmp_path):
    content, path = signed_model().content(), tmp_path / "damaged.tflite"
    for size in range(8, len(content) // 2, 37):
        path.write_bytes(content[:size])
        assert "truncated" in plumb.error("info", path)
    generator = random.Random(1)
    for _ in range(150):
        damaged = bytearray(content)
        for _ in range(2):
            damaged[generator.randrange(8, len(damaged))] = generator.choice([0, 1, 4, 127, 128, 255])
        path.write_bytes(damaged)
        assert "internal" not in plumb("info", path, status=None, timeout=20).stderr
