"""The Caffe models in ../shared, against the answers that are stored with them."""

import pytest
from support.command import REAL_MODEL_TOLERANCE, SHARED, assert_outputs_match, available_backends, load_arrays

# Without the data one placeholder remains, so that the `shared` fixture can say why it is skipped.
every_model = pytest.mark.parametrize(
    "model", sorted(SHARED.glob("models/*/*.prototxt")) or [SHARED], ids=lambda path: path.parent.name
)
every_backend = pytest.mark.parametrize("backend", available_backends())
pytestmark = pytest.mark.usefixtures("shared")


@every_backend
@every_model
def test_outputs_from_source_and_artifact(plumb, model, backend):
    want = load_arrays(model.parent / "expected.npz")
    for path in [model, plumb.compile(model)]:
        got = plumb.run(path, model.parent / "inputs.npz", "-b", backend)
        assert_outputs_match(got, want, REAL_MODEL_TOLERANCE)


@every_model
def test_verify_finds_nothing(plumb, model):
    flags = ["--against", model, "-i", model.parent / "inputs.npz", "-b", "cpu"]
    report = plumb.json("verify", plumb.compile(model), *flags)
    assert (report["ok"], report["interface_changes"], report["findings"]) == (True, [], [])


@every_backend
def test_retinaface_before_its_detection_output(plumb, shared, tmp_path, backend):
    folder = shared / "models" / "retinaface_caffe"
    text = (folder / "deploy.prototxt").read_text()
    (tmp_path / "trunk.prototxt").write_text(text[: text.rindex("layer {")])
    (tmp_path / "trunk.caffemodel").symlink_to(folder / "Widerface-RetinaFace.caffemodel")
    got = plumb.run("trunk.prototxt", folder / "inputs.npz", "-b", backend, "--no-fallback")
    want = load_arrays(folder / "before_nms.npz")
    assert_outputs_match(got, {name: want[name] for name in got}, REAL_MODEL_TOLERANCE)
    assert len(got) == len(want)
