"""`verify --compare` on data with a device's noise, and in the forms that other tools save."""

import base64
import io
import json

import cv2
import numpy as np
import onnx
import pytest
from support.command import save_arrays
from support.diagnosis import faults
from support.diagnosis.matrix import Bench
from support.diagnosis.subjects import SUBJECTS, photo
from support.real_models import RealModel
from support.small_models import echo_model


def with_noise(array, decibels=25):
    size = np.sqrt(np.mean(np.square(array))) * 10 ** (-decibels / 20)
    return (array + np.random.default_rng(array.size).normal(0, size, array.shape)).astype(np.float32)


@pytest.fixture
def causes(plumb, tmp_path):
    def found(model, data, *flags):
        if isinstance(data, dict):
            save_arrays(tmp_path / "device.npz", data)
            data = "device.npz"
        report = plumb.json("verify", model.path, "-i", model.inputs_file, "--compare", data, *flags, status=None)
        assert report["ok"] == (not report["findings"])
        return {(finding["cause"], finding["tensor"]): finding["message"] for finding in report["findings"]}

    return found


def test_the_order_of_outputs_at_25_db(shared, causes):
    model = RealModel(shared, "seed_output_order")
    data = {f"Output_{i}": with_noise(model.expected[name]) for i, name in enumerate(["scores", "landmarks", "boxes"])}
    assert causes(model, data).keys() == {("swap", name) for name in model.expected}


@pytest.mark.parametrize("block", [1, 4])
def test_a_flatten_before_its_permute_at_25_db(shared, causes, block):
    model = RealModel(shared, "seed_ssd_permute_flatten")
    tensors = model.every_tensor()
    heads = [tensors[node.input[0]] for node in onnx.load(model.path).graph.node if node.op_type == "Transpose"]
    stored = [head.reshape(1, -1, block, *head.shape[2:]).transpose(0, 1, 3, 4, 2).reshape(1, -1) for head in heads]
    assert causes(model, {"mbox_loc": with_noise(np.concatenate(stored, 1))}).keys() == {("axis_order", "mbox_loc")}


@pytest.mark.parametrize("as_codes", [False, True])
def test_a_policy_without_calibration_at_25_db(shared, causes, as_codes):
    model = RealModel(shared, "seed_policy_dynamic_batch")
    action = with_noise(
        model.run(observation=np.rint(model.inputs["observation"] * 127).clip(-128, 127) / np.float32(127))["action"]
    )
    data = np.rint(action * 127 / np.abs(action).max()).astype(np.int8) if as_codes else action
    assert causes(model, {"action": data}).keys() == {
        ("clipping", "observation"),
        *[("integer_codes", "action")] * as_codes,
    }


@pytest.fixture
def yunet(plumb, shared):
    return Bench(plumb, SUBJECTS["yunet"](), "int8")


def test_an_honest_int8_device_passes_with_the_flag_and_names_it_without(yunet):
    trials = list(yunet.healthy())
    assert [str(trial) for trial in trials if not trial.is_right] == []
    assert "--expect int8" in trials[1].report["findings"][0]["fix"]
    assert {row["verdict"] for row in trials[0].report["compared"]} <= {"ok", "noise"}


def test_one_wrongly_padded_layer_is_one_finding_with_its_operator(yunet):
    trial = yunet.plant([("layer", "padding_side")])
    assert trial.is_right, str(trial)
    (finding,) = trial.report["findings"]
    assert finding["op"].startswith("Conv(") and "pads_begin=[1,1]" in finding["op"]
    (row,) = (row for row in trial.report["compared"] if row["verdict"] == "operator")
    assert row["tensor"] == finding["tensor"] and row["own_sqnr_db"] < 15


@pytest.mark.parametrize(
    "group",
    [[("input", "letterbox")], [("input", "nv21"), ("output", "integer_codes")], [("output", "stripped")]],
    ids=str,
)
def test_causes_under_int8_noise(yunet, group):
    trial = yunet.plant(group)
    assert trial.is_right, str(trial)


def test_int8_noise_is_a_fault_on_an_fp16_device(shared, causes):
    model = RealModel(shared, "fastestdet")
    data = {"758": with_noise(model.expected["758"])}
    assert causes(model, data, "--expect", "int8") == {}
    assert causes(model, data, "--expect", "fp16").keys() == {("unexplained", "758")}


def test_a_stretched_picture_for_a_letterboxed_one(shared, causes, tmp_path):
    model = RealModel(shared, "fastestdet")
    picture = photo("coffee.png")[..., ::-1]
    right, fed = (fit(picture, (352, 352)).transpose(2, 0, 1)[None] / 255 for fit in (faults.letterboxed, cv2.resize))
    model.inputs_file = tmp_path / "right.npz"
    save_arrays(model.inputs_file, {"input.1": right})
    assert "stretched over" in causes(model, model.run(**{"input.1": fed}))["letterbox", "input.1"]


def test_nv21_frames_for_a_model_that_takes_nv12(plumb, shared, causes, tmp_path):
    model = RealModel(shared, "ultraface_onnx")
    model.path = plumb.compile(model.path, "--input-format", "nv12", "--mean", 127, "--std", 128)
    planes = cv2.cvtColor(cv2.resize(photo("astronaut.png"), (320, 240)).astype(np.uint8), cv2.COLOR_RGB2YUV_I420)
    chroma = planes[240:].reshape(2, -1)
    nv12, nv21 = (np.append(planes[:240], each.T).reshape(1, 360, 320) for each in (chroma, chroma[::-1]))
    model.inputs_file = tmp_path / "frame.npz"
    save_arrays(model.inputs_file, {"input": nv12})
    assert causes(model, plumb.run(model.path, {"input": nv21})).keys() == {("nv21", "input")}


