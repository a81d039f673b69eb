"""Pictures and raw images: their depth, format, range and layout. OpenCV and Pillow give the true pixels."""

import cv2
import numpy as np
import pytest
from onnx import helper
from PIL import Image, ImageOps
from support.command import load_arrays
from support.small_models import declare, echo_model, save_model

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(0, 256, (11, 14, 3), dtype=np.uint8)
DEEP = RNG.integers(2000, 2766, (11, 14, 3), dtype=np.uint16)
INT8 = "--int8 --min-sqnr 0 --calibration"


@pytest.fixture
def echo(plumb, tmp_path):
    def run(shape, *flags, dtype=np.float32):
        plumb("run", echo_model(tmp_path / "echo.onnx", shape, dtype), "-o", "out.npz", *flags)
        return load_arrays(tmp_path / "out.npz")["x_out"]

    return run


@pytest.fixture
def project(tmp_path):
    nodes = [helper.make_node("Conv", ["x", "w"], ["y"], "conv")]
    weights = {"w": RNG.normal(size=(4, 3, 1, 1)).astype(np.float32)}
    save_model(tmp_path / "m.onnx", nodes, [declare("x", [1, 3, 11, 14])], [declare("y", [1, 4, 11, 14])], weights)
    (tmp_path / "photos").mkdir()
    for name in ("photo.png", "photos/a.png", "photos/b.png"):
        Image.fromarray(PIXELS).save(tmp_path / name)
    planes = PIXELS.transpose(2, 0, 1)[None].astype(np.float32)
    np.save(tmp_path / "x.npy", planes)
    np.save(tmp_path / "y.npy", np.einsum("oc,nchw->nohw", weights["w"][..., 0, 0], planes))
    PIXELS.astype(np.float32).tofile(tmp_path / "x.raw")
    (tmp_path / "list.txt").write_text("x.raw\nx:=x.raw\n")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "run m.onnx -i photo.png",
        "run m.onnx -i photos",
        "bench m.onnx --runs 1 -i photo.png",
        "verify m.onnx -b cpu -i photo.png",
        "verify m.onnx -i photo.png --compare y.npy",
        "execute-network -m m.onnx -d photo.png",
        f"compile m.onnx -o m.plumb {INT8} photos",
        "compile m.onnx -o m.plumb --self-test photo.png",
        "compile m.onnx -o m.plumb --input-format rgb8",
    ],
)
def test_a_float_input_needs_its_range(plumb, project, command):
    message = plumb.error(*command.split())
    assert all(choice in message for choice in ("--std 255", "--mean 127.5", "--std 1 "))
    plumb(*command.split(), "--std", 1)


def test_an_input_that_plumb_quantised_needs_its_range_too(plumb, project):
    artifact = plumb.compile("m.onnx", *INT8.split(), "photos", "--std", 255, "--io", "int8-inputs")
    assert "--std 255" in plumb.error("run", artifact, "-i", "photo.png")
    plumb("run", artifact, "-i", "photo.png", "--std", 255, "-o", "got.npy")
    np.testing.assert_allclose(np.load(project / "got.npy"), np.load(project / "y.npy") / 255, atol=0.05)


@pytest.mark.parametrize("flag", ["--std 255", "--mean 3", "--bgr", "--layout nhwc"])
@pytest.mark.parametrize(
    "command",
    [
        "run m.onnx -o out.npz",
        "run m.onnx -i x.npy -o out.npz",
        "run m.onnx -i arrays.txt -o out/",
        "bench m.onnx -i x.npy",
        "verify m.onnx -i x.npy --compare y.npy",
        "execute-network -m m.onnx -d x.npy -w out.txt",
        "compile m.onnx -o out.plumb",
        "compile m.onnx -o out.plumb --self-test x.npy",
        f"compile m.onnx -o out.plumb {INT8} x.npy",
    ],
)
def test_a_flag_with_nothing_to_apply_to_is_an_error(plumb, project, command, flag):
    (project / "arrays.txt").write_text("x.npy\n")
    assert f"{flag.split()[0]} has nothing to apply to" in plumb.error(*command.split(), *flag.split())
    assert not list(project.glob("out*"))


