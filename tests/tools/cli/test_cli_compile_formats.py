"""`compile --input-format` and `compile --config`."""

import numpy as np
import pytest
from onnx import helper
from PIL import Image
from support.command import assert_outputs_match
from support.onnx_runtime import run_onnx, sqnr
from support.small_models import cnn_model, declare, echo_model, save_model

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(0, 256, (2, 4, 6, 3), np.uint8)
FRAMES = RNG.integers(0, 256, (2, 6, 6), np.uint8)
MEAN, STD = np.array([10, 20, 30]), np.array([2, 4, 8])
NORMALISE = ("--mean", "10,20,30", "--std", "2,4,8")


def nv12_to_rgb(frames, video=False):
    """With the rounded coefficients of BT.601."""
    y = frames[:, :4].astype(float)
    u, v = (frames[:, 4:, i::2].repeat(2, 1).repeat(2, 2) - 128.0 for i in (0, 1))
    if video:
        y = 1.164384 * (y - 16)
        rgb = [y + 1.596027 * v, y - 0.391762 * u - 0.812968 * v, y + 2.017232 * u]
    else:
        rgb = [y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u]
    return np.clip(np.stack(rgb, -1), 0, 255)


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize(
    ("flags", "given", "seen"),
    [
        (["x=rgb8"], PIXELS, PIXELS),
        (["bgr8"], PIXELS, PIXELS[..., ::-1]),
        (["BGR8", "--bgr"], PIXELS, PIXELS),
        (["gray8"], PIXELS[..., :1], PIXELS[..., [0, 0, 0]]),
        (["nv12"], FRAMES, nv12_to_rgb(FRAMES)),
        (["nv12-video", "--bgr"], FRAMES, nv12_to_rgb(FRAMES, video=True)[..., ::-1]),
    ],
)
def test_input_formats(plumb, tmp_path, channels_first, flags, given, seen):
    model = echo_model(tmp_path / "echo.onnx", ["n", 3, 4, 6] if channels_first else ["n", 4, 6, 3])
    artifact = plumb.compile(model, *NORMALISE, "--input-format", *flags)
    info = plumb.json("info", artifact)["models"][0]
    assert (info["inputs"][0]["dtype"], info["inputs"][0]["shape"]) == ("uint8", ["n", *given.shape[1:]])
    assert len(info["interface_changes"]) == 1
    want = (seen - MEAN) / STD
    got = plumb.run(artifact, {"x": given})["x_out"]
    np.testing.assert_allclose(got.transpose(0, 2, 3, 1) if channels_first else got, want, atol=2e-3)


@pytest.mark.parametrize("flags", [["rgb8", "--bgr"], ["nv12-video", "--shape", "1x3x4x6"]], ids=["rgb8", "nv12"])
def test_verify_gives_the_source_the_same_preprocessing(plumb, tmp_path, flags):
    def model(name, weight):
        nodes = [helper.make_node("Conv", ["x", "w"], ["y"], "conv")]
        weights = {"w": np.float32([1, weight, 3]).reshape(1, 3, 1, 1)}
        return save_model(
            tmp_path / name, nodes, [declare("x", [1, 3, "h", "w"])], [declare("y", [1, 1, "h", "w"])], weights
        )

    artifact = plumb.compile(model("source.onnx", 2), *NORMALISE, "--input-format", *flags)
    report = plumb.json("verify", artifact, "--against", "source.onnx", "-b", "cpu")
    assert report["ok"] and "uint8" in report["interface_changes"][0]
    report = plumb.json("verify", artifact, "--against", model("other.onnx", 2.1), "-b", "cpu", status=1)
    assert report["backends"][0]["first_bad"]["tensor"] == "y"


@pytest.mark.parametrize("pixels", ["rgb8", "bgr8"])
def test_a_picture_is_preprocessed_once(plumb, tmp_path, pixels):
    Image.fromarray(PIXELS[0]).save(tmp_path / "photo.png")
    model = echo_model(tmp_path / "echo.onnx", [1, 4, 6, 3])
    artifact = plumb.compile(model, *NORMALISE, "--input-format", pixels, "--self-test", "photo.png")
    want = (PIXELS[:1] - MEAN) / STD
    assert "itself" in plumb.error("run", artifact, "-i", "photo.png", *NORMALISE)
    plumb("run", artifact, "-i", "photo.png", "-o", "out.npy")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), want, atol=1e-4)
    plumb("verify", artifact, "-b", "cpu", "--dump", "self_test")
    np.testing.assert_allclose(np.load(tmp_path / "self_test" / "x_out.npy"), want, atol=1e-4)