@pytest.mark.parametrize("places", [[0, 1], [0, 64]])
def test_two_int8_values_in_128_bytes(shared, causes, tmp_path, places):
    model = RealModel(shared, "seed_policy_dynamic_batch")
    model.inputs_file = tmp_path / "row.npz"
    save_arrays(model.inputs_file, {"observation": model.inputs["observation"][:1]})
    action = model.expected["action"][0]
    buffer = np.zeros(128, np.int8)
    buffer[places] = np.rint(action * 100 / np.abs(action).max())
    buffer.tofile(tmp_path / "action.bin")
    assert causes(model, "action.bin").keys() == {("padding", "action"), ("integer_codes", "action")}


def test_real_numbers_for_a_model_that_gives_integers(plumb, shared, tmp_path):
    folder = shared / "models" / "mobilenet_v1_uint8"
    (codes,) = np.load(folder / "expected.npz").values()
    np.save(tmp_path / "output_0.npy", codes / np.float32(256))
    given = next(folder.glob("*.tflite")), "-i", folder / "inputs.npz", "--compare", "output_0.npy"
    (finding,) = plumb.json("verify", *given, status=1)["findings"]
    assert finding["cause"] == "dequantised" and "scale 0.0039062 and zero point 0" in finding["message"]


def test_wrong_integers_in_a_raw_file_are_not_called_nan(shared, causes, tmp_path):
    model = RealModel(shared, "fastestdet")
    np.random.default_rng(0).integers(-128, 128, model.expected["758"].size * 8, np.int8).tofile(tmp_path / "758.raw")
    (message,) = causes(model, "758.raw").values()
    assert "nan" not in message.lower()


def as_mnn_prints(array):
    text = f"====== Tensor 0x55d0 ======\nDimension: {''.join(f'{extent}, ' for extent in array.shape)}\nData: "

    def row(values):
        return "".join(f"{value:f}, " for value in values) + "\n"

    if array.ndim != 4:
        return text + row(array.ravel())
    planes = ["".join("".join(map(row, plane)) + "--------------\n" for plane in image) for image in array]
    return text + "".join(f"batch {i}:\n{each}" for i, each in enumerate(planes))


def test_tensors_as_mnn_prints_them(plumb, tmp_path):
    source = echo_model(tmp_path / "m.onnx", [2, 3, 4, 5], names=("a", "b"))
    a, b = np.random.default_rng(0).normal(size=(2, 2, 3, 4, 5)).astype(np.float32)
    save_arrays(tmp_path / "in.npz", {"a": a, "b": b})
    log = "The device supports i8sdot:1\n" + as_mnn_prints(b) + "Cost 2.5 ms\n" + as_mnn_prints(a)
    (tmp_path / "log.txt").write_text(log)
    given = "verify", source, "-i", "in.npz", "--compare"
    assert sorted(row["tensor"] for row in plumb.json(*given, "log.txt")["compared"]) == ["a_out", "b_out"]
    (tmp_path / "a_out.txt").write_text(as_mnn_prints(a.reshape(-1)))
    assert plumb.json(*given, "a_out.txt")["not_compared"] == ["b_out"]
    (tmp_path / "cut.txt").write_text(log[:700])
    assert "cut short" in plumb.error(*given, "cut.txt")


def encoded(array):
    file = io.BytesIO()
    np.save(file, array)
    return {"array": base64.b64encode(file.getvalue()).decode(), "polygraphy_class": "ndarray"}


def test_what_polygraphy_saves(plumb, tmp_path):
    source = echo_model(tmp_path / "m.onnx", [4, 8])
    x = np.random.default_rng(0).normal(size=(4, 8)).astype(np.float32)
    runs = [[name, [{"outputs": {"x_out": {"values": encoded(y)}}}]] for name, y in (("onnxrt", x), ("trt", 3 * x))]
    text = json.dumps({"lst": runs, "polygraphy_class": "RunResults"}, indent=4)
    (tmp_path / "outputs.json").write_text(text)
    (tmp_path / "inputs.json").write_text(json.dumps([{"x": encoded(x)}]))
    given = "verify", source, "-i", "inputs.json", "--compare"
    rows = plumb.json(*given, "outputs.json", status=1)["compared"]
    assert [(row["file"], row["verdict"]) for row in rows] == [("onnxrt/x_out", "ok"), ("trt/x_out", "scale")]
    for damaged in (text[:200], '{"lst": []}', '{"lst": [[1]]}', text.replace("k05VTVBZ", "!!")):
        (tmp_path / "damaged.json").write_text(damaged)
        assert "damaged.json" in plumb.error(*given, "damaged.json")


def test_expect_needs_compare_and_a_known_word(plumb, tmp_path):
    source = echo_model(tmp_path / "m.onnx", [2])
    np.save(tmp_path / "x_out.npy", np.ones(2, np.float32))
    assert "--compare" in plumb.error("verify", source, "--expect", "int8")
    assert "int8 or fp16" in plumb.error(
        "verify", source, "-i", "x_out.npy", "--compare", "x_out.npy", "--expect", "i4"
    )
