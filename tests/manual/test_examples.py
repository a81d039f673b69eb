"""The example projects, built against the installed package by the commands of their READMEs."""

import subprocess

import numpy as np
import pytest
from onnx import helper
from PIL import Image
from support.command import ROOT
from support.installed import output_of
from support.manual import lay_out_checkout, shell_lines
from support.small_models import declare, save_model

FASHION = ROOT / "examples" / "fashion"
GREEN = (0, 255, 0)


def follow_readme(folder, project):
    lay_out_checkout(folder)
    lines = shell_lines((ROOT / "examples" / project / "README.md").read_text())
    output_of("bash", "-exc", "\n".join(lines), cwd=folder)


def refusal(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    return result.stderr


def test_the_classifier(tmp_path):
    follow_readme(tmp_path, "c")
    program, model = tmp_path / "build" / "classify" / "classify", tmp_path / "fashion.plumb"
    classes = (FASHION / "classes.txt").read_text().split()
    for picture in FASHION.glob("samples/*.png"):
        assert output_of(program, model, picture).startswith(f"class {classes.index(picture.stem)},")
    assert "libplumb_compiler" not in output_of("objdump", "-p", program)
    Image.new("L", (5, 5)).save(tmp_path / "small.png")
    assert "expects float32[batch,1,28,28]" in refusal(program, model, tmp_path / "small.png")


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    """Its folder has a stand-in for the model, which gives four fixed boxes, and a grey photograph."""
    folder = tmp_path_factory.mktemp("faces")
    boxes = [[0.1, 0.2, 0.4, 0.6], [0.12, 0.2, 0.42, 0.6], [0.5, 0.5, 0.6, 0.6], [0.7, 0.7, 1.5, 1.5]]
    stored = {"b": np.float32([boxes]), "s": np.float32([[[1 - score, score] for score in (0.9, 0.8, 0.3, 0.95)]])}
    nodes = [helper.make_node("Identity", [name], [f"{name}_out"]) for name in stored]
    outputs = [declare(f"{name}_out", array.shape) for name, array in stored.items()]
    save_model(folder / "version-RFB-320.onnx", nodes, [declare("x", [1, 3, 6, 8])], outputs, stored)
    Image.new("RGB", (200, 100), "grey").save(folder / "photo.jpg")
    follow_readme(folder, "cpp")
    return folder / "build" / "detect_faces" / "detect_faces"


def boxes_in(printed):
    return [[int(part.split()[1]) for part in line.split(",")[1:]] for line in printed.splitlines()[1:]]


def test_the_detector_keeps_the_best_of_overlapping_boxes_and_clips_them(detector, tmp_path):
    folder = detector.parents[2]
    printed = output_of(detector, folder / "version-RFB-320.onnx", folder / "photo.jpg", tmp_path / "faces.PNG")
    assert boxes_in(printed) == [[140, 70, 200, 100], [20, 20, 80, 60]]
    picture = Image.open(tmp_path / "faces.PNG")
    assert [picture.getpixel(at) == GREEN for at in [(20, 40), (199, 99), (50, 40), (19, 40)]] == [1, 1, 0, 0]
    assert "one RGB image" in refusal(detector, FASHION / "fashion_cnn.onnx", folder / "photo.jpg", "out.png")


@pytest.mark.parametrize(
    "pattern", ["ultraface_onnx/*.onnx", "ultraface_tflite/*.tflite", "ultraface_caffe/*.prototxt"]
)
def test_the_detector_finds_the_face_that_onnx_runtime_finds(shared, detector, tmp_path, pattern):
    (model,) = (shared / "models").glob(pattern)
    Image.open(shared / "media" / "astronaut.png").crop((0, 0, 512, 384)).save(tmp_path / "photo.png")
    with np.load(shared / "models" / "ultraface_onnx" / "expected.npz") as expected:
        wanted = expected["boxes"][0, expected["scores"][0, :, 1].argmax()] * [512, 384, 512, 384]
    printed = output_of(detector, model, tmp_path / "photo.png", tmp_path / "faces.jpg")
    np.testing.assert_allclose(boxes_in(printed), [wanted], atol=3)
    assert output_of(detector, model, shared / "media" / "coffee.png", tmp_path / "faces.jpg") == "faces: 0\n"
