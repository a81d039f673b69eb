"""What `run` prints and saves, for one input and for a labelled set."""

import json

import numpy as np
import pytest
from PIL import Image
from support.command import load_arrays
from support.small_models import echo_model

NAMES = ("z/../../up", "a:b", "A:B", "a b", "größe", ".hidden", "n" * 300)
# The place of each sample's label among its scores is 1, 2, 5 and 6.
SCORES = np.tile(np.arange(8, 0, -1, dtype=np.float32), (4, 1))
LABELS = [0, 1, 4, 5]


@pytest.fixture
def awkward(tmp_path):
    inputs = {name: np.full(2, i, np.float32) for i, name in enumerate(NAMES)}
    return echo_model(tmp_path / "m.onnx", [2], names=NAMES), inputs


def test_an_archive_keeps_names_and_declared_order(plumb, awkward):
    outputs = plumb.run(*awkward)
    assert [(name, value[0]) for name, value in outputs.items()] == [(f"{n}_out", i) for i, n in enumerate(NAMES)]


def test_a_folder_gets_safe_distinct_files_and_an_index(plumb, tmp_path, awkward):
    plumb.run(*awkward)
    plumb("run", "m.onnx", "-i", "run_inputs.npz", "-o", "new/out/")
    folder = tmp_path / "new" / "out"
    index = json.loads((folder / "index.json").read_text())
    assert list(index) == [f"{name}_out" for name in NAMES]
    assert len({file.lower() for file in index.values()}) == len(NAMES)
    assert {path.name for path in folder.iterdir()} == {"index.json", *index.values()}
    assert [np.load(folder / file)[0] for file in index.values()] == list(range(len(NAMES)))


def test_a_failed_run_leaves_the_output_alone(plumb, tmp_path, awkward):
    (tmp_path / "out.npz").write_text("kept")
    plumb.error("run", "m.onnx", "-i", "absent.npz", "-o", "out.npz")
    assert (tmp_path / "out.npz").read_text() == "kept"
    assert "absent/out.npz" in plumb.error("run", "m.onnx", "-o", "absent/out.npz")
    assert ".npz" in plumb.error("run", "m.onnx", "-o", "out.xyz")


def test_run_prints_shape_range_and_top_values(plumb, tmp_path):
    x = np.zeros((2, 50), np.float32)
    x[1, 7], x[0, 3], x[0, 4] = 9.5, -2, np.nan
    np.save(tmp_path / "x.npy", x)
    model = echo_model(tmp_path / "m.onnx", [2, 50])
    text = " ".join(plumb("run", model, "-i", "x.npy").stdout.split())
    for part in ["x_out float32[2,50]", "-2 to 9.5", "1 NaN", "top 9.5 at [1,7]"]:
        assert part in text
    (output,) = plumb.json("run", model, "-i", "x.npy")["outputs"]
    assert (output["name"], output["dtype"], output["shape"]) == ("x_out", "float32", [2, 50])
    assert output["top"][0] == {"index": [1, 7], "value": 9.5}


@pytest.mark.parametrize("shape", [["batch", 8], [1, 8], [2, 8], [8]])
def test_accuracy_of_an_array_of_samples(plumb, tmp_path, shape):
    model = echo_model(tmp_path / "m.onnx", shape)
    np.savez(tmp_path / "set.npz", x=SCORES)
    np.save(tmp_path / "labels.npy", LABELS)
    report = plumb.json("run", model, "-i", "set.npz", "--labels", "labels.npy", "-o", "out.npz")
    assert (report["samples"], report["accuracy"]) == (4, {"top1": 0.25, "top5": 0.75})
    np.testing.assert_array_equal(load_arrays(tmp_path / "out.npz")["x_out"], SCORES, strict=True)


@pytest.mark.parametrize("labels", ["0\n1\n2\n", "\ufefffile,label\r\ns10.npy,2\r\nset/s1.npy,0\r\n\r\ns2.npy,1\r\n"])
def test_accuracy_of_a_folder(plumb, tmp_path, labels):
    model = echo_model(tmp_path / "m.onnx", [1, 8])
    (tmp_path / "set").mkdir()
    for best, name in enumerate(["s1", "s2", "s10"]):
        np.save(tmp_path / "set" / name, np.eye(8, dtype=np.float32)[best])
    (tmp_path / "set" / "labels.txt").write_bytes(labels.encode())
    assert "top-1 100.00%, top-5 100.00%" in plumb("run", model, "-i", "set", "--labels", "set/labels.txt").stdout


@pytest.mark.parametrize(
    ("labels", "cause"), [("0 1 2", "3 labels for 4"), ("0 1 2 8", "8 classes"), ("0 1 2 .5", "whole")]
)
def test_labels_must_fit(plumb, tmp_path, labels, cause):
    np.save(tmp_path / "set.npy", SCORES)
    (tmp_path / "labels.txt").write_text(labels)
    model = echo_model(tmp_path / "m.onnx", [1, 8])
    assert cause in plumb.error("run", model, "-i", "set.npy", "--labels", "labels.txt")


def test_labels_may_lie_in_the_archive_of_samples(plumb, tmp_path):
    np.savez(tmp_path / "set.npz", x=SCORES, labels=LABELS)
    report = plumb.json("run", echo_model(tmp_path / "m.onnx", [1, 8]), "-i", "set.npz", "--labels", "./set.npz")
    assert report["accuracy"] == {"top1": 0.25, "top5": 0.75}


@pytest.mark.parametrize("batch", [1, 4])
def test_a_picture_that_fills_a_batch_is_ranked_once(plumb, tmp_path, batch):
    (tmp_path / "set").mkdir()
    Image.fromarray(SCORES[0].reshape(1, 8).astype(np.uint8)).save(tmp_path / "set" / "scores.png")
    report = plumb.json("run", echo_model(tmp_path / "m.onnx", [batch, 1, 1, 8]), "-i", "set", "--std", 1)
    assert report["classes"] == [[0, 1, 2, 3, 4]]
