"""Models with trained weights, and photographs to calibrate and judge them on."""

import dataclasses
import importlib.resources
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[np.float32]

# Photographs that come with these packages.
PHOTOS = {
    "skimage.data": ("astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg", "camera.png"),
    "sklearn.datasets.images": ("china.jpg", "flower.jpg"),
}


def strongest_detection(result: Array) -> int:
    """FastestDet's class, from its objectness, four box terms and class scores."""
    scores = result[0, :1].clip(0) ** 0.6 * result[0, 5:].clip(0) ** 0.4
    return int(scores.max((1, 2)).argmax())


@dataclasses.dataclass(frozen=True)
class Trained:
    name: str
    weights: str  # timm's name for them, or a file in the folder of trained models
    input: str = "image"
    size: int = 224
    mean: tuple[float, ...] = (123.675, 116.28, 103.53)
    deviation: tuple[float, ...] = (58.395, 57.12, 57.375)
    bgr: bool = False
    answer: Callable[[Array], int] = lambda logits: int(logits.argmax())

    @property
    def is_downloaded(self) -> bool:
        return not self.weights.endswith(".onnx")

    def file(self, zoo: Path, shared: Path) -> Path:
        return zoo / "trained" / f"{self.name}.onnx" if self.is_downloaded else shared / self.weights

    def export(self, file: Path) -> None:
        """Downloads the weights from Hugging Face."""
        import timm
        import torch

        file.parent.mkdir(parents=True, exist_ok=True)
        network = timm.create_model(self.weights, pretrained=True).eval()
        example = (torch.zeros(1, 3, self.size, self.size),)
        partial = file.with_suffix(".partial")
        torch.onnx.export(network, example, partial, input_names=[self.input], output_names=["logits"], dynamo=False)
        partial.rename(file)

    def crops(self, count: int, seed: int) -> Array:
        """Squares of half to all of a photograph's shorter side, half of them mirrored."""
        files = [importlib.resources.files(package) / name for package, names in PHOTOS.items() for name in names]
        photos = [Image.open(str(file)).convert("RGB") for file in files]
        rng, pictures = np.random.default_rng(seed), []
        for index in range(count):
            photo = photos[index % len(photos)]
            side = round(min(photo.size) * rng.uniform(0.5, 1))
            left, top = (int(rng.integers(0, extent - side + 1)) for extent in photo.size)
            box = (left, top, left + side, top + side)
            square = np.asarray(photo.resize((self.size, self.size), Image.Resampling.BILINEAR, box))
            pictures.append(square[:, :: rng.choice([1, -1]), :: -1 if self.bgr else 1])
        return np.asarray((np.stack(pictures) - self.mean) / self.deviation, np.float32).transpose(0, 3, 1, 2).copy()


TRAINED = (
    Trained("resnet18", "resnet18.a1_in1k"),
    Trained("mobilenetv3_large_100", "mobilenetv3_large_100.ra_in1k"),
    Trained("efficientnet_b0", "efficientnet_b0.ra_in1k"),
    Trained("fastestdet", "fastestdet/FastestDet.onnx", "input.1", 352, (0,), (255,), True, strongest_detection),
)
