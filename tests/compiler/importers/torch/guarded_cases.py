"""Exports that hold only for some inputs. Each lists inputs, which PyTorch's own checks accept or refuse."""

from collections import namedtuple

import torch
from torch import nn, rand
from torch.export import Dim

FREE = {0: Dim.AUTO}
Pair = namedtuple("Pair", "gain signal")
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="Pair")


class Crop(nn.Module):
    def forward(self, image):
        if image.shape[3] > 8:
            image = image[..., :8]
        return image.mean((2, 3))


class Means(nn.Module):
    def forward(self, x, y):
        return x.sum() / x.shape[0] + y.sum() / y.shape[0]


class Formulas(nn.Module):
    def forward(self, x, y):
        rows, columns = x.shape
        if rows % 2 == 0 and rows * columns > y.shape[0] // 3 and max(rows, 5) != 10 and 2**rows > 7:
            return x.sum() + y.sum() if columns / 2.5 < 4 else x.sum()
        return y.sum()


class Nested(nn.Module):
    def forward(self, batch, pair, *rest, mask=None):
        parts = [batch["Left.eye"][1], pair.signal, rest[1], mask]
        return sum(part.sum() for i, part in enumerate(parts) if part.shape[0] != 10 + i)


class Count(nn.Module):
    def forward(self, x, n):
        return x * n if n > 3 else x


class Checked(nn.Module):
    def forward(self, x, n):
        count = n.item()
        torch._check(count >= 2)
        torch._check(count <= x.shape[0])
        torch._assert_async((x >= 0).all(), "x must not be negative")
        return x[:count] * 2


def sized(*all_shapes):
    return [(tuple(rand(shape) for shape in shapes), {}) for shapes in all_shapes]


def nested(*sizes):
    a, b, c, d = map(rand, sizes)
    return ({"Left.eye": [None, a]}, Pair(1.5, b), None, c), {"mask": d}


def counted(*pairs):
    return [((torch.tensor(values), torch.tensor(n)), {}) for values, n in pairs]


def cases():
    """By name: the module, its calls, of which the first is the example, and the export's options."""
    shared, base = Dim("n"), Dim("base", min=3, max=40)
    images = sized(*[[(batch, 3, 4, width)] for batch, width in [(2, 5), (1, 8), (2, 9), (3, 12)]])
    yield "crop", Crop(), images, {"dynamic_shapes": [{0: Dim.AUTO, 3: Dim.AUTO}]}
    yield "shared", Means(), sized([4, 4], [1, 1], [2, 6]), {"dynamic_shapes": [{0: shared}, {0: shared}]}
    sizes = sized([8, 13], [6, 10], [80, 121], [4, 7], [82, 124], [8, 16])
    yield "derived", Means(), sizes, {"dynamic_shapes": [{0: 2 * base}, {0: 3 * base + 1}]}
    sizes = sized(*[[(rows, columns), count] for rows, columns, count in [(8, 6, 13), (4, 9, 107), (4, 9, 108)]])
    sizes += sized([(7, 6), 13], [(10, 6), 13], [(2, 6), 13])
    free = {"dynamic_shapes": [{0: Dim.AUTO, 1: Dim.AUTO}, FREE]}
    yield "formulas", Formulas(), sizes + sized([(8, 10), 13]), free
    yield "strict", Formulas(), sizes, free | {"strict": True}
    yield "deferred", Formulas(), sizes, free | {"prefer_deferred_runtime_asserts_over_guards": True}
    calls = [nested(*sizes) for sizes in [(2, 3, 4, 5), (11, 12, 13, 10), (10, 3, 4, 5), (2, 11, 4, 5), (2, 3, 12, 5)]]
    shapes = {"batch": {"Left.eye": [None, FREE]}, "pair": Pair(None, FREE), "rest": (None, FREE), "mask": FREE}
    yield "nested", Nested(), [*calls, nested(2, 3, 4, 13)], {"dynamic_shapes": shapes}
    yield "count", Count(), [((rand(3), n), {}) for n in (5, 4, 3)], {"dynamic_shapes": [None, Dim.DYNAMIC]}
    calls = counted(([1.0, 2, 3], 2), ([1.0, 2, 3, 4], 4), ([1.0, 2, 3], 1), ([1.0, 2, 3], 4), ([1.0, -2, 3], 2))
    yield "checked", Checked(), calls, {"dynamic_shapes": [FREE, None]}
