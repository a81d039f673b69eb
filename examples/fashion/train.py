"""Trains the demo's CNN on Fashion-MNIST and writes fashion_cnn.onnx, classes.txt and the sample data."""

import argparse
import gzip
import warnings
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

CLASSES = ("t_shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle_boot")
SAMPLE_CLASSES = ("t_shirt", "trouser", "dress", "sneaker", "bag", "ankle_boot")
SIDE = 28
BATCH = 128
CALIBRATION_IMAGES = 128


def convolution(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)
    )


class SeparableResidual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.depthwise = convolution(channels, channels, 3, groups=channels)
        self.pointwise = convolution(channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.pointwise(self.depthwise(features).relu())).relu()


class FashionCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(1, 16, 3)
        self.middle = convolution(16, 32, 3)
        self.block = SeparableResidual(32)
        self.top = convolution(32, 64, 3)
        self.classifier = nn.Linear(64 * 7 * 7, len(CLASSES))

    def logits(self, image: Tensor) -> Tensor:
        features = nn.functional.max_pool2d(self.stem(image).relu(), 2)
        features = nn.functional.max_pool2d(self.block(self.middle(features).relu()), 2)
        features = self.top(features).relu().flatten(1)
        return self.classifier(nn.functional.dropout(features, 0.25, self.training))

    def forward(self, image: Tensor) -> Tensor:
        return self.logits(image).softmax(dim=1)


def read_split(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    """Images as bytes, shaped [count, 1, 28, 28], and their labels."""

    def payload(name: str, header_bytes: int) -> Tensor:
        return torch.tensor(np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header_bytes))

    images = payload(f"{split}-images-idx3-ubyte.gz", 16).reshape(-1, 1, SIDE, SIDE)
    return images, payload(f"{split}-labels-idx1-ubyte.gz", 8).long()


def train(model: FashionCnn, images: Tensor, labels: Tensor, epochs: int) -> None:
    steps = len(images) // BATCH
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, max_lr=5e-3, total_steps=epochs * steps)
    model.to(memory_format=torch.channels_last).train()  # the layout that PyTorch's CPU kernels prefer
    for epoch in range(epochs):
        total_loss = 0.0
        for picked in torch.randperm(len(images))[: steps * BATCH].split(BATCH):
            loss = nn.functional.cross_entropy(model.logits(images[picked] / 255), labels[picked])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            total_loss += loss.item()
        print(f"epoch {epoch + 1}: loss {total_loss / steps:.3f}", flush=True)
    model.to(memory_format=torch.contiguous_format).eval()


def count_correct(model: FashionCnn, images: Tensor, labels: Tensor) -> int:
    with torch.no_grad():
        predicted = torch.cat([model(batch / 255).argmax(dim=1) for batch in images.split(BATCH)])
    return int((predicted == labels).sum())


def export(model: FashionCnn, path: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            (torch.zeros(1, 1, SIDE, SIDE),),
            str(path),
            input_names=["image"],
            output_names=["probabilities"],
            dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
            opset_version=17,
            do_constant_folding=False,  # leaves BatchNorm in the file, for Plumb to fold
            dynamo=False,
        )


def save_samples(images: Tensor, labels: Tensor, folder: Path) -> None:
    """The first test image of each sample class, whether or not the model gets it right."""
    folder.mkdir(exist_ok=True)
    for name in SAMPLE_CLASSES:
        first = images[labels == CLASSES.index(name)][0, 0]
        Image.fromarray(first.numpy()).save(folder / f"{name}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is missing; install Debian's dataset-fashion-mnist or pass --data")

    torch.manual_seed(0)
    torch.set_num_threads(1)  # the thread count changes the order of sums, and so the weights
    model = FashionCnn()
    training_images, training_labels = read_split(arguments.data, "train")
    train(model, training_images, training_labels, arguments.epochs)
    images, labels = read_split(arguments.data, "t10k")
    print(f"top-1: {count_correct(model, images, labels)} of {len(labels)} test images")

    arguments.out.mkdir(parents=True, exist_ok=True)
    export(model, arguments.out / "fashion_cnn.onnx")
    (arguments.out / "classes.txt").write_text("".join(f"{name}\n" for name in CLASSES))
    save_samples(images, labels, arguments.out / "samples")
    np.savez_compressed(arguments.out / "calibration.npz", image=(training_images[:CALIBRATION_IMAGES] / 255).numpy())


if __name__ == "__main__":
    main()
