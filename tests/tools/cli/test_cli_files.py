"""The command's own inputs survive it, and damaged weights never run."""

import numpy as np
import onnx
import pytest
from support.command import assert_outputs_match, save_arrays
from support.onnx_runtime import run_onnx
from support.small_models import cnn_model

IMAGE = np.random.default_rng(0).normal(size=(2, 8, 12, 10)).astype(np.float32)
INT8 = "--int8 --min-sqnr 0 --calibration"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def project(plumb, tmp_path):
    source = cnn_model(tmp_path / "model.onnx")
    plumb.compile(source)
    onnx.save(onnx.load(source), tmp_path / "split.onnx", save_as_external_data=True, location="weights.npz")
    save_arrays(tmp_path / "inputs.npz", {"image": IMAGE})
    save_arrays(tmp_path / "wrong.npz", {"relu3_out": IMAGE})
    (tmp_path / "link.npz").symlink_to("inputs.npz")
    (tmp_path / "samples" / "Result_0").mkdir(parents=True)
    for name in ("image.npy", "samples/a.npy", "samples/relu3_out.npy"):
        np.save(tmp_path / name, IMAGE[:1])
    IMAGE[:1].tofile(tmp_path / "samples" / "Result_0" / "relu3_out.raw")
    (tmp_path / "list.txt").write_text("image.npy\nsamples/Result_0/relu3_out.raw\n")
    np.savetxt(tmp_path / "image.txt", IMAGE[0].ravel())
    np.savetxt(tmp_path / "truth.txt", IMAGE[0].ravel())
    (tmp_path / "options.yaml").write_text("model: model.onnx\noutput: options.yaml\n")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "run model.onnx -i inputs.npz -o inputs.npz",
        "run model.onnx -i inputs.npz -o link.npz",
        "run model.onnx -i image=image.npy -o ./image.npy",
        "run model.onnx -i samples -o samples/",
        "run model.onnx -i list.txt -o samples/",
        "run model.onnx -i image.npy --dump .",
        "run model.onnx -i inputs.npz --trace inputs.npz",
        "run model.plumb -i inputs.npz --self-test-record inputs.npz",
        "run split.onnx -i inputs.npz -o weights.npz",
        "bench model.onnx -i inputs.npz --runs 1 --report inputs.npz",
        "compile model.plumb -o model.plumb",
        "compile split.onnx -o weights.npz",
        "compile model.onnx --self-test inputs.npz -o inputs.npz",
        f"compile model.onnx {INT8} inputs.npz -o inputs.npz",
        f"compile model.onnx {INT8} samples -o samples/a.npy",
        f"compile model.onnx {INT8} samples -o new.plumb --encodings samples/a.npy",
        "compile --config options.yaml",
        "verify model.onnx -i inputs.npz --compare wrong.npz --repro .",
        "verify model.plumb -i image.npy --compare wrong.npz --repro .",
        "verify model.onnx -i inputs.npz --compare wrong.npz --report wrong.npz",
        "execute-network -m model.onnx -d image.txt -w image.txt",
        "execute-network -m model.onnx -d image.txt -w model.onnx",
        "execute-network -m model.onnx -d image.txt -w truth.txt -C truth.txt",
    ],
)
def test_no_command_writes_over_what_it_reads(plumb, project, command):
    before = contents(project)
    assert "would overwrite" in plumb(*command.split(), status=2).stderr
    assert contents(project) == before


@pytest.mark.parametrize(
    "command",
    [
        "run model.onnx -i inputs.npz -o out.npz --trace ./out.npz",
        f"compile model.onnx {INT8} inputs.npz -o new.plumb --encodings new.plumb",
        "execute-network -m model.onnx -d image.txt -I 2 -w out.txt,out.txt",
    ],
)
def test_two_results_never_share_a_file(plumb, project, command):
    assert "two results" in plumb.error(*command.split())


def test_a_repro_replaces_an_earlier_one(plumb, project):
    for factor in (1, 2):
        save_arrays(project / "wrong.npz", {"relu3_out": IMAGE * factor})
        plumb("verify", "model.onnx", "-i", "inputs.npz", "--compare", "wrong.npz", "--repro", "case", status=1)
        np.testing.assert_array_equal(np.load(project / "case" / "got.npz")["relu3_out"], IMAGE * factor)


@pytest.mark.parametrize("model", ["model.onnx", "model.plumb", "split.onnx"])
def test_a_mapped_model_gives_the_same(plumb, project, model):
    want = run_onnx(project / "model.onnx", {"image": IMAGE})
    assert_outputs_match(plumb.run(model, "inputs.npz", "--mmap"), want, 1e-4)


@pytest.mark.parametrize("command", ["run", "bench", "info", "compile -o new.plumb", "execute-network -m"])
def test_zeroed_weights_are_refused(plumb, project, command):
    artifact = project / "model.plumb"
    artifact.write_bytes(artifact.read_bytes()[:-4000] + bytes(4000))
    message = plumb.error(*command.split(), "model.plumb")
    assert "model.plumb" in message and "weights section fails its hash" in message
