"""Every form of input, with NumPy, onnx and Pillow as the writers."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from PIL import Image, ImageOps
from support.command import load_arrays, save_arrays
from support.small_models import declare, echo_model, save_model

DTYPES = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool".split()  # noqa: SIM905
X = np.arange(6, dtype=np.float32).reshape(2, 3) - 1.5
PIXELS = np.random.default_rng(0).integers(0, 256, (11, 14, 3), dtype=np.uint8)


@pytest.fixture
def echo(plumb, tmp_path):
    """What an input of this shape and type receives."""

    def run(shape, *flags, dtype=np.float32):
        plumb("run", echo_model(tmp_path / "echo.onnx", shape, dtype), "-o", "out.npz", *flags)
        return load_arrays(tmp_path / "out.npz")["x_out"]

    return run


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "photo.png")
    return "photo.png"


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_of_every_type_in_fortran_order_and_big_endian(echo, tmp_path, dtype):
    array = (np.arange(24).reshape(2, 3, 4) % 7).astype(dtype)
    np.save(tmp_path / "x.npy", np.asfortranarray(array.astype(array.dtype.newbyteorder(">"))))
    assert_same(echo([2, 3, 4], "-i", "x.npy", dtype=dtype), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("array", [X, np.array(2.5, np.float32), np.zeros((0, 3), np.float32)])
def test_npy_versions_scalars_and_empty_arrays(echo, tmp_path, version, array):
    with (tmp_path / "no_extension").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    assert_same(echo([None] * array.ndim, "-i", "no_extension"), array)


def test_other_containers(echo, tmp_path):
    np.savez_compressed(tmp_path / "x.npz", x=X)
    np.savez(tmp_path / "unnamed.npz", X)
    X.tofile(tmp_path / "x.RAW")
    X.tofile(tmp_path / "x.bin")
    (tmp_path / "x.pb").write_bytes(numpy_helper.from_array(X).SerializeToString())
    np.savetxt(tmp_path / "x.txt", X)
    (tmp_path / "x.csv").write_bytes(b"\xef\xbb\xbfa,b,c\r\n-1.5,-0.5,0.5\r\n\r\n1.5,2.5,3.5\r\n")
    for spec in ["x.npz", "x=unnamed.npz", "x.RAW", "x=x.bin", "x.pb", "x.txt", "x.csv"]:
        assert_same(echo(["n", 3], "-i", spec), X)


def test_raw_needs_a_shape_for_two_free_dimensions(plumb, echo, tmp_path):
    X.tofile(tmp_path / "x.raw")
    assert_same(echo(["a", "b"], "-i", "x.raw", "--shape", "x=3,2"), X.reshape(3, 2))
    assert "--shape" in plumb.error("run", "echo.onnx", "-i", "x.raw")


def test_wide_types_are_narrowed_unless_a_value_overflows(plumb, echo, tmp_path):
    np.save(tmp_path / "double.npy", X.astype(np.float64))
    assert_same(echo([2, 3], "-i", "double.npy"), X)
    np.save(tmp_path / "huge.npy", np.full((2, 3), 1e300))
    assert "overflows float32" in plumb.error("run", "echo.onnx", "-i", "huge.npy")
    np.save(tmp_path / "ints.npy", np.array([1, -(2**31)]))
    assert_same(echo([2], "-i", "ints.npy", dtype=np.int32), np.array([1, -(2**31)], np.int32))
    np.save(tmp_path / "big.npy", np.array([1, 2**31]))
    assert "overflows int32" in plumb.error("run", "echo.onnx", "-i", "big.npy")


def test_names_and_paths_may_hold_equals_signs_and_colons(plumb, tmp_path):
    names = ("a", "a=b", "input:0")
    model = echo_model(tmp_path / "m.onnx", [], names=names)
    for value, file in enumerate(["lr=1.txt", "b.txt", "c.txt"]):
        (tmp_path / file).write_text(str(value))
    plumb("run", "-i", "a=lr=1.txt", "-i", "a=b=b.txt", "-i", "input:0=c.txt", model, "-o", "out.npz")
    assert load_arrays(tmp_path / "out.npz") == {"a_out": 0, "a=b_out": 1, "input:0_out": 2}


def test_a_file_overrides_an_archives_entry(plumb, tmp_path):
    model = echo_model(tmp_path / "m.onnx", [2, 3], names=("a", "b"))
    np.save(tmp_path / "b.npy", -X)
    assert_same(plumb.run(model, {"a": X, "b": X}, "-i", "b=b.npy")["b_out"], -X)
    assert "twice" in plumb.error("run", model, "-i", "b=b.npy", "-i", "b=b.npy")


@pytest.mark.parametrize(
    "arrays", [{"a": X}, {"a": X, "b": X, "c": X}, {"a": X, "b": X.T}, {"a": X, "b": X.astype(np.uint8)}]
)
def test_a_wrong_input_shows_what_the_model_expects(plumb, tmp_path, arrays):
    model = echo_model(tmp_path / "m.onnx", ["batch", 3], names=("a", "b"))
    save_arrays(tmp_path / "in.npz", arrays)
    message = plumb.error("run", model, "-i", "in.npz")
    assert "'b'" in message and "float32[batch,3]" in message


def test_damaged_files_are_named(plumb, tmp_path, photo):
    model = echo_model(tmp_path / "m.onnx", [1, 3, 4, 4])
    np.save(tmp_path / "x.npy", np.zeros((1, 3, 4, 4), np.float32))
    np.savez(tmp_path / "x.npz", x=np.zeros((1, 3, 4, 4), np.float32))
    for name in ["x.npy", "x.npz", photo]:
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:200])
        message = plumb.error("run", model, "-i", name)
        assert name in message and "truncated" in message
    np.save(tmp_path / "objects.npy", np.array([{}], dtype=object))
    assert "pickled" in plumb.error("run", model, "-i", "objects.npy")
    assert "absent.npy" in plumb.error("run", model, "-i", "x=absent.npy")


def test_made_up_inputs_are_announced(plumb, echo):
    assert_same(echo(["batch", 3]), np.zeros((1, 3), np.float32))
    assert echo(["batch", 3], "--shape", "4x3").shape == (4, 3)
    assert "zeros" in plumb("run", "echo.onnx").stderr
    assert "random" in plumb("bench", "echo.onnx", "--runs", 1, "--warmup", 0).stderr
    assert "random" in plumb("verify", "echo.onnx").stderr
    for shape in ["x=4x2", "y=4x3", "x=4xx3", "x=-1x3", "x=99999999999x3"]:
        plumb.error("run", "echo.onnx", "--shape", shape)


@pytest.mark.parametrize(
    ("shape", "want"),
    [
        ([1, 3, 11, 14], PIXELS.transpose(2, 0, 1)[None]),
        (["n", 3, "h", "w"], PIXELS.transpose(2, 0, 1)[None]),
        (["n", "h", "w", 3], PIXELS[None]),
        ([3, 11, 14], PIXELS.transpose(2, 0, 1)),
        (["h", "w", 3], PIXELS),
        ([2, 11, 14, 3], np.stack([PIXELS, PIXELS])),
    ],
)
def test_an_images_layout_follows_the_input(echo, photo, shape, want):
    assert_same(echo(shape, "-i", photo, dtype=np.uint8), want)


def test_normalisation_is_in_the_models_channel_order(plumb, echo, photo):
    got = echo([1, 11, 14, 3], "-i", photo, "--bgr", "--mean", "104,117,123", "--std", 58)
    np.testing.assert_allclose(got[0], (PIXELS[..., ::-1] - np.array([104.0, 117, 123])) / 58, rtol=1e-6)
    assert "--mean has 2 values" in plumb.error("run", "echo.onnx", "-i", photo, "--mean", "1,2")
    assert "--std" in plumb.error("run", "echo.onnx", "-i", photo, "--std", 0)


@pytest.mark.parametrize("size", [(5, 9), (23, 30), (7, 20)])
def test_resizing_is_onnx_runtimes_half_pixel_bilinear(echo, tmp_path, photo, size):
    node = helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], mode="linear")
    sizes = {"sizes": np.array([1, 3, *size])}
    model = save_model(tmp_path / "resize.onnx", [node], [declare("x", None)], [declare("y", None)], sizes)
    (want,) = onnxruntime.InferenceSession(model).run(None, {"x": PIXELS.transpose(2, 0, 1)[None].astype(np.float32)})
    got = echo(["n", 3, "h", "w"], "-i", photo, "--std", 1, "--shape", f"x=1x3x{size[0]}x{size[1]}")
    np.testing.assert_allclose(got, want, atol=1e-3)


@pytest.mark.parametrize("shape", [[1, 1, 11, 14], [1, 11, 14, 1], ["n", 11, 14], [11, 14], ["n", 154]])
def test_colour_becomes_grey(echo, photo, shape):
    want = np.asarray(Image.fromarray(PIXELS).convert("L"))
    np.testing.assert_allclose(echo(shape, "-i", photo, "--std", 1).reshape(11, 14), want, atol=1.5)


def test_an_image_is_not_squeezed_into_a_row(plumb, tmp_path, photo):
    assert "row of 48" in plumb.error("run", echo_model(tmp_path / "m.onnx", [1, 48]), "-i", photo)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_turned_upright(echo, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(tmp_path / "photo.JPG", "JPEG", exif=exif, quality=95, subsampling=0)
    want = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "photo.JPG")))
    np.testing.assert_allclose(echo(["h", "w", 3], "-i", "photo.JPG", "--std", 1), want, atol=3)
