"""The camera options of `compile`."""

import numpy as np
import pytest
from onnx import helper
from support.frames import by_opencv, noise_frame
from support.small_models import declare, save_model

import plumbnn

FRAMES = np.stack([noise_frame("nv12-video", 64, 36, seed) for seed in range(4)])
CAMERA = {"input_format": "nv12-video", "resize": "letterbox", "mean": [1, 2, 3], "std": 2}


@pytest.fixture
def model(tmp_path):
    nodes, shape = [helper.make_node("Conv", ["x", "w"], ["y"])], [1, 3, 24, 32]
    weights = {"w": np.eye(3, dtype=np.float32)[..., None, None]}
    return save_model(tmp_path / "conv.onnx", nodes, [declare("x", shape)], [declare("y", shape)], weights)


def test_the_options_equal_the_flags(plumb, model, tmp_path):
    more = {"bgr": True, "frame_size": (64, 36), "pad_value": 9, "separate_planes": True}
    plumbnn.compile(model, tmp_path / "python.plumb", **CAMERA, **more)
    flags = "--input-format nv12-video --resize letterbox --mean 1,2,3 --std 2"
    artifact = plumb.compile(model, *flags.split(), "--bgr", "--frame-size=64x36", "--pad-value=9", "--separate-planes")
    assert (tmp_path / "python.plumb").read_bytes() == artifact.read_bytes()


@pytest.mark.parametrize("calibration", [FRAMES, [frame[None] for frame in FRAMES]], ids=["column", "list"])
def test_calibration_takes_frames(model, tmp_path, calibration):
    plumbnn.compile(model, tmp_path / "m.plumb", **CAMERA, int8=True, min_sqnr=0, calibration=calibration)
    outputs = plumbnn.Session(tmp_path / "m.plumb").run(FRAMES[:1])
    image, mapping = by_opencv(FRAMES[0], "nv12-video", "letterbox", 32, 24)
    np.testing.assert_allclose(outputs["y"][0].transpose(1, 2, 0) * 2 + [1, 2, 3], image, atol=2)
    np.testing.assert_allclose(outputs["x_to_frame"], mapping)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"resize": "crop"}, "needs input_format"),
        ({**CAMERA, "input_format": "nv13"}, "'nv12'"),
        ({**CAMERA, "input_format": {"z": "nv12"}}, "'z'"),
        ({**CAMERA, "frame_size": 64}, "a width and a height"),
        ({**CAMERA, "pad_value": 300}, "0 to 255"),
    ],
)
def test_bad_options(model, tmp_path, options, words):
    with pytest.raises(plumbnn.Error, match=words):
        plumbnn.compile(model, tmp_path / "m.plumb", **options)
