"""Cases where a formula that is only nearly PyTorch's gives another answer: ties, tails, infinities and signs."""

import math

import torch
import torch.nn.functional as F
from torch import randn
from torch.export import Dim
from torch_cases import case, formula

FREE_IMAGE = dict.fromkeys((2, 3), Dim.DYNAMIC)
RESIZES = {"resize_ties", "free_resize_ties", "byte_resizes"}
NEAREST = ["nearest", "nearest-exact"]


def numbered(*shape):
    return torch.arange(math.prod(shape), dtype=torch.float32).view(shape)


@case
def resize_ties():
    """PyTorch picks its kernel by the size of the result and by the memory format, and they differ."""

    def run(small, tall, line, volume):
        deep = tall.expand(1, 4, -1, -1).contiguous(memory_format=torch.channels_last)
        ys = []
        for mode in NEAREST:
            for factors in [(2.2, 2.125), (1.2, 1.5), (1.5, 1.125)]:
                ys += [F.interpolate(x, scale_factor=factors, mode=mode) for x in (small, tall, deep)]
            ys += [F.interpolate(line, scale_factor=1.03, mode=mode), F.interpolate(line, 46, mode=mode)]
            ys += [F.interpolate(volume, scale_factor=(2.25, 1.2, 3), mode=mode)]
        for mode in ("bilinear", "bicubic"):
            ys += [F.interpolate(small, scale_factor=(1.2, 1.5), mode=mode, antialias=flag) for flag in (False, True)]
        return ys

    return formula(run, (numbered(1, 2, 4, 6), numbered(1, 1, 120, 6), numbered(1, 1, 14), numbered(1, 1, 3, 3, 2)))


@case
def free_resize_ties():
    def run(x, y):
        ys = [F.interpolate(x, y.shape[2:], mode=mode) for mode in NEAREST]
        ys += [F.interpolate(x, scale_factor=factor, mode=mode) for mode in NEAREST for factor in (3, 0.5, 1.25, 2.2)]
        return [
            *ys,
            *[F.interpolate(x, scale_factor=(1.2, 1.5), mode="bilinear", antialias=on) for on in (False, True)],
        ]

    sizes = [((26, 14), (22, 46)), ((4, 4), (82, 50)), ((6, 62), (74, 14))]
    runs = [(numbered(1, 1, *own), torch.zeros(1, 1, *other)) for own, other in sizes]
    return formula(run, *runs, dynamic=[FREE_IMAGE] * 2)


@case
def byte_resizes():
    def run(x):
        ys = []
        for mode in ("bilinear", "bicubic"):
            for flags in ({}, {"antialias": True}, {"align_corners": True}):
                ys += [F.interpolate(x, size, mode=mode, **flags) for size in [(20, 23), (3, 7)]]
                ys += [F.interpolate(x, scale_factor=(1.1, 0.7), mode=mode, **flags)]
        return ys

    runs = [(torch.randint(0, 256, (1, 2, *size), dtype=torch.uint8),) for size in [(11, 9), (5, 7), (20, 31)]]
    return formula(run, *runs, dynamic=[FREE_IMAGE])


SPECIAL = torch.tensor([0, -0.0, 1, -1, 0.1, -7.5, 3, 1e30, -1e-30, math.inf, -math.inf, math.nan])


def divisions(a, b):
    return [a // b, a % b, torch.fmod(a, b), torch.div(a, b, rounding_mode="trunc"), torch.atan2(a, b), a.trunc()]


@case
def signed_zeros():
    def run(a, b):
        return [torch.copysign(torch.ones_like(y), y.nan_to_num(1, 1, -1)) for y in divisions(a, b)]

    return formula(run, (SPECIAL[:, None].clone(), SPECIAL))


@case
def special_values():
    def run(a, b, twos, tens, tail, small, divisor):
        ys = [*divisions(a, b), torch.hypot(a, b).log(), a.sign(), a.angle(), a.log2(), a.log10()]
        ys += [a.erfc(), torch.lerp(a.clamp(-1e9, 1e9), b.clamp(-9, 9), 1.0), small // divisor, small % divisor]
        for logarithm in (twos.log2(), tens.log10()):
            ys += [logarithm.floor(), logarithm.ceil()]
        ys += [F.interpolate(torch.ones_like(twos).view(1, 1, -1), 7, mode="area").floor()]
        ys += [F.interpolate(b.view(1, 1, -1), 5, mode="area"), torch.linspace(0, 1, 50, dtype=torch.int64)]
        return [*ys, tail.erfc().log(), (tail * 50).round(decimals=-2)]

    twos = torch.cat([2.0 ** torch.arange(-126.0, 128), torch.tensor([1 - 2**-24, 1 + 2**-23, 1023.9, 1025])])
    tens = torch.tensor([10.0**n for n in range(-10, 20)] + [999.9, 1001])
    small = torch.tensor([[-128, -127, -1, 0, 127]], dtype=torch.int8).T
    divisor = torch.tensor([3, -3, 127, -128], dtype=torch.int8)
    return formula(run, (SPECIAL[:, None].clone(), SPECIAL, twos, tens, torch.arange(-12, 37) / 4, small, divisor))


@case
def in_float64():
    def run(tall, twos, tail):
        ys = [F.interpolate(tall, scale_factor=(1.7, 2.2), mode=mode) for mode in NEAREST]
        return [*ys, twos.log2().floor(), twos.log2().ceil(), tail.erfc().log()]

    twos = 2.0 ** torch.arange(-1020.0, 1024, 7, dtype=torch.float64)
    return formula(run, (numbered(1, 1, 100, 3).double(), twos, torch.arange(-8.0, 52, dtype=torch.float64) / 2))


@case
def phases():
    """The first and last bins of a real signal are real, so their phase is 0 or pi, never -pi."""

    def run(x, image):
        ys = [torch.fft.rfft2(image).angle(), torch.fft.fft(image).angle()]
        for length, hop in [(20, 5), (16, 40), (30, 40)]:
            window = torch.hamming_window(length)
            ys.append(torch.stft(x, length, hop, window=window, center=False, return_complex=True).angle())
        return ys

    return formula(run, (randn(220), randn(2, 6, 10)))


@case
def masked_rows_and_ties():
    def run(scores, pixels):
        scale = torch.tensor(2 / 255).item()
        levels = torch.ops.quantized_decomposed.quantize_per_tensor(pixels, scale, -3, -128, 127, torch.int8)
        return [torch.ops.aten._safe_softmax(scores, -1).nan_to_num(7), levels]

    scores = torch.tensor([[-math.inf, -math.inf], [math.nan, 1], [math.inf, 1], [-math.inf, 2], [0, 1]])
    return formula(run, (scores, torch.arange(-255, 256) / 255))
