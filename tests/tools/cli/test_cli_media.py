"""TIFF, Netpbm and WAV files as inputs. Pillow and OpenCV write the pictures, and Python's `wave` the sounds."""

import struct
import wave

import cv2
import numpy as np
import pytest
from PIL import Image
from support.small_models import echo_model

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(0, 256, (37, 21, 4), dtype=np.uint8)
DEEP = RNG.integers(0, 65536, (11, 14, 3), dtype=np.uint16)
SOUND = RNG.integers(-32768, 32768, (50, 2), dtype=np.int16)


@pytest.fixture
def echo(plumb, tmp_path):
    def run(shape, name, dtype=np.uint8):
        plumb("run", echo_model(tmp_path / "echo.onnx", shape, dtype), "-i", name, "-o", "out.npy")
        return np.load(tmp_path / "out.npy")

    return run


@pytest.mark.parametrize("compression", [None, "tiff_lzw", "tiff_adobe_deflate", "packbits"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1"])
def test_tiff(echo, tmp_path, mode, compression):
    Image.fromarray(PIXELS).convert("RGB" if mode == "P" else mode).convert(mode).save(
        tmp_path / "x.tif", compression=compression, strip_size=400
    )
    np.testing.assert_array_equal(echo(["h", "w", 4], "x.tif"), Image.open(tmp_path / "x.tif").convert("RGBA"))


@pytest.mark.parametrize("mode", ["RGB", "P"])
@pytest.mark.parametrize(("orientation", "quarter_turns"), [(3, 2), (6, -1)])
def test_a_tiff_is_turned_upright(echo, tmp_path, orientation, quarter_turns, mode):
    picture = Image.fromarray(PIXELS[..., :3]).convert(mode)
    picture.save(tmp_path / "x.tiff", tiffinfo={274: orientation})
    want = np.rot90(picture.convert("RGB"), quarter_turns)
    np.testing.assert_array_equal(echo(["h", "w", 3], "x.tiff"), want)


@pytest.mark.parametrize("binary", [0, 1])
@pytest.mark.parametrize(("name", "mode"), [("x.ppm", "RGB"), ("x.pgm", "L"), ("x.pbm", "1")])
def test_netpbm(echo, tmp_path, name, mode, binary):
    picture = Image.fromarray(PIXELS).convert(mode)
    stored = np.asarray(picture)[..., ::-1] if mode == "RGB" else np.asarray(picture.convert("L"))
    cv2.imwrite(str(tmp_path / name), stored, [cv2.IMWRITE_PXM_BINARY, binary])
    np.testing.assert_array_equal(echo(["h", "w", 3], name), picture.convert("RGB"))


def test_a_pgm_is_scaled_by_its_largest_value(echo, tmp_path):
    (tmp_path / "x.pgm").write_bytes(b"P5 # from a sensor\n3 2\n15\n" + bytes([0, 1, 7, 10, 13, 15]))
    np.testing.assert_array_equal(echo([1, 2, 3, 1], "x.pgm")[0, ..., 0], Image.open(tmp_path / "x.pgm"))


@pytest.mark.parametrize("name", ["x.tif", "x.ppm"])
def test_16_bits_are_kept_and_a_truncated_file_is_refused(plumb, echo, tmp_path, name):
    cv2.imwrite(str(tmp_path / name), DEEP[..., ::-1])
    np.testing.assert_array_equal(echo(DEEP.shape, name, np.uint16), DEEP)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:500])
    message = plumb.error("run", "echo.onnx", "-i", name)
    assert name in message
    assert "truncated" in message


def write_wav(path, frames, width=2, channels=2):
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, width, 16000, 0, "NONE", ""))
        file.writeframes(frames)


@pytest.mark.parametrize(
    ("shape", "want"),
    [
        (["n"], SOUND.mean(1)),
        (["batch", "n"], SOUND.mean(1)[None]),
        ([1, "n", 1], SOUND.mean(1)[None, :, None]),
        (["batch", 2, "n"], SOUND.T[None]),
        ([50, 2], SOUND),
    ],
)
def test_a_sound_takes_the_inputs_layout(echo, tmp_path, shape, want):
    write_wav(tmp_path / "x.wav", SOUND.tobytes())
    np.testing.assert_array_equal(echo(shape, "x.wav", np.float32), want / 32768)


def test_every_width_of_sample(echo, tmp_path):
    wide = SOUND.astype(np.int32) << 16
    for width, frames in [(3, wide.view(np.uint8).reshape(-1, 4)[:, 1:]), (4, wide)]:
        write_wav(tmp_path / "x.wav", frames.tobytes(), width)
        np.testing.assert_array_equal(echo([50, 2], "x.wav", np.int16), SOUND)
    write_wav(tmp_path / "x.wav", np.uint8((SOUND >> 8) + 128).tobytes(), 1)
    np.testing.assert_array_equal(echo([50, 2], "x.wav", np.float32), (SOUND >> 8) / 128)

    floats = np.float32(SOUND / 32768).tobytes()
    header = struct.pack("<4sI2H2I4HIH14x", b"fmt ", 40, 0xFFFE, 2, 16000, 128000, 8, 32, 22, 32, 3, 3)
    (tmp_path / "x.wav").write_bytes(b"RIFF\0\0\0\0WAVE" + header + b"LIST\1\0\0\0a\0data\xff\xff\xff\xff" + floats)
    np.testing.assert_array_equal(echo([50, 2], "x.wav", np.float32), SOUND / 32768)


def test_a_sound_that_does_not_fit_is_refused(plumb, tmp_path):
    write_wav(tmp_path / "x.wav", SOUND.tobytes())
    assert "50 samples" in plumb.error("run", echo_model(tmp_path / "m.onnx", [1, 400], np.float32), "-i", "x.wav")
    assert "2 channel" in plumb.error("run", echo_model(tmp_path / "m.onnx", [3, "n"], np.float32), "-i", "x.wav")
    (tmp_path / "x.wav").write_bytes((tmp_path / "x.wav").read_bytes()[:-9])
    assert "truncated" in plumb.error("run", "m.onnx", "-i", "x.wav")
