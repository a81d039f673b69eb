"""Small networks that no library provides, and wrappers that make library models take and return plain tensors."""

import torch
from torch import Tensor, nn


def policy_mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(126, 512), nn.ELU(), nn.Linear(512, 256), nn.ELU(), nn.Linear(256, 128), nn.ELU(), nn.Linear(128, 2)
    )


def double_convolution(inputs: int, outputs: int) -> nn.Module:
    layers = []
    for channels in (inputs, outputs):
        layers += [nn.Conv2d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128), classes: int = 4) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(map(double_convolution, (3, *widths), widths))
        rising = list(zip(widths[:0:-1], widths[-2::-1], strict=True))
        self.upsamplers = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, stride=2) for wide, narrow in rising)
        self.decoders = nn.ModuleList(double_convolution(2 * narrow, narrow) for _, narrow in rising)
        self.head = nn.Conv2d(widths[0], classes, 1)

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.encoders[0](image)]
        for encode in self.encoders[1:]:
            skips.append(encode(nn.functional.max_pool2d(skips[-1], 2)))
        features = skips.pop()
        for upsample, decode in zip(self.upsamplers, self.decoders, strict=True):
            features = decode(torch.cat([skips.pop(), upsample(features)], dim=1))
        return self.head(features)


class FrameClassifier(nn.Module):
    """A recurrent network that scores every frame of a sequence."""

    def __init__(self, recurrent: nn.RNNBase, classes: int = 32) -> None:
        super().__init__()
        self.recurrent = recurrent
        self.head = nn.Linear(recurrent.hidden_size, classes)

    def forward(self, frames: Tensor) -> Tensor:
        return self.head(self.recurrent(frames)[0])


class OneOutput(nn.Module):
    """Keeps one entry of the dictionary that a single-input model returns."""

    def __init__(self, model: nn.Module, key: str) -> None:
        super().__init__()
        self.model = model
        self.key = key

    def forward(self, features: Tensor) -> Tensor:
        return self.model(features)[self.key]


class TextEncoder(nn.Module):
    """BERT's embeddings and layers, with the padding mask spelled out so that every converter can follow it."""

    def __init__(self, bert: nn.Module) -> None:
        super().__init__()
        self.embeddings = bert.embeddings
        self.encoder = bert.encoder

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        penalty = (1.0 - attention_mask[:, None, None, :]) * torch.finfo(torch.float32).min
        embedded = self.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        return self.encoder(embedded, attention_mask=penalty).last_hidden_state
