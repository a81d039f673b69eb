"""Fresh exports against PyTorch, in the benchmark's environment or with the Python that $PLUMB_BENCH_PYTHON names."""

import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from archives import check_answers
from support.command import REAL_MODEL_TOLERANCE, ROOT, assert_outputs_match, available_backends, load_arrays

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
PYTHON = Path(os.environ.get("PLUMB_BENCH_PYTHON", ROOT / ".cache" / "bench-env" / "bin" / "python"))
ZOO = Path(os.environ.get("PLUMB_ZOO", ROOT / ".cache" / "zoo"))
CASES = re.findall(r"^@case\ndef (\w+)", (HERE / "torch_cases.py").read_text(), re.MULTILINE)
MODELS = re.findall(r'^    "(\w+)": \w+\(', (ROOT / "bench" / "zoo" / "recipes.py").read_text(), re.MULTILINE)


def run_with_pytorch(script, *arguments):
    if not PYTHON.exists():
        pytest.skip("needs the benchmark's environment: run `bench/setup.sh .cache/bench-env`")
    subprocess.run([PYTHON, script, *arguments], check=True)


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
