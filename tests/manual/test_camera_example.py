"""examples/camera, built by the commands of its README."""

import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
from onnx import helper
from PIL import Image
from support.command import ROOT
from support.frames import nv12_of
from support.installed import output_of
from support.manual import lay_out_checkout, shell_lines
from support.package import with_package
from support.small_models import declare, save_model

EXAMPLE = ROOT / "examples" / "camera"
COMPILE, *BUILD_AND_RUN = shell_lines((EXAMPLE / "README.md").read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The stand-in for the model sees two overlapping boxes of class 1, and one of class 0 in the same place."""
    folder = tmp_path_factory.mktemp("camera")
    grid = np.zeros((1, 7, 20, 20), np.float32)
    for column, score, label in [(10, 1, 1), (11, 0.9, 1), (9, 0.8, 0)]:
        grid[0, [0, 5 + label], 10, column] = score
    nodes = [helper.make_node("Identity", ["grid"], ["y"])]
    inputs, outputs = [declare("x", [1, 3, 320, 320])], [declare("y", grid.shape)]
    save_model(folder / "FastestDet.onnx", nodes, inputs, outputs, {"grid": grid})
    (folder / "frames.nv12").write_bytes(bytes(2 * 1080 * 1280))
    lay_out_checkout(folder)
    output_of("bash", "-exc", "\n".join([COMPILE, *BUILD_AND_RUN]), cwd=folder)
    return folder


@pytest.fixture(params=["c++", "python"])
def find_boxes(request, folder):
    program = [folder / "build/boxes/boxes"] if request.param == "c++" else [sys.executable, EXAMPLE / "boxes.py"]
    return lambda *files: subprocess.run([*program, *files], capture_output=True, text=True, env=with_package())


def numbers_in(result):
    assert result.returncode == 0, result.stderr
    return [[float(number) for number in re.findall(r"[\d.]+", line)] for line in result.stdout.splitlines()]


def test_boxes_are_suppressed_by_class_and_mapped_to_the_frame(find_boxes, folder, tmp_path):
    boxes = [[1, 1, 320, 40, 960, 680], [0, 0.8, 256, 40, 896, 680]]
    printed = numbers_in(find_boxes(folder / "boxes.plumb", folder / "frames.nv12"))
    assert printed == [[frame, *box] for frame in range(2) for box in boxes]
    (tmp_path / "short.nv12").write_bytes(bytes(1280))
    assert "inside a frame" in find_boxes(folder / "boxes.plumb", tmp_path / "short.nv12").stderr


def test_the_real_model_finds_the_cup(find_boxes, shared, tmp_path):
    lay_out_checkout(tmp_path)
    (tmp_path / "FastestDet.onnx").symlink_to(shared / "models" / "fastestdet" / "FastestDet.onnx")
    output_of("bash", "-ec", COMPILE, cwd=tmp_path)
    photo = cv2.resize(np.array(Image.open(shared / "media" / "coffee.png").convert("RGB")), (1080, 720))
    nv12_of(np.pad(photo, [(0, 0), (100, 100), (0, 0)])).tofile(tmp_path / "frame.nv12")
    found = numbers_in(find_boxes(tmp_path / "boxes.plumb", tmp_path / "frame.nv12"))
    # A larger box holds the cup with its saucer.
    cup = min((row[3:] for row in found if row[1] == 41), key=lambda box: box[3])
    # ONNX Runtime's box in the photograph itself, which was stretched and not letterboxed.
    np.testing.assert_allclose(cup, np.array([168, 17, 415, 234]) * 1.8 + [100, 0, 100, 0], atol=20)
