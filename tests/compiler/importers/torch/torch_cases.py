"""Small modules that together use the operators of the PyTorch importer. Each gives many outputs."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # Registers the quantized_decomposed operators.
import torch.nn.functional as F
import torchvision
from torch import nn, randn
from torch.export import Dim

CASES = {}


@dataclass
class Case:
    module: nn.Module
    runs: list  # of tuples of inputs; the first is the export's example
    dynamic_shapes: Any = None


class Formula(nn.Module):
    def __init__(self, function, layers):
        super().__init__()
        self.function = function
        self.layers = nn.ModuleList(layers)

    def forward(self, *x):
        return self.function(*self.layers, *x)


def formula(function, *runs, layers=(), dynamic=None):
    """`function` takes the layers and then the inputs."""
    module = Formula(function, layers).eval()
    for name, tensor in module.state_dict().items():
        if "running" in name or (tensor.dim() == 1 and tensor.is_floating_point()):
            tensor.uniform_(0.5, 1.5)
    return Case(module, list(runs), dynamic and (tuple(dynamic),))


def case(make):
    CASES[make.__name__] = make
    return make


@case
def classifier():
    layers = [nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2, ceil_mode=True)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(4, 5), nn.Softmax(1)]
    module = nn.Sequential(*layers, *head).to(memory_format=torch.channels_last).eval()
    module[1].running_mean.normal_()
    module[1].running_var.uniform_(0.5, 2)
    return Case(module, [(randn(2, 3, 9, 9),), (randn(1, 3, 9, 9),)], [{0: Dim("batch")}])


@case
def activations():
    def run(prelu, x):
        plain = [F.relu, F.relu6, F.selu, F.gelu, F.silu, F.mish, F.hardsigmoid, F.hardswish, F.logsigmoid, F.softsign]
        plain += [F.softplus, F.softshrink, F.hardshrink, F.tanhshrink, F.glu, torch.sigmoid, torch.tanh, prelu]
        ys = [function(x) for function in plain]
        ys += [F.elu(x, 0.5), F.celu(x, 2.0), F.leaky_relu(x, 0.2), F.hardtanh(x, -2, 1), F.threshold(x, 0.5, 9)]
        ys += [F.gelu(x, approximate="tanh"), F.softplus(x, 2, 1), x.clamp(min=0), x.clamp(-x.abs() / 2, x * 0 + 1)]
        return [*ys, x.clamp_max(1), x.long().clamp(-1, 2), F.dropout2d(x, training=False)]

    return formula(run, (3 * randn(2, 3, 4, 6),), layers=[nn.PReLU(3)])


@case
def arithmetic():
    def run(x, y, i, j):
        names = "abs neg sign ceil floor round trunc frac exp exp2 expm1 erf erfc sin cos atan sinh cosh asinh square"
        ys = [getattr(torch, name)(x) for name in names.split()]
        names = "sqrt rsqrt reciprocal log log2 log10 log1p asin acos atanh logit tan"
        ys += [getattr(torch, name)(x.sigmoid() * 0.9) for name in names.split()]
        ys += [torch.add(x, y, alpha=2), x - i, 1 - x, x * y, i / j, x**2, 2**x, i**2, x % y, i % j, torch.fmod(i, j)]
        ys += [x // y, i // j, torch.div(i, j, rounding_mode="trunc"), torch.atan2(x, y), torch.max(x, y), i * 0.5]
        ys += [x < y, i >= 0.5, i == j, i != 1, x <= i, (x > 0) & (y > 0), ~(x > 0) | (i > j), i ^ j, i & 3, j << 1]
        ys += [torch.where(x > y, x, 0.0), x.masked_fill(i > 0, -7), torch.lerp(x, y, 0.3), torch.addcmul(x, y, x)]
        odd = x / (i > 0) * (i != 0)
        ys += [odd.isnan(), odd.isinf(), odd.isfinite(), odd.nan_to_num(1, 2, 3), torch.logical_xor(i, x > 0)]
        return [*ys, x.round(decimals=1), x.double() + y, (x.half() * 3).float(), (i > 0) + (j > 0), x.to(torch.int32)]

    j = torch.tensor([2, -3, 1, 4], dtype=torch.int32)
    return formula(run, (2 * randn(3, 4), randn(4), torch.arange(-6, 6).view(3, 4), j))


@case
def shapes():
    def run(x):
        ys = [x.view(6, -1), x.permute(2, 0, 1).reshape(4, 6), x.flatten(1), x.unflatten(2, (2, 2)), x.mT, x[0].T]
        ys += [x[:, :1].squeeze(), x.squeeze(0) + 1, x[None, ..., None], x.movedim(0, -1), x.swapaxes(0, 1), x[0].t()]
        ys += [x[:, :1].expand(3, -1, 5, -1), x[0, 0].expand_as(x), x.repeat(2, 1, 1, 2), x.tile(2), x.flip(0, 2)]
        ys += [
            x.roll((1, -1), (1, 2)),
            x.roll(5),
            x.repeat_interleave(2, 1),
            x.repeat_interleave(2),
            x.narrow(2, -3, 2),
        ]
        ys += [torch.cat([x, x[:, :1].long()], 1), torch.stack([x, -x], -1), *x.split(3, 2), *x.split([1, 2], 1)]
        ys += [*x.chunk(2, 1), *x.unbind(0), *x.tensor_split(3, 2), *x.tensor_split([1, 3], 2), x[:, 1:, ::2], x[-1]]
        ys += [
            F.pad(x, (1, 2, 0, -1), value=3),
            *[F.pad(x, (2, 1), mode) for mode in ("reflect", "replicate", "circular")],
        ]
        ys += [x.unfold(2, 2, 1), x.diagonal(1, 1, 2), x.as_strided((3, 3), (5, 2), 1), x.tril(1), x.triu(), x.diff()]
        ys += [*torch.meshgrid(x[0, 0], x[1, :, 0], indexing="xy"), *torch.broadcast_tensors(x[0, 0], x[:, :, :1])]
        ys += [torch.arange(2, 9, 3) + x[0, :, 0], torch.linspace(0, 1, 4) * x, torch.eye(3, 4) + x, x.new_ones(2)]
        return [*ys, torch.full_like(x, 2), torch.zeros(2, dtype=torch.bool), torch.tensor([1.0, 2, 3, 4]) * x]

    return formula(run, (randn(2, 3, 4),))


@case
def indexing():
    def run(table, x, i):
        pairs = i.view(2, 2, 1).expand(2, 2, 4)
        ys = [table(i), x[:, i], x[i % 2, i], x[i % 2, :, i], x[:, i[:, None], i], x.index_select(2, i), x[x > 0]]
        ys += [x.gather(1, pairs), x.scatter(1, pairs, 5.0), x.scatter_add(1, pairs, x), F.one_hot(i, 4), x.nonzero()]
        ys += [x.scatter_reduce(1, pairs, -x, "amax", include_self=False), x.index_add(2, i, x, alpha=2)]
        ys += [x.index_put((i % 2, i), x[0, 0], accumulate=True), x.masked_select(x[0] > 0), *torch.where(x[0] > 0)]
        return [*ys, *x.topk(2, 1), *x.sort(descending=True), x.argsort(1), x.index_copy(1, i[:2], -x[:, :2])]

    return formula(run, (randn(2, 3, 4), torch.tensor([2, 0, 1, 2])), layers=[nn.Embedding(3, 5)])


@case
def reductions():
    def run(x):
        ys = [x.sum(), x.sum((0, 2), keepdim=True), (x > 0).sum(1), x.mean(-1), x.prod(1), x.amax((1, 2)), x.amin(0)]
        ys += [x.max(), *x.max(1), *x.min(2, keepdim=True), x.argmax(), x.argmin(1), (x > 1).any(2), (x > -1).all(0)]
        ys += [x.var(), x.var(1, unbiased=False), x.std((0, 1), keepdim=True), *torch.var_mean(x, 2), x.logsumexp(1)]
        ys += [x.norm(), x.norm(1, 2), x.norm(3, 1), torch.linalg.vector_norm(x, torch.inf, 0), F.normalize(x)]
        return [*ys, x.cumsum(1), (x > 0).cumsum(2), x.cumprod(0), F.cosine_similarity(x, x[:1]), (x > 0).any()]

    return formula(run, (randn(2, 3, 4),))


@case
def convolutions():
    def run(plain, same, line, volume, up, x):
        ys = [plain(x), plain(x[0]), same(x), line(x[..., 0]), volume(x[:, None]), up(x), F.max_pool1d(x[0], 2)]
        ys += [*F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True), F.max_pool2d(x, 2, 1, dilation=2)]
        ys += [F.avg_pool2d(x, 3, 2, 1, True), F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), F.avg_pool3d(x, 2)]
        ys += [F.adaptive_avg_pool2d(x, size) for size in (1, (3, 5), (7, 4), (9, 11))]
        ys += [F.adaptive_max_pool2d(x, (3, 5)), F.adaptive_avg_pool1d(x[0], 3), F.avg_pool2d(x, 2, divisor_override=3)]
        ys += [F.pixel_shuffle(x, 2), F.pixel_unshuffle(x[:, :, :6], 2), F.channel_shuffle(x, 2)]
        return [*ys, F.unfold(x, (2, 3), dilation=(2, 1), padding=1, stride=2)]

    layers = [nn.Conv2d(4, 6, (3, 2), 2, (1, 0), (1, 2), 2), nn.Conv2d(4, 2, 4, padding="same", bias=False)]
    layers += [nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 3, 3, padding=1, padding_mode="reflect"))]
    layers += [nn.Conv3d(1, 2, 2), nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2)]
    return formula(run, (randn(2, 4, 7, 8),), layers=layers)


@case
def resizes():
    def run(x, grid, boxes):
        targets = [{"scale_factor": 2}, {"scale_factor": 1.7}, {"size": (46, 5)}, {"size": 1}]
        ys = [F.interpolate(x, mode=mode, **to) for mode in ("nearest", "nearest-exact", "bilinear") for to in targets]
        ys += [F.interpolate(x, (9, 13), mode=mode, align_corners=True) for mode in ("bilinear", "bicubic")]
        ys += [F.interpolate(x, (5, 4), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")]
        ys += [F.interpolate(x, (20, 5), mode="bicubic"), F.interpolate(x[0], 9, mode="linear")]
        ys += [F.interpolate(x[None], scale_factor=2, mode="trilinear"), F.interpolate(x, (4, 4), mode="area")]
        ys += [F.grid_sample(x, grid, padding_mode=padding, align_corners=False) for padding in ("zeros", "border")]
        kept = torchvision.ops.nms(boxes, x[0, 0, 0, :3], 0.3)
        return [*ys, kept, torchvision.ops.roi_align(x, F.pad(boxes, (1, 0)), 2, aligned=True)]

    boxes = torch.tensor([[0.0, 0, 4, 4], [1, 0, 4, 5], [3, 6, 5, 9]])
    return formula(run, (randn(1, 2, 14, 6), randn(1, 3, 4, 2), boxes))


@case
def norms():
    def run(*arguments):
        *layers, x = arguments
        return [*[layer(x) for layer in layers], x.softmax(1), x.log_softmax(-1)]

    layers = [nn.BatchNorm2d(4), nn.BatchNorm2d(4, affine=False), nn.BatchNorm2d(4, track_running_stats=False)]
    layers += [nn.InstanceNorm2d(4, affine=True), nn.InstanceNorm2d(4, track_running_stats=True), nn.GroupNorm(2, 4)]
    layers += [nn.LayerNorm([3, 5]), nn.LayerNorm(5, elementwise_affine=False), nn.RMSNorm(5), nn.LocalResponseNorm(3)]
    return formula(run, (randn(2, 4, 3, 5),), layers=layers)


@case
def products():
    def run(linear, x, m):
        ys = [linear(x), linear(m[0]), x @ m, x @ m[0], m[0] @ m[1], m @ m[0], torch.outer(m[0], m[1]), x.bmm(x.mT)]
        ys += [torch.addmm(m, m, m, beta=0.5, alpha=2), torch.baddbmm(x[..., :1], x, x.mT, alpha=0.5)]
        return [*ys, torch.einsum("bij,jk->bki", x, m), torch.einsum("...j,...j->...", x, x)]

    return formula(run, (randn(2, 3, 4), randn(4, 4)), layers=[nn.Linear(4, 2)])


@case
def attention():
    def run(q, k, allowed):
        attend = F.scaled_dot_product_attention
        return attend(q, k, k), attend(q, k, k, is_causal=True, scale=0.3), attend(q, k, k, allowed)

    allowed = torch.tensor([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 1, 1, 1, 1]]).bool()
    return formula(run, (randn(2, 2, 3, 4), randn(2, 2, 5, 4), allowed))


@case
def transformer():
    def run(encoder, heads, x, padding):
        q = x.unflatten(2, (4, 2)).transpose(1, 2)
        grouped = F.scaled_dot_product_attention(q, q[:, :2], q[:, 2:], is_causal=True, enable_gqa=True)
        return encoder(x, src_key_padding_mask=padding), *heads(x, x, x), grouped

    layers = [nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), nn.MultiheadAttention(8, 2, batch_first=True)]
    runs = [(randn(n, t, 8), torch.arange(t).expand(n, t) >= 3) for n, t in ((2, 5), (1, 4), (3, 7))]
    return formula(run, *runs, layers=layers, dynamic=[{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}] * 2)


@case
def recurrent():
    def run(lstm, gru, rnn, cell, x):
        return lstm(x), gru(x), rnn(x), cell(x[0])

    layers = [nn.LSTM(3, 2, 2, batch_first=True, bidirectional=True), nn.GRU(3, 2), nn.RNN(3, 2, 1, "relu", False)]
    return formula(run, (randn(4, 2, 3),), layers=[*layers, nn.LSTMCell(3, 2)])


@case
def in_place():
    def run(x):
        y = x * 2
        row, copy = y[1], y.t().contiguous()
        y[:, 1:3] = x[:, :2]
        y[0, ::2] += 1
        y.view(-1)[7].fill_(9)
        y.t()[3].mul_(-1)
        y[y < -1] = 0
        y[:, torch.tensor([0, 2])] = x[:, :1]
        copy.relu_()
        left, right = y.chunk(2, 1)
        right.sub_(left)
        y.t().reshape(-1).zero_()
        return y, row + 0, copy

    return formula(run, (randn(3, 4),))


@case
def symbolic():
    def run(conv, x):
        n, c, h, w = x.shape
        tokens = conv(x).flatten(2).transpose(1, 2)
        ys = [tokens.reshape(-1, c), tokens.reshape(n * h, w, c), x[:, :, h // 2 :], x.sum() / (h * w) ** 0.5]
        ys += [F.interpolate(F.adaptive_avg_pool2d(x, 1), (h, w), mode="bilinear"), F.interpolate(x, scale_factor=2)]
        return [*ys, torch.arange(w) + x, x.new_zeros(n, w + 1), F.pad(x, (0, w % 3)), F.group_norm(x, 2)]

    runs = [(randn(2, 2, 6, 5),), (randn(1, 2, 7, 9),)]
    return formula(run, *runs, layers=[nn.Conv2d(2, 2, 1)], dynamic=[dict.fromkeys((0, 2, 3), Dim.DYNAMIC)])


@case
def control_flow():
    def run(x):
        with torch.enable_grad():
            y = x + 1
        with torch.autocast("cpu", enabled=False):
            y = y * 2
        chosen = torch.cond(x.sum() > 0, lambda a: a.cos(), lambda a: a - y, (x,))
        (grown,) = torch.while_loop(lambda a: a.sum() < 50, lambda a: (a * 2,), (x.abs(),))
        return chosen, grown

    return formula(run, (torch.rand(3),), (-torch.rand(3),))


@case
def spectra():
    def run(x):
        fft, real = torch.fft, torch.view_as_real
        ys = [real(fft.rfft(x, 8)), real(fft.fft(x, dim=1, norm="ortho")), real(fft.ifft2(x)), fft.fftn(x).real]
        ys += [fft.irfft(fft.rfft(x), n) for n in (None, 7, 3, 12)]
        ys += [fft.irfft2(fft.rfft2(x, norm="forward"), (4, 7), norm="forward"), fft.irfftn(fft.rfftn(x, dim=(0, 2)))]
        return [*ys, fft.fftshift(x), fft.ifftshift(x, 1)]

    return formula(run, (randn(2, 5, 7),))


@case
def short_time_spectra():
    def run(x):
        window = torch.hann_window(12)
        spectrum = torch.stft(x, 16, 4, 12, window, return_complex=True)
        plain = torch.stft(x[0], 8, center=False, normalized=True, onesided=False, return_complex=True)
        masked = spectrum * spectrum.abs().sigmoid()
        ys = [spectrum[..., :-1].abs() ** 2, torch.view_as_real(plain), torch.istft(masked, 16, 4, 12, window)]
        return [*ys, torch.hamming_window(5, periodic=False), torch.blackman_window(6), torch.hann_window(1)]

    return formula(run, (randn(2, 60),))


class Rotary(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("turns", torch.polar(torch.ones(8, 3), randn(8, 3)))

    def forward(self, x):
        pairs = torch.view_as_complex(x.reshape(*x.shape[:-1], -1, 2))
        return torch.view_as_real(pairs * self.turns[: x.shape[1]]).flatten(-2)


@case
def complex_numbers():
    def run(rotary, x, y):
        z = torch.complex(x, y)
        joined = torch.cat([z.transpose(1, 2).flatten(1), torch.polar(x.abs(), y).flatten(1)]).split(3)[1]
        zs = [z + 1, x - z, z / (z + 4), -z.conj() / 2, x * torch.exp(1j * y), z.sum(1), z @ z.mT, joined]
        zs += [torch.einsum("bij,bkj->ik", z, z), x.to(torch.complex64), F.pad(z, (1, 0))]
        return [rotary(x), z.angle(), *(each.imag + 2 * each.real for each in zs)]

    return formula(run, (randn(2, 4, 6), randn(2, 4, 6)), layers=[Rotary()])


@case
def linear_algebra():
    def run(x, y):
        ys = [torch.cdist(x, y, p) for p in (1.0, 2.0, 3.0)] + [
            F.pairwise_distance(x, y),
            F.bilinear(y[0, :, :2], x[1], y.mT.reshape(4, 2, 3)),
        ]
        ys += [torch.tensordot(x, y, ([0, 2], [0, 2])), torch.linalg.cross(x, y), torch.linalg.det(x[:, :3])]
        ys += [
            torch.diag_embed(x, 1),
            torch.diag_embed(x, -2, 2, 0),
            torch.diag(x[0], -1),
            torch.diag(x[0, 0]),
            x[0].trace(),
        ]
        return [*ys, torch.hypot(x, y), torch.logaddexp(x, y), torch.xlogy(x, y.abs()), x.copysign(y), x.sinc()]

    return formula(run, (randn(2, 4, 3), randn(2, 4, 3)))


@case
def lookups():
    def run(mean, x, i):
        steps = torch.tensor([0, 1, 1, 3])
        ys = [torch.bucketize(i, steps), torch.bucketize(x, steps, right=True), torch.searchsorted(x.sort()[0], -x)]
        ys += [torch.isin(i, steps), *x.median(1), x.median(), *x.kthvalue(2, 0, True), *x.aminmax(dim=1)]
        ys += [x.take_along_dim(i[:1], 1), x.index_fill(1, steps - 1, 2), x.masked_scatter(x > 0, 2 * x), mean(i)]
        ys += [F.embedding_bag(i.flatten(), x, steps, mode="sum"), i.count_nonzero(1), x.log().nansum(0)]
        return [*ys, torch.hstack([x, x]), torch.vstack([x, x[0]]), x.rot90(), x.rot90(-1), x.rot90(2, (1, 0))]

    return formula(run, (randn(4, 6), torch.randint(4, (4, 3))), layers=[nn.EmbeddingBag(4, 5)])


@case
def patches():
    def run(x):
        window = {"kernel_size": (3, 2), "dilation": (1, 2), "padding": (1, 2), "stride": (2, 1)}
        ys = [F.fold(F.unfold(x, **window), (6, 8), **window), F.fold(x[0, 0, :4], (3, 5), 2)]
        ys += [F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2)]
        return [*ys, *(F.affine_grid(x[:, 0, :2, :3], x.shape, aligns) for aligns in (False, True))]

    return formula(run, (randn(2, 3, 6, 8),))


@case
def fractional_resizes():
    """In float32, 90 * 0.7 is 63 and 100 * 0.53 is below 53. PyTorch multiplies in float64."""

    def run(x):
        modes = [{"mode": "nearest"}, {"mode": "bilinear"}, {"mode": "bilinear", "align_corners": True}]
        return [F.interpolate(x, scale_factor=(0.7, 0.53), **mode) for mode in modes]

    def ramp(height, width):
        return (torch.linspace(0, 1, height * width).view(1, 1, height, width),)

    return formula(run, ramp(10, 8), ramp(90, 4), ramp(4, 100), dynamic=[dict.fromkeys((2, 3), Dim.DYNAMIC)])


@case
def quantised():
    def run(conv, x):
        ops, scales, zeros = torch.ops.quantized_decomposed, torch.tensor([1, 2, 3]) / 256, torch.zeros(3).long()

        def recoded(x, *coding):
            return ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *coding), *coding)

        per_channel = scales, zeros, 0, -127, 127, torch.int8
        weight = ops.dequantize_per_channel(ops.quantize_per_channel(conv.weight, *per_channel), *per_channel)
        y = F.conv2d(recoded(x, 0.02, -3, -128, 127, torch.int8), weight, padding=1).relu()
        scale, zero_point = ops.choose_qparams.tensor(x, -128, 127, 1e-7, torch.int8)
        ys = [recoded(y, 0.013, 0, 0, 255, torch.uint8), recoded(x, 0.02, 60, 0, 127, torch.uint8)]
        ys += [recoded(x, scale, zero_point, -128, 127, torch.int8)]
        ys += [torch.fake_quantize_per_tensor_affine(x, 0.1, 3, 0, 15)]
        return [*ys, torch.fake_quantize_per_channel_affine(x, scales, zeros.int() + 1, 1, -128, 127)]

    return formula(run, (randn(1, 3, 4, 4),), layers=[nn.Conv2d(3, 3, 3, bias=False)])


@case
def other_spellings():
    def run(x, i):
        names = "absolute negative arccos arcsin arctan arctanh fix deg2rad rad2deg ravel atleast_3d fliplr flipud"
        ys = [getattr(torch, name)(x.tanh()) for name in names.split()]
        odd, rows = x.log() / (x < 1), i[:, None].expand(4, 4)
        ys += [x.arctan2(x.T), x.greater_equal(0), x.less_equal(0), i.not_equal(2), x.float_power(2), x.take(i)]
        ys += [torch.special.expit(x), torch.special.erf(x), odd.isposinf(), odd.isneginf(), odd.fmax(x), x.fmin(odd)]
        ys += [odd.isclose(odd + x, 0.1, 0.5, True), torch.atleast_2d(i), torch.column_stack([i, x]), F.rrelu(x)]
        ys += [torch.linalg.matmul(x, x), x[tuple(torch.triu_indices(4, 4, 1))], torch.tril_indices(3, 4), i.argwhere()]
        ys += [x.scatter_reduce(0, rows, -x.T, "mean", include_self=own) for own in (False, True)]
        return [*ys, torch.empty_like(x.T).fill_(2)]

    return formula(run, (randn(4, 4), torch.tensor([2, 0, 1, 2])))


@case
def uncommon_writes():
    def run(x, i):
        y = x * 2
        y.view(torch.int32).bitwise_and_(-65536)
        return y, (x + 1).fill_diagonal_(0), *i.unique(return_inverse=True, return_counts=True)

    return formula(run, (randn(3, 4), torch.tensor([[2, 0], [7, 2]])))


@case
def deformations():
    def run(conv, x, shifts, mask):
        ys = [conv(x, shifts), conv(x, shifts, mask), F.interpolate(x, scale_factor=(1.1, 2), mode="bilinear")]
        ys += [torch._convolution(x, conv.weight, None, [1, 1], [0, 0], [1, 1], False, [0, 0], 2, *[False] * 4)]
        return [*ys, torchvision.ops.roi_pool(x, torch.tensor([[1.0, 2, 0, 9, 7]]), 2, 0.5)]

    conv = torchvision.ops.DeformConv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), 2)
    return formula(run, (randn(2, 4, 5, 6), randn(2, 24, 3, 4), randn(2, 12, 3, 4)), layers=[conv])
