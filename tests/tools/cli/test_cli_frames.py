"""`--resize` and the camera formats, beside OpenCV."""

import cv2
import numpy as np
import pytest
from onnx import helper
from PIL import Image
from support.command import available_backends
from support.frames import TO_RGB, by_opencv, fitted, noise_frame, nv12_of
from support.onnx_runtime import run_onnx
from support.small_models import declare, echo_model, save_model

WIDTH, HEIGHT = 40, 30
RESIZES = ["stretch", "letterbox", "crop"]
GREY_LEVELS = 2


@pytest.fixture
def echo(tmp_path):
    return echo_model(tmp_path / "echo.onnx", ["n", 3, HEIGHT, WIDTH])


@pytest.fixture
def photo(tmp_path):
    """Smooth, so that it loses little when pixels share their chroma."""
    rgb = cv2.resize(np.random.default_rng(1).integers(60, 200, (2, 2, 3), np.uint8), (640, 360))
    Image.fromarray(rgb).save(tmp_path / "photo.png")
    return rgb


def for_camera(plumb, model, pixels, resize, *flags):
    return plumb.compile(model, "--std", 1, "--input-format", pixels, "--resize", resize, *flags)


def assert_agrees(outputs, wanted, image=0):
    np.testing.assert_allclose(outputs["x_out"][image].transpose(1, 2, 0), wanted[0], atol=GREY_LEVELS)
    np.testing.assert_allclose(outputs["x_to_frame"], wanted[1], atol=1e-4)


@pytest.mark.parametrize("backend", available_backends())
@pytest.mark.parametrize("resize", RESIZES)
@pytest.mark.parametrize("pixels", TO_RGB)
def test_one_artifact_takes_frames_of_any_size(plumb, echo, pixels, resize, backend):
    artifact = for_camera(plumb, echo, pixels, resize)
    for width, height in [(126, 54), (14, 22)]:
        frames = np.stack([noise_frame(pixels, width, height, seed) for seed in range(2)])
        outputs = plumb.run(artifact, {"x": frames}, "-b", backend, "--no-fallback")
        for image, frame in enumerate(frames):
            assert_agrees(outputs, by_opencv(frame, pixels, resize, WIDTH, HEIGHT), image)


@pytest.mark.parametrize("backend", available_backends())
def test_720p_to_640x640(plumb, tmp_path, backend):
    model = echo_model(tmp_path / "echo.onnx", [1, 3, 640, 640])
    artifact = for_camera(plumb, model, "nv12-video", "letterbox", "--frame-size", "1280x720", "--pad-value", 7)
    frame = noise_frame("nv12-video", 1280, 720)
    outputs = plumb.run(artifact, {"x": frame[None]}, "-b", backend, "--no-fallback")
    assert_agrees(outputs, by_opencv(frame, "nv12-video", "letterbox", 640, 640, pad=7))
    assert outputs["x_to_frame"].tolist() == [2, 2, 0, -280]


@pytest.mark.parametrize("backend", available_backends())
@pytest.mark.parametrize(
    ("pixels", "names"), [("nv12-video", ["x_uv"]), ("nv21-video", ["x_vu"]), ("i420-video", ["x_u", "x_v"])]
)
def test_separate_planes(plumb, echo, pixels, names, backend):
    artifact = for_camera(plumb, echo, pixels, "letterbox", "--separate-planes")
    frame = noise_frame(pixels, 64, 36)
    planes = dict(zip(names, frame[36:].reshape(len(names), 1, 18, 32, -1), strict=True))
    outputs = plumb.run(artifact, {"x_y": frame[None, :36, :, None], **planes}, "-b", backend, "--no-fallback")
    assert_agrees(outputs, by_opencv(frame, pixels, "letterbox", WIDTH, HEIGHT))


@pytest.mark.parametrize("resize", RESIZES)
def test_an_exported_model_does_the_same_in_onnx_runtime(plumb, echo, tmp_path, resize):
    plumb("compile", echo, "-o", "camera.onnx", "--std", 1, "--input-format", "i420-video", "--resize", resize)
    frame = noise_frame("i420-video", 126, 54)
    outputs = run_onnx(tmp_path / "camera.onnx", {"x": frame[None]})
    assert_agrees(outputs, by_opencv(frame, "i420-video", resize, WIDTH, HEIGHT))


