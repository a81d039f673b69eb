"""Operators that take several steps: scans, linear systems and projected LSTMs. Also views of views, and autocast."""

import torch
from torch import nn, randn
from torch._higher_order_ops import scan
from torch._higher_order_ops.map import map as map_rows
from torch.export import Dim
from torch_cases import case, formula


@case
def running_extremes():
    def run(x):
        ties = x.round()
        ys = [*ties.cummax(1), *ties.cummin(0), *ties.long().cummax(-1), x.logcumsumexp(1)]
        ys += [torch.where(x > 1.5, torch.nan, ties).cummax(1)[1]]
        return [*ys, torch.ops.aten.any.dims(x > 0, []), torch.ops.aten.all.dims(ties, [])]

    return formula(run, (randn(3, 21),), (randn(3, 4),), dynamic=[{1: Dim("n")}])


@case
def linear_systems():
    def run(x, b, large):
        a = x.flip(-1) / 4 + 2 * torch.eye(4).flip(-1)
        positive = a @ a.mT
        ys = [a.inverse(), torch.linalg.solve(a, b), torch.linalg.solve(a[0], b[:, 0]), *torch.linalg.slogdet(a)]
        ys += [torch.linalg.solve(a, b.mT, left=False), positive.logdet(), torch.linalg.cholesky(positive)]
        ys += [torch.linalg.cholesky(positive, upper=True), torch.linalg.solve_triangular(positive, b, upper=True)]
        return [*ys, torch.linalg.inv(large / 8 + 2 * torch.eye(18)), torch.linalg.inv_ex(0 * x)[1]]

    return formula(run, (randn(2, 4, 4), randn(4, 3), randn(18, 18)))


@case
def projected_lstm():
    layers = [
        nn.LSTM(3, 5, 2, batch_first=True, bidirectional=True, proj_size=2),
        nn.LSTM(3, 4, bias=False, proj_size=3),
    ]
    return formula(lambda deep, plain, x: (deep(x), plain(x)), (randn(2, 4, 3),), layers=layers)


@case
def scans():
    def run(x, w):
        last, steps = scan(lambda h, row: (torch.tanh(h @ w + row), h * row), torch.zeros(3), x, reverse=True)
        return last, steps, map_rows(lambda row, scale: row @ scale, x, w)

    return formula(run, (randn(5, 3), randn(3, 3)))


@case
def strided_views_and_autocast():
    def run(dense, x):
        y = x + 1
        ys = [y[1:].as_strided((2, 3), (6, 1), 8), y[1:, 2:].as_strided((2, 2), (1, 5)), y[:1].as_strided((3,), (7,))]
        ys += [y.t()[2].unsqueeze(0).as_strided((2, 2), (2, 1), 1)]
        with torch.autocast("cpu", torch.float16):
            return [*ys, (dense(x.round()) > 0.123).float(), (x.round() @ x.round().t() * 1.01).float()]

    return formula(run, (randn(4, 6),), layers=[nn.Linear(6, 2)])
