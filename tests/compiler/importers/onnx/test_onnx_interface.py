"""Stored tensors, what a caller may override, and the report of what is unsupported."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from peer import assert_like_peer, make_model, noise, parse, save, unsupported_in
from support.command import save_arrays

LISTED = """g (float[n,4] x, float[4,3] w, float[3] b, float[3] offset, int64[1] shape, bool flip) => (float[] y) {
    early = Mul (b, offset)
    dense = Gemm (x, w, b)
    moved = Add (dense, early)
    signed = If (flip) <then_branch = t () => (float[] p) { p = Neg (moved) },
                        else_branch = e () => (float[] q) { q = Reshape (moved, shape) }>
    y = Identity (signed)
}"""
DEFAULTS = {
    "w": noise(4, 3),
    "b": noise(3),
    "offset": noise(3, seed=1),
    "shape": np.array([-1]),
    "flip": np.array(False),
}


def error_with(plumb, path, feeds):
    save_arrays(plumb.folder / "feeds.npz", feeds)
    return plumb.error("run", path, "-i", "feeds.npz")


def test_listed_initializers_have_defaults_that_a_caller_may_replace(plumb):
    model = parse(LISTED, **DEFAULTS)
    x = {"x": noise(2, 4)}
    replaced = x | {"offset": noise(3, seed=2), "flip": np.array(True)}
    assert_like_peer(plumb, model, x, replaced)
    source = save(plumb, model)
    assert [value["name"] for value in plumb.json("info", source)["models"][0]["inputs"]] == ["x"]
    np.testing.assert_array_equal(plumb.run(plumb.compile(source), replaced)["y"], plumb.run(source, replaced)["y"])


@pytest.mark.parametrize(
    ("name", "ir_version", "reason"),
    [
        ("w", 8, "weights of node 'dense' (Gemm)"),
        ("b", 8, "weights of node 'dense' (Gemm)"),
        ("shape", 8, "shape in node 'q' (Reshape)"),
        ("offset", 3, "IR version 3"),
    ],
)
def test_replacing_a_fixed_initializer_says_why_not(plumb, name, ir_version, reason):
    source = save(plumb, parse(LISTED, ir_version=ir_version, **DEFAULTS))
    for path in [source, plumb.compile(source)]:
        assert reason in error_with(plumb, path, {"x": noise(2, 4), name: DEFAULTS[name]})


def test_a_given_shape_must_fit_the_declaration(plumb):
    path = save(plumb, parse("g (float[n,4] x) => (float[n,4] y) { y = Relu (x) }"))
    assert "[2,5]" in plumb.error("compile", path, "--shape", "x=2x5", "-o", "out.plumb")
    assert "'x'" in plumb.error("compile", path, "--shape", "z=2x4", "-o", "out.plumb")


def test_declared_shapes_and_symbols_are_not_trusted(plumb):
    model = parse(
        """g (float[n] a, float[n] b) => (float[7] y, int64[1] size) <float[3] joined> {
            joined = Concat <axis = 0> (a, b)
            size = Shape (joined)
            y = Neg (joined)
        }"""
    )
    got = plumb.run(save(plumb, model), {"a": noise(2), "b": noise(3)})
    assert (got["y"].shape, got["size"].tolist()) == ((5,), [5])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"])
def test_tensors_in_raw_and_typed_fields(plumb, dtype):
    array = noise(2, 3) > 0 if dtype == "?" else noise(2, 3, dtype=np.dtype(dtype))
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensors = [numpy_helper.from_array(array, "raw"), helper.make_tensor("typed", code, array.shape, array)]
    outputs = [helper.make_tensor_value_info(tensor.name, code, [2, 3]) for tensor in tensors]
    got = plumb.run(save(plumb, make_model(helper.make_graph([], "g", [], outputs, tensors))), {})
    for result in got.values():
        np.testing.assert_array_equal(result, array, strict=True)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(plumb, indices):
    model = parse("g (float[2,3] x) => (float[2,3] y) { y = Add (x, s) }")
    values = numpy_helper.from_array(np.array([7, 9], np.float32), "s")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])
    )
    got = plumb.run(save(plumb, model), {"x": np.zeros((2, 3), np.float32)})
    assert got["y"].tolist() == [[0, 7, 0], [0, 0, 9]]


@pytest.fixture
def external(plumb):
    """A model in its own folder, whose weights lie in data/weights.bin at offsets that are not all aligned."""
    model = parse(
        "g (float[2,4] x) => (float[2,3] y, uint8[3] z) { y = Gemm (x, w, b) z = Identity (odd) }",
        odd=noise(3, dtype=np.uint8),
        w=noise(4, 3),
        b=noise(3),
    )
    path = plumb.folder / "model" / "model.onnx"
    (path.parent / "data").mkdir(parents=True)
    onnx.save(model, path, save_as_external_data=True, location="data/weights.bin", size_threshold=0)
    return path


def with_entry(path, key, value):
    model = onnx.load(path, load_external_data=False)
    next(entry for entry in model.graph.initializer[1].external_data if entry.key == key).value = value
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data(plumb, external):
    assert_like_peer(plumb, external, {"x": noise(2, 4)})
    want = plumb.run(external, {"x": noise(2, 4)})["y"]
    artifact = plumb.compile(external)
    (external.parent / "data" / "weights.bin").unlink()
    np.testing.assert_array_equal(plumb.run(artifact, {"x": noise(2, 4)})["y"], want)
    assert "data/weights.bin" in plumb.error("run", external)


@pytest.mark.parametrize("location", ["../outside.bin", "data/../../outside.bin", "link.bin", "{folder}/outside.bin"])
def test_external_data_stays_inside_the_folder(plumb, external, location):
    (plumb.folder / "outside.bin").write_bytes(bytes(1000))
    (external.parent / "link.bin").symlink_to(plumb.folder / "outside.bin")
    with_entry(external, "location", location.format(folder=plumb.folder))
    assert "outside the model's folder" in plumb.error("run", external)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("offset", "40", "truncated"),
        ("offset", str(2**64 - 1), "truncated"),
        ("offset", "-1", "not a size"),
        ("length", "47", "takes 48"),
        ("location", "data", "folder"),
    ],
)
def test_external_data_is_bounded(plumb, external, key, value, cause):
    message = plumb.error("run", with_entry(external, key, value))
    assert cause in message
    assert "tensor 'w'" in message


def test_nodes_in_any_order(plumb):
    model = parse(
        """g (bool c, float[3] x) => (float[] y) {
            y = If (c) <then_branch = t () => (float[] p) { p = Neg (q) q = Exp (late) },
                        else_branch = e () => (float[] r) { r = Identity (x) }>
            late = Add (later, x)
            later = Relu (x)
        }"""
    )
    x = noise(3)
    got = plumb.run(save(plumb, model), {"c": np.array(True), "x": x})["y"]
    np.testing.assert_allclose(got, -np.exp(x + x.clip(0)), rtol=1e-5)


def test_everything_unsupported_is_listed_at_once(plumb):
    model = parse(
        """g (float[2,3] x, bool c) => (float[2] y, int64[k] z) {
            first = Unheard (x)
            fine = Einsum <equation = "...a->..."> (first)
            downstream = Relu <novel = 1> (fine)
            y = If (c) <then_branch = t () => (float[] inner) { inner = other.Thing (downstream) },
                        else_branch = e () => (float[] mode) { mode = Pad <mode = "mirror"> (x, z) }>
            z = Loop (first, "", first) <body = b (int64 i, bool go, float[] v) => (bool go, float[] nested) {
                nested = StringNormalizer (v)
            }>
            extra = Relu (x, x)
            narrow = Cast <to = 17> (x)
            tree = ai.onnx.ml.TreeEnsemble (x)
        }"""
    )
    refused = unsupported_in(plumb, model)
    expected = {
        "first": ("Unheard", "unknown operator"),
        "downstream": ("Relu", "attribute 'novel'"),
        "inner": ("other.Thing", "domain 'other'"),
        "mode": ("Pad", "'mirror'"),
        "nested": ("StringNormalizer", "strings"),
        "extra": ("Relu", "input 1"),
        "narrow": ("Cast", "float8e4m3fn"),
        "tree": ("ai.onnx.ml.TreeEnsemble", "ai.onnx.ml"),
    }
    assert set(refused) == set(expected)
    for node, (op, cause) in expected.items():
        assert refused[node][0] == op
        assert cause in refused[node][1]
    outputs = plumb.json("info", "model.onnx")["models"][0]["outputs"]
    assert [(value["dtype"], value["shape"]) for value in outputs] == [("float32", [2]), ("int64", ["k"])]


@pytest.mark.parametrize("opset", [0, onnx.defs.onnx_opset_version() + 1])
def test_opsets_outside_the_range_are_refused(plumb, opset):
    refused = unsupported_in(plumb, parse("g (float[2] x) => (float[2] y) { y = Add (x, x) }", opset=opset))
    assert f"opsets 1 to {onnx.defs.onnx_opset_version()}" in refused["y"][1]


def test_an_unused_initializer_may_have_any_type(plumb):
    model = parse("g (float[2] x) => (float[2] y) { y = Relu (x) }")
    model.graph.initializer.append(helper.make_tensor("labels", TensorProto.STRING, [1], [b"cat"]))
    assert unsupported_in(plumb, model) == {}
