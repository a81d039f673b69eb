"""Fresh exports against PyTorch, in the benchmark's environment or with the Python that $PLUMB_BENCH_PYTHON names."""

import os
import re
import subprocess
import textwrap
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from archives import check_answers, check_export
from support.command import (
    BENCH_PYTHON,
    REAL_MODEL_TOLERANCE,
    ROOT,
    assert_outputs_match,
    available_backends,
    load_arrays,
)

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
ZOO = Path(os.environ.get("PLUMB_ZOO", ROOT / ".cache" / "zoo"))
CASES = re.findall(
    r"^@case\ndef (\w+)", "".join(path.read_text() for path in sorted(HERE.glob("*_cases.py"))), re.MULTILINE
)
MODELS = re.findall(r'^    "(\w+)": \w+\(', (ROOT / "bench" / "zoo" / "recipes.py").read_text(), re.MULTILINE)


def run_with_pytorch(script, *arguments):
    if not BENCH_PYTHON.exists():
        pytest.skip("needs the benchmark's environment: run `bench/setup.sh .cache/bench-env`")
    subprocess.run([BENCH_PYTHON, script, *arguments], check=True)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archives")
    run_with_pytorch(HERE / "make_archives.py", folder)
    return folder


@pytest.fixture(scope="module")
def zoo():
    run_with_pytorch(ROOT / "bench" / "export_zoo.py", "--zoo", ZOO, "--no-peers", "--models", ",".join(MODELS))
    run_with_pytorch(ROOT / "bench" / "export_pt2.py", "--zoo", ZOO, "--core-aten")
    return ZOO


@pytest.mark.parametrize("backend", available_backends())
@pytest.mark.parametrize("dialect", ["", ".core"], ids=["default", "core"])
@pytest.mark.parametrize("name", CASES)
def test_operators(plumb, cases, name, dialect, backend):
    archive = cases / f"{name}{dialect}.pt2"
    check_answers(plumb, archive, archive, "-b", backend)


@pytest.mark.parametrize("dialect", ["", ".core"], ids=["default", "core"])
@pytest.mark.parametrize("name", CASES)
def test_operators_as_onnx(plumb, cases, name, dialect):
    check_export(plumb, cases / f"{name}{dialect}.pt2")


NETWORK = """
import numpy, torch
from torch import nn
torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(64, 5)).eval()
example_input = torch.randn(1, 3, 6, 6)
"""


@pytest.mark.parametrize("saved", ["torch.jit.trace(model, example_input)", "torch.jit.script(model)"])
def test_the_lines_that_convert_torchscript_work(plumb, tmp_path, monkeypatch, saved):
    monkeypatch.chdir(tmp_path)
    answers = "numpy.savez('x.npz', x=example_input); numpy.save('y.npy', model(example_input).detach())"
    run_with_pytorch("-c", f"{NETWORK}{saved}.save('model.pt'); {answers}")
    advice = plumb.error("info", "model.pt").partition("convert this file:")[2]
    run_with_pytorch("-c", NETWORK + textwrap.dedent(advice))
    plumb(
        "run",
        "model.pt2",
        "-i",
        f"{plumb.json('info', 'model.pt2')['models'][0]['inputs'][0]['name']}=x.npz",
        "-o",
        "got.npz",
    )
    (got,) = load_arrays("got.npz").values()
    np.testing.assert_allclose(got, np.load("y.npy"), atol=1e-5)


@pytest.mark.parametrize("dialect", ["", ".core"], ids=["default", "core"])
@pytest.mark.parametrize("name", MODELS)
def test_the_zoo_matches_pytorch(plumb, zoo, name, dialect):
    got = plumb.run(zoo / f"{name}{dialect}.pt2", zoo / f"{name}.pt2.inputs.npz")
    want = load_arrays(zoo / f"{name}.pt2.expected.npz")
    # The decomposition renames the output.
    assert_outputs_match(got, dict(zip(got, want.values(), strict=True)), REAL_MODEL_TOLERANCE)


@pytest.mark.parametrize("name", MODELS)
def test_the_zoo_runs_the_steps_of_its_onnx_twin(plumb, zoo, name):
    def steps(model):
        profile = plumb.json("bench", model, "--profile", "--runs", 1, "--warmup", 0)["profile"]
        return Counter(step["kernel"] for step in profile["steps"] if step["kernel"] != "view")

    assert steps(zoo / f"{name}.pt2") == steps(zoo / f"{name}.onnx")
