"""plumbnn.ray on two local workers, beside one process."""

import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from support.package import PACKAGE_PATH, examples_of, run_examples
from support.small_models import cnn_model, declare, save_model

import plumbnn

pytestmark = pytest.mark.slow

# Blocks of different sizes and ranges, so that their histograms differ in scale. One is all zeros.
BLOCKS = [
    np.random.default_rng(seed).normal(0, spread, (count, 8, 12, 10)).astype(np.float32)
    for seed, (count, spread) in enumerate([(9, 0.3), (2, 0), (14, 2), (5, 1)])
]
IMAGES = np.concatenate(BLOCKS)


@pytest.fixture(scope="module")
def ray():
    """docs/ray.md explains the settings that keep Ray on loopback. Its sockets need a short path."""
    assert "ray" not in sys.modules
    with tempfile.TemporaryDirectory(prefix="ray") as home, pytest.MonkeyPatch.context() as patch:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        patch.setenv("HOME", home)
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("PYTHONPATH", PACKAGE_PATH)
        importlib.import_module("plumbnn.ray")
        ray = sys.modules["ray"]
        # On a machine with a TPU, Ray would ask the metadata service for its type.
        resources = {"num_cpus": 2, "num_gpus": 0, "resources": {"TPU": 0}, "object_store_memory": 200 << 20}
        ray.init("local", include_dashboard=False, _temp_dir=home, **resources)
        try:
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
            yield ray
        finally:
            ray.shutdown()


@pytest.fixture
def cnn(tmp_path):
    return cnn_model(tmp_path / "cnn.onnx")


@pytest.fixture
def dataset(ray):
    return ray.data.from_numpy(BLOCKS)


def test_inference_equals_one_process(ray, cnn):
    session = plumbnn.Session(cnn, threads=1)
    cnn.unlink()
    dataset = ray.data.from_items([{"image": image, "id": i} for i, image in enumerate(IMAGES)], override_num_blocks=4)
    rows = sorted(plumbnn.ray.run(session, dataset, workers=2).take_all(), key=lambda row: row["id"])
    assert [set(row) for row in rows] == [{"id", "relu3_out"}] * len(IMAGES)
    for row, image in zip(rows, IMAGES, strict=True):
        np.testing.assert_array_equal(row["relu3_out"], session.run(image[np.newaxis])[0][0], strict=True)


def test_rows_may_differ_in_shape(ray, tmp_path):
    node = helper.make_node("Neg", ["x"], ["y"])
    path = save_model(tmp_path / "neg.onnx", [node], [declare("x", ["n"])], [declare("y", ["n"])])
    dataset = ray.data.from_items([{"x": np.ones(n, np.float32)} for n in (1, 2, 3)], override_num_blocks=1)
    rows = plumbnn.ray.run(plumbnn.Session(path), dataset, workers=1).take_all()
    assert [list(row["y"]) for row in rows] == [[-1], [-1, -1], [-1, -1, -1]]


@pytest.mark.parametrize("method", ["auto", "entropy"])
def test_calibration_writes_the_bytes_of_one_process(dataset, cnn, tmp_path, method):
    options = {"calibration_method": method, "min_sqnr": 0}
    want = plumbnn.compile(cnn, tmp_path / "here.plumb", int8=True, calibration=IMAGES, **options)
    assert plumbnn.ray.compile(cnn, tmp_path / "there.plumb", dataset, **options) == want
    assert (tmp_path / "there.plumb").read_bytes() == (tmp_path / "here.plumb").read_bytes()


def test_a_worker_s_error_names_the_sample(ray, cnn, tmp_path):
    images = IMAGES.copy()
    images[20, 0, 0, 0] = np.nan
    with pytest.raises(plumbnn.Error, match="calibration sample 20: input 'image' holds NaN"):
        plumbnn.ray.compile(cnn, tmp_path / "out.plumb", ray.data.from_numpy(np.split(images, 3)))
    assert not (tmp_path / "out.plumb").exists()


def test_verification_equals_one_process(dataset, cnn):
    report = plumbnn.ray.verify(cnn, dataset, against="onnxruntime")
    assert report and (report["samples"], report["failed"]) == (len(IMAGES), 0)
    alone = [plumbnn.verify(cnn, image[np.newaxis], against="onnxruntime", backends="cpu") for image in IMAGES]
    errors = [row["error"] for one in alone for row in one["compared"] if row["tensor"] == "conv2_out"]
    assert report["worst_error"]["conv2_out"] == max(errors) > 0


def test_verification_finds_the_rows_that_fail(ray, cnn, tmp_path):
    """A wrong weight in the first layer shows only where the image is not all zeros."""
    plumbnn.compile(cnn_model(tmp_path / "damaged.onnx", damaged=0), tmp_path / "damaged.plumb")
    dataset = ray.data.from_numpy([IMAGES[8:10], IMAGES[10:12]])
    report = plumbnn.ray.verify(tmp_path / "damaged.plumb", dataset, against=cnn)
    assert not report and (report["samples"], report["failed"]) == (4, 2)
    assert [(finding["sample"], finding["tensor"]) for finding in report["findings"]] == [
        (0, "relu0_out"),
        (3, "relu0_out"),
    ]


def test_an_empty_data_set_proves_nothing(dataset, cnn):
    with pytest.raises(plumbnn.Error, match="empty"):
        plumbnn.ray.verify(cnn, dataset.limit(0))


def test_the_manual_s_example_runs(ray, tmp_path, monkeypatch):
    run_examples(examples_of("ray.md"), tmp_path, monkeypatch)
    assert plumbnn.info(tmp_path / "fashion.plumb")["models"][0]["int8"]["calibration_samples"] == 12
