"""Checks the Python package on PyTorch modules. It runs in the benchmark's environment, which has no pytest."""

import copy
import io
import os
import tempfile
import unittest
import zipfile
from pathlib import Path

import torch
from torch import nn
from torch_cases import CASES

import plumbnn


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 6), nn.Linear(6, 3)

    def forward(self, x, factor, *, bias):
        hidden = torch.relu_(self.first(x)) * factor
        return {"z": self.second(hidden) + bias, "a": hidden}


class MakesFolder:
    """Shows that it was unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


class Modules(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.module = TwoHeads().eval()
        self.example = {"x": torch.randn(2, 4), "factor": 3, "bias": torch.randn(3)}

    def test_a_module_runs_and_compiles(self):
        plumbnn.compile(self.module, self.folder / "heads.plumb", self.example)
        x, bias = torch.randn(4, 2, requires_grad=True).T, torch.randn(3)
        want = list(self.module(x, 3, bias=bias).values())
        for session in (plumbnn.Session(self.module, self.example), plumbnn.Session(self.folder / "heads.plumb")):
            got = session.run(x=x, bias=bias)
            torch.testing.assert_close([torch.from_dlpack(array) for array in got.values()], want)

    def test_an_exported_program_keeps_its_free_dimensions(self):
        layer = nn.Linear(4, 2).eval()
        program = torch.export.export(layer, (torch.randn(2, 4),), dynamic_shapes=[{0: torch.export.Dim("batch")}])
        x = torch.randn(7, 4)
        torch.testing.assert_close(torch.from_dlpack(plumbnn.Session(program).run(x)[0]), layer(x))

    def test_a_tensor_is_read_in_place(self):
        for dtype in (torch.float32, torch.bfloat16):
            x = torch.zeros(4, dtype=dtype)
            outputs = plumbnn.Session(nn.ReLU(), x).run_layers(x, before=lambda layer, x=x: x.fill_(2))
            self.assertEqual(outputs[0].tolist(), [2] * 4)

    def test_a_module_needs_examples(self):
        with self.assertRaisesRegex(plumbnn.Error, "example inputs"):
            plumbnn.Session(self.module)

    def test_verify_compares_every_layer(self):
        report = plumbnn.verify(self.module, self.example, backends="cpu")
        self.assertTrue(report, str(report))
        self.assertEqual([row["tensor"] for row in report["compared"]], ["linear", "relu_", "mul", "linear_1", "add"])

    def test_verify_sees_a_file_that_is_not_the_module(self):
        x, bias = self.example["x"], self.example["bias"]
        torch.export.save(torch.export.export(self.module, (x, 3), {"bias": bias}), self.folder / "heads.pt2")
        self.assertTrue(plumbnn.verify(self.folder / "heads.pt2", [x, bias], against=self.module, backends="cpu"))
        retrained = copy.deepcopy(self.module)
        retrained.second.weight.data[0] += 1
        report = plumbnn.verify(self.folder / "heads.pt2", [x, bias], against=retrained, backends="cpu")
        self.assertEqual([finding["tensor"] for finding in report["findings"]], ["add"])

    def test_a_file_is_unpickled_only_if_it_is_trusted(self):
        x, bias = self.example["x"], self.example["bias"]
        clean, marked, mark = self.folder / "clean.pt2", self.folder / "marked.pt2", self.folder / "ran"
        torch.export.save(torch.export.export(self.module, (x, 3), {"bias": bias}), clean)
        payload = io.BytesIO()
        torch.save(MakesFolder(mark), payload)
        with zipfile.ZipFile(clean) as source, zipfile.ZipFile(marked, "w") as target:
            for name in source.namelist():
                target.writestr(name, payload.getvalue() if "sample_inputs" in name else source.read(name))
        report = plumbnn.verify(marked, [x, bias], against=self.module, backends="cpu")
        self.assertTrue(report, str(report))
        self.assertEqual((len(report["compared"]), mark.exists()), (2, False))
        self.assertIn("trusted=True", str(report))
        report = plumbnn.verify(clean, [x, bias], against=self.module, backends="cpu", trusted=True)
        self.assertEqual(len(report["compared"]), 5)

    def test_the_importer_agrees_with_pytorch_layer_by_layer(self):
        for name in ("classifier", "in_place", "attention", "recurrent", "control_flow"):
            with self.subTest(name):
                case = CASES[name]()
                report = plumbnn.verify(case.module, case.runs[0], backends="cpu")
                self.assertTrue(report, str(report))


if __name__ == "__main__":
    torch.set_num_threads(1)
    unittest.main()