@pytest.mark.parametrize(
    "command",
    [
        "run m.onnx -i list.txt -o out/",
        "bench m.onnx --runs 1 -i list.txt",
        f"compile m.onnx -o m.plumb {INT8} list.txt",
    ],
)
def test_a_list_of_raw_images_needs_their_layout(plumb, project, command):
    assert "--layout nhwc" in plumb.error(*command.split())
    plumb(*command.split(), "--layout", "NHWC")


@pytest.mark.parametrize("stored", ["nhwc", "nchw"])
@pytest.mark.parametrize("declared", ["nhwc", "nchw"])
def test_raw_images_are_brought_into_the_inputs_layout(echo, tmp_path, stored, declared):
    images = {"nhwc": np.float32([PIXELS, PIXELS[::-1]])}
    images["nchw"] = images["nhwc"].transpose(0, 3, 1, 2)
    images[stored].tofile(tmp_path / "x.raw")
    (tmp_path / "list.txt").write_text("x.raw\n")
    for source in ("list.txt", "x.raw"):
        got = echo(["n", *images[declared].shape[1:]], "-i", source, "--layout", stored)
        np.testing.assert_array_equal(got, images[declared])


def test_a_grey_raw_image_has_one_layout(echo, tmp_path):
    np.float32(PIXELS[..., 0]).tofile(tmp_path / "x.raw")
    (tmp_path / "list.txt").write_text("x.raw\n")
    np.testing.assert_array_equal(echo([1, 1, 11, 14], "-i", "list.txt")[0, 0], PIXELS[..., 0])


@pytest.mark.parametrize("pixels", [DEEP, DEEP[..., :1]], ids=["colour", "grey"])
def test_a_16_bit_png_keeps_its_low_byte(echo, tmp_path, pixels):
    cv2.imwrite(str(tmp_path / "deep.png"), pixels[..., ::-1])
    np.testing.assert_allclose(echo(pixels.shape, "-i", "deep.png", "--std", 1), pixels / 257, rtol=1e-6)
    for dtype in (np.uint16, np.int32):
        np.testing.assert_array_equal(echo(pixels.shape, "-i", "deep.png", dtype=dtype), pixels)
    np.testing.assert_array_equal(echo(pixels.shape, "-i", "deep.png", dtype=np.uint8), np.rint(pixels / 257))
    small = cv2.resize(np.float32(pixels), (9, 5)).reshape(5, 9, -1)
    np.testing.assert_allclose(echo(small.shape, "-i", "deep.png", "--std", 255), small / 65535, rtol=1e-5)


def test_a_folder_takes_every_format_and_names_the_rest(plumb, echo, tmp_path):
    folder = tmp_path / "photos"
    (folder / "more").mkdir(parents=True)
    names = ["a.png", "b.BMP", "c.webp", "d.webp", "e"]
    for i, (name, kind) in enumerate(zip(names, ["PNG", "BMP", "WEBP", "WEBP", "BMP"], strict=True)):
        Image.fromarray(PIXELS + np.uint8(i)).save(folder / name, kind, lossless=i == 2)
    (folder / "classes.txt").write_text("cat\n")
    for mode, channels in (("RGB", 3), ("RGBA", 4), ("L", 1)):
        want = np.stack([np.asarray(Image.open(folder / name).convert(mode)) for name in names])
        got = echo([1, 11, 14, channels], "-i", "photos", dtype=np.uint8)
        np.testing.assert_allclose(np.int32(got).reshape(want.shape), want, atol=1 if mode == "L" else 0)
    assert "'classes.txt', 'more/'" in plumb("run", "echo.onnx", "-i", "photos").stderr
    Image.fromarray(PIXELS).save(folder / "f.gif")
    assert "f.gif" in plumb.error("run", "echo.onnx", "-i", "photos")


@pytest.mark.parametrize("name", ["photo.png", "photo.webp"])
def test_every_format_is_turned_upright(echo, tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS).save(tmp_path / name, exif=exif, lossless=True)
    want = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name)))
    np.testing.assert_array_equal(echo(["h", "w", 3], "-i", name, dtype=np.uint8), want)


@pytest.mark.parametrize("name", ["photo.bmp", "photo.webp", "photo.jpg"])
def test_a_truncated_picture_is_refused(plumb, tmp_path, name):
    Image.fromarray(np.tile(PIXELS, (8, 8, 1))).save(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 3 // 4])
    assert "truncated" in plumb.error("run", echo_model(tmp_path / "m.onnx", ["h", "w", 3], np.uint8), "-i", name)