def test_formats_that_do_not_fit(plumb, tmp_path):
    model = echo_model(tmp_path / "echo.onnx", [1, 3, "h", "w"])
    compile_as = ("compile", model, "-o", "x.plumb", "--std", 1, "--input-format")
    assert "--shape" in plumb.error(*compile_as, "nv12")
    assert "'x'" in plumb.error(*compile_as, "y=rgb8")
    assert "one per channel" in plumb.error(*compile_as, "rgb8", "--mean", "1,2")
    plumb(*compile_as, "nv12", "--shape", "1x3x4x6")
    np.save(tmp_path / "pixels.npy", PIXELS[:1])
    assert "uint8[1,6,6]" in plumb.error("run", "x.plumb", "-i", "pixels.npy")


@pytest.fixture
def project(tmp_path):
    """A folder with a small classifier, away from the working directory."""
    folder = tmp_path / "project"
    (folder / "raw").mkdir(parents=True)
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["features"], "conv"),
        helper.make_node("Softmax", ["features"], ["y"], "softmax", axis=1),
    ]
    weights = {"w": np.random.default_rng(1).normal(0, 0.01, (5, 3, 1, 1)).astype(np.float32)}
    save_model(folder / "net.onnx", nodes, [declare("x", ["n", 3, 4, 6])], [declare("y", ["n", 5, 4, 6])], weights)
    pixels = np.random.default_rng(2).integers(0, 256, (20, 3, 4, 6), np.uint8)
    np.savez(folder / "samples.npz", x=pixels.astype(np.float32))
    for i, sample in enumerate(pixels):
        sample.tofile(folder / "raw" / f"{i}.rgb")
    return folder


def test_own_options_equal_the_flags(plumb, project):
    text = "\ufeffModel: net.onnx\noutput: a.plumb\nint8: Yes\ncalibration: samples.npz\n\nmin_sqnr: 12\n"
    (project / "options.yaml").write_text(text + "shape:\n  x: [1, 3, 4, 6]\n", newline="\r\n")
    plumb("compile", "--config", project / "options.yaml", "--min-sqnr", 10)
    flags = ("--int8", "--calibration", project / "samples.npz", "--min-sqnr", 10, "--shape", "x=1x3x4x6")
    assert (project / "a.plumb").read_bytes() == plumb.compile(project / "net.onnx", *flags).read_bytes()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("min-snr: 3", "'min-sqnr'"),
        ("min-sqnr: 3\nMin_SQNR: 4", "twice"),
        ("int8: maybe", "line 1"),
        ("a: [", "YAML"),
        ("", "no options"),
        ("a: &a [*a]", "nests"),
    ],
)
def test_bad_option_files(plumb, tmp_path, text, words):
    (tmp_path / "options.yaml").write_text(text)
    message = plumb.error("compile", "--config", "options.yaml")
    assert "options.yaml" in message and words in message


HORIZON = """
model_parameters:
  onnx_model: 'net.onnx'
  march: 'bayes-e'
  working_dir: 'out'
  output_model_file_prefix: 'net'
  remove_node_type: '{removed}'
input_parameters:
  input_name: ''
  input_shape: '1x3x4x6'
  input_type_train: 'rgb'
  input_layout_train: 'NCHW'
  input_type_rt: 'nv12'
  norm_type: 'data_mean_and_scale'
  mean_value: 10 20 30
  scale_value: 0.5 0.25 0.125
calibration_parameters:
  cal_data_dir: './raw'
  calibration_type: '{kind}'
compiler_parameters:
  optimize_level: 'O3'
"""


def compile_horizon(plumb, project, kind, removed=""):
    (project / "hb.yaml").write_text(HORIZON.format(kind=kind, removed=removed))
    messages = plumb("compile", "--config", project / "hb.yaml").stderr
    return messages, plumb.json("info", project / "out" / "net.plumb")["models"][0]


@pytest.mark.parametrize(("kind", "least_db"), [("skip", 80), ("max", 30)])
def test_horizon_file(plumb, project, kind, least_db):
    messages, info = compile_horizon(plumb, project, kind)
    assert all(key in messages for key in ("march", "optimize_level"))
    assert (info["int8"] is None) == (kind == "skip") == ("stays in float" in messages)
    seen = ((nv12_to_rgb(FRAMES[:1]) - MEAN) / STD).transpose(0, 3, 1, 2).astype(np.float32)
    got = plumb.run(project / "out" / "net.plumb", {"x": FRAMES[:1]})["y"]
    assert sqnr(got, run_onnx(project / "net.onnx", {"x": seen})["y"]) > least_db


