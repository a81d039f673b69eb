"""The ranges, guards and assertions of an export, against what PyTorch's own checks accept and refuse."""

import numpy as np
import onnxruntime
import pytest
from archives import FIXTURES, edited
from support.command import available_backends, load_arrays, save_arrays
from support.onnx_runtime import run_onnx

GUARDED = FIXTURES / "guarded"
every_archive = pytest.mark.parametrize("archive", sorted(GUARDED.glob("*.pt2")), ids=lambda path: path.stem)


def described(plumb, model, *flags):
    return plumb.json("info", model, *flags)["models"][0]


def calls_of(plumb, archive):
    """Each set of inputs with PyTorch's answer, or with None if it refuses them."""
    arrays = load_arrays(archive.with_suffix(".npz"))
    names = [each["name"] for each in described(plumb, archive)["inputs"]]
    runs = sorted({key.partition("/")[0] for key in arrays})
    calls = [
        ({name: arrays[f"{run}/in/{i}"] for i, name in enumerate(names)}, arrays.get(f"{run}/out/0")) for run in runs
    ]
    assert {want is None for _, want in calls} == {True, False}
    return calls


def refusal(plumb, model, inputs, *flags):
    save_arrays(plumb.folder / "refused.npz", inputs)
    return plumb.error("run", model, "-i", "refused.npz", *flags)


@pytest.mark.parametrize("backend", available_backends())
@every_archive
def test_source_and_artifact_refuse_what_pytorch_refuses(plumb, archive, backend):
    artifact = plumb.compile(archive)
    assert described(plumb, artifact)["conditions"] == described(plumb, archive)["conditions"]
    for inputs, want in calls_of(plumb, archive):
        for model in (archive, artifact):
            if want is None:
                message = refusal(plumb, model, inputs, "-b", backend)
                assert any(f"'{name}'" in message for name in inputs)
            else:
                np.testing.assert_allclose(*plumb.run(model, inputs, "-b", backend).values(), want, rtol=1e-5)


@every_archive
def test_an_onnx_export_refuses_it_too(plumb, archive):
    plumb("compile", archive, "-o", "m.onnx")
    for inputs, want in calls_of(plumb, archive):
        if want is None:
            refusal(plumb, "m.onnx", inputs)
            with pytest.raises(onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument, match="model"):
                run_onnx(plumb.folder / "m.onnx", inputs)
        else:
            np.testing.assert_allclose(*run_onnx(plumb.folder / "m.onnx", inputs).values(), want, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "conditions"),
    [
        ("crop", ["image.shape[3] <= 8"]),
        ("shared", ["y.shape[0] == x.shape[0]"]),
        ("count", ["n >= 4", "n > 3"]),
        (
            "derived",
            ["x.shape[0] % 2 == 0", "y.shape[0] == 3 * (x.shape[0] // 2) + 1"]
            + ["x.shape[0] // 2 >= 3", "x.shape[0] // 2 <= 40"],
        ),
    ],
)
def test_info_shows_the_conditions(plumb, name, conditions):
    assert described(plumb, GUARDED / f"{name}.pt2")["conditions"] == conditions
    assert all(text in plumb("info", GUARDED / f"{name}.pt2").stdout for text in conditions)


def test_the_error_names_the_inputs_and_the_condition(plumb):
    message = refusal(plumb, GUARDED / "shared.pt2", {"x": np.zeros(2, np.float32), "y": np.zeros(6, np.float32)})
    assert "input 'x' is float32[2] and input 'y' is float32[6]" in message
    assert "y.shape[0] == x.shape[0]" in message
    inputs = {"x": np.float32([1, -2, 3]), "n": np.int64(2)}
    assert "x must not be negative" in refusal(plumb, GUARDED / "checked.pt2", inputs)


def test_a_fixed_shape_must_meet_the_conditions(plumb):
    for model in (GUARDED / "crop.pt2", plumb.compile(GUARDED / "crop.pt2")):
        message = plumb.error("compile", model, "-o", "fixed.plumb", "--shape", "1x3x4x12")
        assert "'image'" in message
        assert "image.shape[3] <= 8" in message
        assert described(plumb, model, "--shape", "1x3x4x8")["conditions"] == []
    half_fixed = plumb.compile(GUARDED / "shared.pt2", "--shape", "x=7")
    assert described(plumb, half_fixed)["conditions"] == ["y.shape[0] == 7"]
    assert "y.shape[0] == 7" in refusal(plumb, half_fixed, {"x": np.zeros(7, np.float32), "y": np.zeros(6, np.float32)})


def test_conditions_follow_the_axes_of_a_camera_format(plumb):
    camera = plumb.compile(GUARDED / "crop.pt2", "--input-format", "rgb8", "--std", "255")
    plumb.run(camera, {"image": np.zeros((1, 4, 8, 3), np.uint8)})
    assert "image.shape[2] <= 8" in refusal(plumb, camera, {"image": np.zeros((1, 4, 9, 3), np.uint8)})


@pytest.mark.parametrize("name", ["crop", "derived", "formulas", "deferred", "count"])
def test_random_inputs_meet_the_conditions(plumb, name):
    assert plumb.json("verify", GUARDED / f"{name}.pt2")["ok"]


def test_random_inputs_fit_a_shape_that_is_given(plumb):
    assert "'y' float32[31]" in plumb("run", GUARDED / "derived.pt2", "--shape", "x=20").stderr


@pytest.mark.parametrize(
    "guard",
    [
        "math.cos(L['image'].size()[3]) > 0",
        "L['other'].size()[0] > 1",
        "L['image'].size()[4] > 1",
        "1 +",
        "(" * 999,
        "'",
    ],
    ids=lambda guard: guard[:20],
)
def test_a_guard_that_cannot_be_checked_is_unsupported(plumb, tmp_path, guard):
    path = edited("guarded/crop", tmp_path / "m.pt2", lambda document: document["guards_code"].append(guard))
    assert [entry["op"] for entry in described(plumb, path)["unsupported"]] == ["guard"]
    assert "fixed sizes" in plumb.error("run", path)
