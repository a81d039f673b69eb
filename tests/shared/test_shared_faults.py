"""The cases in ../shared/faults that must give the right answer, or be refused."""

import shlex

import numpy as np
import pytest
from support.command import SHARED, available_backends, load_arrays, tolerance_of

pytestmark = pytest.mark.usefixtures("shared")
every_backend = pytest.mark.parametrize("backend", available_backends())
from_both = pytest.mark.parametrize("compiled", [False, True], ids=["source", "artifact"])


def cases(kind):
    """Without the data one placeholder remains, so that the `shared` fixture can say why it is skipped."""
    folders = sorted(path.parent for path in SHARED.glob(f"faults/{kind}/*/about.txt"))
    return pytest.mark.parametrize("case", folders or [SHARED], ids=lambda path: path.name)


def flags_of(case):
    return shlex.split((case / "flags.txt").read_text()) if (case / "flags.txt").exists() else []


def shape_flags(case):
    words = flags_of(case)
    return [word for i, flag in enumerate(words) if flag == "--shape" for word in words[i : i + 2]]


def model_of(plumb, case, compiled):
    (source,) = (path for path in case.glob("model.*") if path.suffix != ".caffemodel")
    return plumb.compile(source, *shape_flags(case)) if compiled else source


def input_flags(case):
    """The case's own flags if they name inputs. Those that choose a backend give way to the test's."""
    words = flags_of(case)
    if "-i" not in words:
        return ["-i", case / "inputs.npz", *shape_flags(case)]
    return [word.replace("=", f"={case}/") for word in words]


def assert_right_answer(plumb, case, compiled, *flags):
    plumb("run", model_of(plumb, case, compiled), *input_flags(case), *flags, "--seed", 1, "-o", "out.npz")
    got, want = load_arrays(plumb.folder / "out.npz"), load_arrays(case / "expected.npz")
    assert list(got) == list(want)
    for name, wanted in want.items():
        assert (got[name].dtype, got[name].shape) == (wanted.dtype, wanted.shape)
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0) if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(got[name], wanted, rtol=0, atol=tolerance_of(case) * scale, err_msg=name)


@every_backend
@from_both
@cases("wrong")
def test_the_answer_is_the_source_frameworks(plumb, case, compiled, backend):
    assert_right_answer(plumb, case, compiled, "-b", backend)


@every_backend
@from_both
@cases("refused")
def test_ordinary_files_are_taken(plumb, case, compiled, backend):
    assert_right_answer(plumb, case, compiled, "-b", backend)


@every_backend
@from_both
@cases("decoders")
def test_compressed_weights_and_states_are_taken(plumb, case, compiled, backend):
    assert_right_answer(plumb, case, compiled, "-b", backend)


@every_backend
@from_both
@cases("half")
def test_fp16_keeps_what_halves_cannot_hold(plumb, case, compiled, backend):
    assert_right_answer(plumb, case, compiled, "-b", backend, "--precision", "fp16")


@cases("wrong")
def test_verify_agrees(plumb, case):
    source = model_of(plumb, case, compiled=False)
    assert plumb.json("verify", plumb.compile(source), "--against", source, *input_flags(case))["ok"]


@every_backend
@from_both
@cases("guards")
def test_inputs_that_break_a_guard_are_refused(plumb, case, compiled, backend):
    message = plumb.error("run", model_of(plumb, case, compiled), *input_flags(case), "-b", backend)
    assert any(f"'{name}'" in message for name in load_arrays(case / "inputs.npz"))


@every_backend
@from_both
@cases("sets")
def test_each_sample_of_a_set_starts_afresh(plumb, case, compiled, backend):
    flags = ["-i", case / "samples.npy", "--labels", case / "labels.npy", "-b", backend]
    assert "100.0" in plumb("run", model_of(plumb, case, compiled), *flags).stdout