def test_removed_nodes_are_interface_changes(plumb, project):
    _, info = compile_horizon(plumb, project, "default", "Quantize; Dequantize;Softmax")
    assert info["outputs"][0]["dtype"] == "int8"
    assert "Softmax" not in info["operators"]
    assert any("without node 'softmax'" in change for change in info["interface_changes"])


@pytest.mark.parametrize("gap", ["", "None"])
def test_a_horizon_value_keeps_its_input_s_place(plumb, tmp_path, gap):
    echo_model(tmp_path / "m.onnx", [1, 3], names=("a", "b"))
    text = "model_parameters:\n  onnx_model: m.onnx\n  march: nash-e\ninput_parameters:\n  input_name: a;b;\n"
    (tmp_path / "hb.yaml").write_text(f"{text}  mean_value: '{gap};10 20 30'\n")
    plumb("compile", "--config", "hb.yaml")
    outputs = plumb.run("model_output/model.plumb", dict.fromkeys("ab", np.zeros((1, 3), np.float32)))
    assert [array.tolist() for array in outputs.values()] == [[[0, 0, 0]], [[-10, -20, -30]]]


def test_a_cut_artifact_gives_each_tensor_once_in_the_source_s_layout(plumb, tmp_path):
    source = cnn_model(tmp_path / "cnn.onnx")
    inputs = {"image": np.random.default_rng(0).normal(size=(1, 8, 12, 10)).astype(np.float32)}
    want = run_onnx(cnn_model(tmp_path / "short.onnx", layers=2), inputs)
    for model in (source, plumb.compile(source)):
        made = plumb.json("compile", model, "--output-nodes", "relu1,relu1_out", "-o", "cut.plumb")
        assert len(made["models"][0]["outputs"]) == 1
        assert_outputs_match(plumb.run("cut.plumb", inputs), want, 1e-4)


def test_output_nodes(plumb, project):
    info = plumb.json("info", plumb.compile(project / "net.onnx", "--output-nodes", "conv"))["models"][0]
    assert [output["name"] for output in info["outputs"]] == ["features"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("mean_value", "mean_vaule", "needs mean_value"),
        ("norm_type:", "norm_typ:", "the nearest is 'norm_type'"),
        ("optimize_level", "optimise_level", "the nearest is 'optimize_level'"),
        ("data_mean_and_scale", "data_scale", "leaves it out"),
        ("10 20 30", "10;20;30", "separates inputs"),
        ("input_name: ''", "input_batch: 8", "'input_batch'"),
        ("optimize_level: 'O3'", "quant_config: int16.json", "'quant_config'"),
        ("optimize_level: 'O3'", "optimization: set_model_output_int16", "set_model_output_int16"),
        ("optimize_level: 'O3'", "remove_node_name: sofmax", "'sofmax'"),
        ("remove_node_type: ''", "remove_node_type: Sofmax", "'Sofmax'"),
        ("'max'", "kl\n  max_percentile: 0.999", "'max_percentile'"),
    ],
)
def test_a_horizon_key_is_applied_or_an_error(plumb, project, old, new, words):
    (project / "hb.yaml").write_text(HORIZON.format(kind="max", removed="").replace(old, new))
    assert words in plumb.error("compile", "--config", project / "hb.yaml")
    assert not (project / "out" / "net.plumb").exists()


def test_horizon_pictures_need_their_range(plumb, project):
    (project / "photos").mkdir()
    for i, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(project / "photos" / f"{i}.png")
    lines = HORIZON.format(kind="max", removed="Cast").replace("./raw", "photos").splitlines()
    text = "\n".join(line for line in lines if "_value" not in line)
    (project / "hb.yaml").write_text(text.replace("data_mean_and_scale", ""))
    assert "no_preprocess" in plumb.error("compile", "--config", project / "hb.yaml")
    (project / "hb.yaml").write_text(text.replace("data_mean_and_scale", "no_preprocess"))
    plumb("compile", "--config", project / "hb.yaml", "--min-sqnr", 0)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--strip-nodes Sofmax", "'Sofmax'"),
        ("--input-format rgb8 --input-format x=bgr8 --std 1", "already has a format"),
        ("--int8 --calibration project/samples.npz --calibration-method mse --percentile 99", "no percentile"),
    ],
)
def test_a_flag_is_applied_or_an_error(plumb, project, flags, words):
    assert words in plumb.error("compile", project / "net.onnx", "-o", "out.plumb", *flags.split())
