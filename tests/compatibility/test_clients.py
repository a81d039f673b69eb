"""Programs that were written against earlier releases build against the installed package, and give right answers."""

from pathlib import Path

import numpy as np
import pytest
from support.command import assert_outputs_match, load_arrays
from support.installed import flags_for, output_of

HERE = Path(__file__).parent
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
C = ["cc", "-std=c99", *WARNINGS, "-Wconversion", "-Wstrict-prototypes", "client_v1.c"]
CXX = ["c++", "-std=c++20", *WARNINGS, "-Wno-missing-field-initializers", "client_v1.cc"]


@pytest.mark.parametrize(
    ("command", "modules"),
    [
        pytest.param(C, ["plumb"], id="c, runtime"),
        pytest.param([*C, "-DWITH_COMPILER"], ["plumb-compiler"], id="c, compiler"),
        pytest.param([*C, "-DWITH_COMPILER"], ["plumb", "plumb-compiler"], id="c, both"),
        pytest.param(CXX, ["plumb-compiler"], id="c++"),
    ],
)
def test_client(prefix, tmp_path, command, modules):
    output_of(*command, "-o", tmp_path / "client", *flags_for(prefix, *modules), cwd=HERE)
    images = load_arrays(HERE / "fashion-v1.inputs.npz")["image"].tobytes()
    printed = output_of(tmp_path / "client", tmp_path / "made.plumb", cwd=HERE, input=images)
    probabilities = np.array(printed.split(), np.float32).reshape(4, 10)
    assert_outputs_match({"probabilities": probabilities}, load_arrays(HERE / "fashion-v1.expected.npz"), 1e-4)
