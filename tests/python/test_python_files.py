"""A model owns its bytes, and no call writes over a file that it reads."""

import numpy as np
import onnx
import pytest
from support.command import assert_outputs_match
from support.onnx_runtime import run_onnx
from support.small_models import cnn_model
from support.tflite_files import const, fed, litert_runs, noise, one_op

import plumbnn

INPUTS = {"image": np.random.default_rng(0).normal(size=(2, 8, 12, 10)).astype(np.float32)}


@pytest.fixture
def files(tmp_path):
    source = cnn_model(tmp_path / "model.onnx")
    plumbnn.compile(source, tmp_path / "model.plumb")
    options = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    onnx.save(onnx.load(source), tmp_path / "split.onnx", **options)
    return tmp_path


def spoil(folder, keep_size):
    """In place, as `cp` does."""
    for path in folder.iterdir():
        path.write_bytes(bytes(path.stat().st_size if keep_size else 0))


@pytest.mark.parametrize("keep_size", [True, False])
@pytest.mark.parametrize("name", ["model.onnx", "model.plumb", "split.onnx"])
def test_overwriting_an_open_model_changes_nothing(files, name, keep_size):
    want = run_onnx(files / "model.onnx", INPUTS)
    session = plumbnn.Session(files / name)
    spoil(files, keep_size)
    assert_outputs_match(session.run(INPUTS), want, 1e-4)


@pytest.mark.parametrize("mmap", [False, True])
def test_overwriting_an_open_tflite_file_changes_nothing(tmp_path, mmap):
    graph = one_op("ADD", [fed(noise(1, 5000)), const(noise(1, 5000, seed=1))])
    path = graph.save(tmp_path)
    (want,) = litert_runs(path, [graph.samples])
    session = plumbnn.Session(plumbnn.Model(path, mmap=mmap))
    spoil(tmp_path, keep_size=False)
    assert_outputs_match(session.run(graph.samples), want, 1e-6)


def test_only_a_mapped_artifact_goes_unchecked(files):
    artifact = files / "model.plumb"
    artifact.write_bytes(artifact.read_bytes()[:-4000] + bytes(4000))
    for source in (artifact, artifact.read_bytes()):
        with pytest.raises(plumbnn.Error, match="weights section fails its hash"):
            plumbnn.Model(source)
    assert plumbnn.Model(artifact, mmap=True).inputs[0].name == "image"


@pytest.mark.parametrize(
    ("source", "target"), [("model.plumb",) * 2, ("model.onnx",) * 2, ("split.onnx", "weights.bin")]
)
def test_no_call_writes_over_what_it_reads(files, source, target):
    before = (files / target).read_bytes()
    with pytest.raises(plumbnn.Error, match="would overwrite"):
        plumbnn.compile(files / source, files / target)
    with pytest.raises(plumbnn.Error, match="would overwrite"):
        plumbnn.verify(files / source, backends="cpu", report=files / target)
    assert (files / target).read_bytes() == before
