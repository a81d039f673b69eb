"""Trained models, each with an input to judge and others to calibrate on."""

import dataclasses
import functools
from pathlib import Path

import cv2
import numpy as np
import onnx
from support.command import ROOT, SHARED, load_arrays
from support.real_models import every_tensor

PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png")
# `make bench` exports it.
RESNET = ROOT / ".cache" / "zoo" / "trained" / "resnet18.onnx"


def photo(name):
    return cv2.imread(str(SHARED / "media" / name))[..., ::-1].astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """From an RGB picture to an input."""

    size: tuple
    mean: tuple = (0,)
    deviation: tuple = (1,)
    bgr: bool = False
    fit: object = cv2.resize
    colour: object = None

    def __call__(self, picture):
        pixels = self.fit(np.ascontiguousarray(picture), self.size)
        pixels = self.colour(pixels) if self.colour else pixels
        values = ((pixels[..., ::-1] if self.bgr else pixels) - self.mean) / self.deviation
        return np.ascontiguousarray(values.transpose(2, 0, 1)[None], np.float32)

    def flags(self):
        lists = [",".join(map(str, values)) for values in (self.mean, self.deviation)]
        return ["--mean", lists[0], "--std", lists[1], *["--bgr"] * self.bgr]


@dataclasses.dataclass
class Subject:
    path: Path
    input: str
    value: np.ndarray
    calibration: list
    photo: str = ""
    pipeline: Pipeline = None

    @functools.cached_property
    def model(self):
        """At an opset that has a scale for each channel."""
        model = onnx.load(self.path)
        stored = {tensor.name for tensor in model.graph.initializer}
        inputs = [value for value in model.graph.input if value.name not in stored]
        del model.graph.input[:]
        model.graph.input.extend(inputs)
        model.ir_version = max(model.ir_version, 7)
        opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
        return onnx.version_converter.convert_version(model, 13) if opset < 13 else model

    @functools.cached_property
    def shapes(self):
        """Of the float tensors that the source computes."""
        tensors = every_tensor(onnx.load(self.path), {self.input: self.value})
        return {name: value.shape for name, value in tensors.items() if value.dtype == np.float32}


def crops(count):
    rng = np.random.default_rng(0)
    for i in range(count):
        picture = photo(PHOTOS[i % len(PHOTOS)])
        top, left, bottom, right = rng.integers(1, 90, 4)
        yield picture[top:-bottom, left:-right][:, :: rng.choice([1, -1])]


def of_photo(path, name, photo_name, pipeline):
    calibration = [pipeline(picture) for picture in crops(9)]
    return Subject(path, name, pipeline(photo(photo_name)), calibration, photo_name, pipeline)


def shared_model(name):
    (path,) = (SHARED / "models" / name).glob("*.onnx")
    return path


def policy():
    rows = np.random.default_rng(0).normal(0, 0.3, (65, 1, 48)).astype(np.float32)
    rows += load_arrays(SHARED / "models" / "go1_policy" / "inputs.npz")["obs"]
    return Subject(shared_model("go1_policy"), "obs", rows[0], list(rows[1:]))


def fashion():
    folder = ROOT / "examples" / "fashion"
    pictures = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(folder.glob("samples/*.png"))]
    values = [picture[None, None] / np.float32(255) for picture in pictures]
    return Subject(folder / "fashion_cnn.onnx", "image", values[0], values[1:])


IMAGENET = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
SUBJECTS = {
    "fastestdet": lambda: of_photo(
        shared_model("fastestdet"), "input.1", "coffee.png", Pipeline((352, 352), (0,), (255,), bgr=True)
    ),
    "ultraface": lambda: of_photo(
        shared_model("ultraface_onnx"), "input", "astronaut.png", Pipeline((320, 240), (127,), (128,))
    ),
    "yunet": lambda: of_photo(shared_model("yunet"), "input", "astronaut.png", Pipeline((256, 192), bgr=True)),
    "resnet18": lambda: of_photo(RESNET, "image", "chelsea.png", Pipeline((224, 224), *IMAGENET)),
    "go1_policy": policy,
    "fashion": fashion,
}