@pytest.mark.parametrize("resize", RESIZES)
def test_run_fits_a_picture_to_a_plain_model(plumb, echo, photo, tmp_path, resize):
    plumb("run", echo, "-i", "photo.png", "--std", 1, "--resize", resize, "-o", "out.npy")
    got = np.load(tmp_path / "out.npy")[0].transpose(1, 2, 0)
    np.testing.assert_allclose(got, fitted(photo, resize, WIDTH, HEIGHT)[0], atol=1)


@pytest.mark.parametrize(
    "camera", ["nv12", "nv21-video", "i420 --separate-planes", "yuyv", "yuv444", "bgra8", "nv12 --frame-size 640x360"]
)
def test_run_turns_a_picture_into_a_frame(plumb, echo, photo, tmp_path, camera):
    pixels, *flags = camera.split()
    plumb("run", for_camera(plumb, echo, pixels, "letterbox", *flags), "-i", "photo.png", "-o", "out.npz")
    assert_agrees(np.load(tmp_path / "out.npz"), fitted(photo.astype(np.float32), "letterbox", WIDTH, HEIGHT))


@pytest.mark.parametrize("data", ["photos", "frames.npy"])
@pytest.mark.parametrize(("resize", "largest"), [("letterbox", 250), ("stretch", 100)])
def test_calibration_sees_what_the_camera_will(plumb, tmp_path, data, resize, largest):
    """Only the letterbox's bars are brighter than 100, and int8 clips what calibration has not seen."""
    nodes = [helper.make_node("Conv", ["x", "w"], ["y"])]
    shape = [1, 3, HEIGHT, WIDTH]
    weights = {"w": np.eye(3, dtype=np.float32)[..., None, None]}
    model = save_model(tmp_path / "conv.onnx", nodes, [declare("x", shape)], [declare("y", shape)], weights)
    pictures = [np.full((36, 128, 3), level, np.uint8) for level in (100, 70, 100)]
    (tmp_path / "photos").mkdir()
    for i, picture in enumerate(pictures):
        Image.fromarray(picture).save(tmp_path / "photos" / f"{i}.png")
    np.save(tmp_path / "frames.npy", [nv12_of(picture) for picture in pictures])
    flags = ["--int8", "--min-sqnr", 0, "--calibration", data, *(["--pad-value", 250] if resize == "letterbox" else [])]
    artifact = for_camera(plumb, model, "nv12-video", resize, *flags)
    white = nv12_of(np.full((HEIGHT, WIDTH, 3), 255, np.uint8))
    assert plumb.run(artifact, {"x": white[None]})["y"].max() == pytest.approx(largest, abs=GREY_LEVELS)


@pytest.mark.parametrize("flags", [[], ["--separate-planes"], ["--frame-size", "64x36"]], ids=str)
def test_verify_and_bench_make_up_a_frame(plumb, echo, flags):
    artifact = for_camera(plumb, echo, "nv12", "crop", *flags)
    assert plumb.json("verify", artifact, "--against", echo, "-b", "cpu")["ok"]
    assert "frame" in plumb("bench", artifact, "--profile", "--runs", 2).stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--input-format nv12 --resize fit", "stretch, letterbox or crop"),
        ("--input-format nv12 --frame-size 64x36", "needs --resize"),
        ("--input-format nv12 --resize crop --frame-size 64", "1280x720"),
        ("--input-format nv12 --resize crop --frame-size 63x36", "even sides"),
        ("--input-format rgb8 --resize crop --pad-value 3", "letterbox"),
        ("--input-format yuyv --separate-planes", "only NV12"),
        ("--separate-planes", "needs --input-format"),
    ],
)
def test_bad_flags(plumb, echo, flags, words):
    assert words in plumb.error("compile", echo, "-o", "x.plumb", "--std", 1, *flags.split())


@pytest.mark.parametrize("shape", [(1, 10, 8), (1, 9, 7), (1, 0, 8)])
def test_bytes_that_make_no_frame(plumb, echo, tmp_path, shape):
    np.save(tmp_path / "frame.npy", np.zeros(shape, np.uint8))
    assert "'x'" in plumb.error("run", for_camera(plumb, echo, "nv12", "stretch"), "-i", "frame.npy")
