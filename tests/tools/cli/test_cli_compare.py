"""`verify --compare` finds the fault that is planted in a real model's data, and only that one."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.command import save_arrays
from support.onnx_runtime import run_onnx
from support.real_models import RealModel, every_tensor
from support.small_models import echo_model


@pytest.fixture
def real(shared):
    return lambda name: RealModel(shared, name)


@pytest.fixture
def diagnose(plumb, tmp_path):
    """The findings for a dict of arrays, or for a folder."""

    def findings(model, data):
        if isinstance(data, dict):
            save_arrays(tmp_path / "device.npz", data)
            data = "device.npz"
        report = plumb("verify", model.path, "-i", model.inputs_file, "--compare", data, "--json", status=None)
        assert report.returncode != 2, report.stderr
        found = json.loads(report.stdout)["findings"]
        assert report.returncode == (1 if found else 0)
        assert all(finding["fix"] for finding in found)
        return found

    return findings


def only(findings, kind, tensor):
    """The message of the one finding."""
    assert [(finding["kind"], finding["tensor"]) for finding in findings] == [(kind, tensor)], findings
    return findings[0]["message"]


def write_raw(folder, arrays):
    folder.mkdir(parents=True)
    for name, array in arrays.items():
        np.ascontiguousarray(array).tofile(folder / f"{name}.raw")
    return folder


def packed(array, block):
    n, c, h, w = array.shape
    padded = np.pad(array, [(0, 0), (0, -c % block), (0, 0), (0, 0)])
    return padded.reshape(n, -1, block, h, w).transpose(0, 1, 3, 4, 2)


def quantized(array, scale, zero_point, dtype):
    limits = np.iinfo(dtype)
    return np.clip(np.rint(array / scale) + zero_point, limits.min, limits.max).astype(dtype)


@pytest.mark.parametrize("name", ["fastestdet", "go1_policy", "ppocr_cls", "silero_vad", "ultraface_onnx", "yunet"])
def test_correct_outputs_get_no_finding(real, diagnose, name):
    assert diagnose(real(name), real(name).expected) == []


@pytest.mark.parametrize("name", ["ppocr_cls", "yunet"])
def test_correct_intermediates_get_no_finding(real, diagnose, name):
    assert diagnose(real(name), real(name).every_tensor()) == []


def test_every_kind_of_file_is_read(real, diagnose, plumb, tmp_path):
    model = real("seed_output_order")
    writers = {
        "{name}.npy": np.save,
        "output_{index}.pb": lambda path, array: onnx.save_tensor(numpy_helper.from_array(array), path),
        "Output_{index}.raw": lambda path, array: array.tofile(path),
        "{index}.bin": lambda path, array: array.tofile(path),
        "model_infer_output_{index}_{name}.txt": lambda path, array: np.savetxt(path, array.ravel(), "%f"),
        "renamed_{name}_{index}x.npy": np.save,
    }
    for i, (pattern, write) in enumerate(writers.items()):
        folder = tmp_path / f"dump{i}"
        folder.mkdir()
        for index, (name, array) in enumerate(model.expected.items()):
            write(folder / pattern.format(name=name, index=index), array)
        report = plumb.json("verify", model.path, "-i", model.inputs_file, "--compare", folder)
        assert sorted(row["tensor"] for row in report["compared"]) == sorted(model.expected), pattern


def test_swapped_tensors_of_equal_size(real, diagnose):
    model = real("yunet")
    data = model.expected | {"cls_8": model.expected["obj_8"], "obj_8": model.expected["cls_8"]}
    messages = {(f["kind"], f["tensor"]): f["message"] for f in diagnose(model, data)}
    assert messages.keys() == {("order", "cls_8"), ("order", "obj_8")}
    assert "values of 'obj_8'" in messages["order", "cls_8"]


def test_numbered_files_in_another_order(real, diagnose, tmp_path):
    model = real("seed_output_order")
    data = {f"Output_{i}": model.expected[name] for i, name in enumerate(["scores", "landmarks", "boxes"])}
    findings = diagnose(model, write_raw(tmp_path / "Result_0", data))
    assert sorted((f["kind"], f["tensor"]) for f in findings) == [("order", name) for name in sorted(model.expected)]


@pytest.mark.parametrize(
    ("store", "words"),
    [
        (lambda x: x.transpose(0, 2, 3, 1), "as NHWC"),
        (lambda x: packed(x, 4), "as NC4HW4"),
        (lambda x: packed(x, 8), "as NC8HW8"),
        (lambda x: packed(x, 4).ravel()[: x.size], "as NC4HW4"),
        (lambda x: np.pad(x, [(0, 0)] * 3 + [(0, 10)], constant_values=7), "22 values every 32"),
        (lambda x: np.pad(x, [(0, 0)] * 3 + [(0, 2)]).ravel()[: x.size], "22 values every 24"),
        (lambda x: np.pad(x.transpose(0, 2, 3, 1), [(0, 0)] * 3 + [(0, 11)]), "85 values every 96"),
    ],
)
def test_layouts(real, diagnose, tmp_path, store, words):
    model = real("fastestdet")
    folder = write_raw(tmp_path / "dump", {"758": store(model.expected["758"])})
    assert words in only(diagnose(model, folder), "layout", "758")


@pytest.mark.parametrize("store", [lambda x: x, lambda x: packed(x, 4)])
def test_a_flatten_that_reads_the_buffer_before_its_permute(real, diagnose, store):
    model = real("seed_ssd_permute_flatten")
    tensors = model.every_tensor()
    nodes = onnx.load(model.path).graph.node
    heads = [store(tensors[node.input[0]]).reshape(1, -1) for node in nodes if node.op_type == "Transpose"]
    joined = next(node.output[0] for node in nodes if node.op_type == "Concat")
    assert "read as plain" in only(diagnose(model, {joined: np.concatenate(heads, 1)}), "layout", joined)


def test_noise_behind_a_permute_is_no_layout(real, diagnose):
    model = real("seed_ssd_permute_flatten")
    true = model.expected["mbox_loc"]
    noisy = true * np.random.default_rng(0).normal(1, 5e-4, true.shape).astype(np.float32)
    only(diagnose(model, {"mbox_loc": noisy}), "precision", "mbox_loc")


@pytest.mark.parametrize(("dtype", "zero_point"), [(np.int8, 0), (np.int8, -23), (np.uint8, 117), (np.int16, 0)])
@pytest.mark.parametrize("raw", [False, True])
def test_integers_that_were_not_dequantised(real, diagnose, tmp_path, dtype, zero_point, raw):
    model = real("ultraface_onnx")
    scale = np.abs(model.expected["boxes"]).max() / (100 if np.dtype(dtype).itemsize == 1 else 30000)
    data = model.expected | {"boxes": quantized(model.expected["boxes"], scale, zero_point, dtype)}
    message = only(diagnose(model, write_raw(tmp_path / "dump", data) if raw else data), "scale", "boxes")
    recovered = re.search(r"scale (\S+), zero point (\S+)", message)
    assert float(recovered[1]) == pytest.approx(scale, rel=1e-3) and int(recovered[2]) == zero_point


def test_integers_with_a_scale_per_channel(real, diagnose):
    model = real("fastestdet")
    scales = np.abs(model.expected["758"]).max((2, 3), keepdims=True) / 127
    data = {"758": quantized(model.expected["758"], scales, 0, np.int8)}
    assert "per index of axis 1" in only(diagnose(model, data), "scale", "758")


def test_a_factor_and_an_offset(real, diagnose):
    model = real("go1_policy")
    actions = model.expected["continuous_actions"]
    for planted, words in [(actions * 4, "times 4"), (actions + 3, "plus 3"), (actions / 2 - 1, "times 0.5 plus -1")]:
        assert only(diagnose(model, {"continuous_actions": planted}), "scale", "continuous_actions").endswith(words)


def test_clipping_at_the_output(real, diagnose):
    model = real("yunet")
    data = model.expected | {"kps_8": model.expected["kps_8"].clip(-0.75, 0.75)}
    assert "-0.75 to 0.75" in only(diagnose(model, data), "saturation", "kps_8")


def test_a_quantised_range_that_is_too_narrow(real, diagnose):
    model = real("yunet")
    data = {"kps_8": quantized(model.expected["kps_8"], 1 / 127, 0, np.int8) / np.float32(127)}
    assert "-1.00787 to 1:" in only(diagnose(model, data), "saturation", "kps_8")


@pytest.mark.parametrize("bound", [1, 2.7])
def test_clipping_at_the_input(real, diagnose, bound):
    model = real("seed_policy_dynamic_batch")
    data = model.run(observation=model.inputs["observation"].clip(-bound, bound))
    assert f"-{bound} to {bound}," in only(diagnose(model, data), "saturation", "observation")


def test_a_converter_that_skipped_calibration(real, diagnose):
    model = real("seed_policy_dynamic_batch")
    fed = quantized(model.inputs["observation"], 1 / 127, 0, np.int8) / np.float32(127)
    action = model.run(observation=fed)["action"]
    data = {"action": quantized(action, np.abs(action).max() / 127, 0, np.int8).reshape(-1, 1, 1, 2)}
    found = [(finding["kind"], finding["tensor"]) for finding in diagnose(model, data)]
    assert found == [("saturation", "observation"), ("scale", "action"), ("shape", "action")]


def test_an_output_rounded_to_fp16(real, diagnose):
    model = real("fastestdet")
    only(diagnose(model, {"758": model.expected["758"].astype(np.float16).astype(np.float32)}), "precision", "758")


def test_fp16_noise_from_every_layer(real, diagnose):
    model = real("fastestdet")
    proto = onnx.load(model.path)
    nodes = []
    for node in proto.graph.node:
        nodes.append(node)
        if node.op_type == "Conv":
            name, node.output[0] = node.output[0], f"{node.output[0]}_exact"
            nodes.append(helper.make_node("Cast", node.output, [f"{name}_half"], to=onnx.TensorProto.FLOAT16))
            nodes.append(helper.make_node("Cast", [f"{name}_half"], [name], to=onnx.TensorProto.FLOAT))
    graph = helper.make_graph(nodes, "halves", proto.graph.input, proto.graph.output, proto.graph.initializer)
    proto.graph.CopyFrom(graph)
    assert "fp16 noise" in only(diagnose(model, run_onnx(proto, model.inputs)), "precision", "758")


@pytest.mark.parametrize(
    ("feed", "kind", "words"),
    [
        (lambda x: x[:, ::-1], "preprocessing", "BGR"),
        (lambda x: x * 128 + 127, "preprocessing", "raw pixels from 0 to 255 instead of (pixel - 127) / 128"),
        (lambda x: (x * 128 + 127) / 255, "preprocessing", "as pixel / 255 instead"),
        (lambda x: x.transpose(0, 2, 3, 1).reshape(x.shape), "layout", "fed as NHWC"),
    ],
)
def test_mistakes_at_an_image_input(real, diagnose, feed, kind, words):
    model = real("ultraface_onnx")
    findings = diagnose(model, model.run(input=np.ascontiguousarray(feed(model.inputs["input"]))))
    assert words in only(findings, kind, "input")
    assert sorted(findings[0]["affects"]) == ["boxes", "scores"]


def test_shapes(real, diagnose):
    model = real("go1_policy")
    actions = model.expected["continuous_actions"]
    for planted in [actions.reshape(1, 1, 1, 12), actions[:, :7]]:
        only(diagnose(model, {"continuous_actions": planted}), "shape", "continuous_actions")


def test_what_no_cause_reproduces_is_unexplained(real, diagnose):
    model = real("seed_ssd_permute_flatten")
    name, true = next(iter(model.expected.items()))
    rng = np.random.default_rng(0)
    noise = rng.normal(0, true.std(), true.shape).astype(np.float32)
    spike = np.where(np.arange(true.size).reshape(true.shape) == 5, 0.3 * np.abs(true).max(), 0).astype(np.float32)
    for planted in [noise, true + 0.2 * noise, 2 * true + noise, true + spike, rng.permuted(true), 0 * true]:
        only(diagnose(model, {name: planted}), "unexplained", name)


def test_small_scores_beside_large_boxes_are_judged_by_themselves(plumb, tmp_path):
    source = echo_model(tmp_path / "m.onnx", [100, 5])
    rows = np.random.default_rng(0).random((100, 5), np.float32) * np.float32([640, 640, 640, 640, 0.05])
    np.save(tmp_path / "x.npy", rows)
    save_arrays(tmp_path / "device.npz", {"x_out": rows * np.float32([1, 1, 1, 1, 0])})
    report = plumb.json("verify", source, "-i", "x.npy", "--compare", "device.npz", status=1)
    assert "all at index 4 of axis 1" in only(report["findings"], "unexplained", "x_out")


@pytest.mark.parametrize("numbered", [False, True])
def test_the_first_wrong_intermediate_is_the_only_finding(real, diagnose, numbered):
    model = real("seed_packed_layout")
    proto = onnx.load(model.path)
    conv = [node for node in proto.graph.node if node.op_type == "Conv"][2]
    weight = next(tensor for tensor in proto.graph.initializer if tensor.name == conv.input[1])
    damaged = numpy_helper.to_array(weight).copy()
    damaged[1] *= 1.2
    weight.CopyFrom(numpy_helper.from_array(damaged, weight.name))
    tensors = {name: array for name, array in every_tensor(proto, model.inputs).items() if array.dtype == np.float32}
    if numbered:
        tensors = {f"layer_{i}": array for i, array in enumerate(tensors.values())}
    only(diagnose(model, tensors), "unexplained", conv.output[0])


def test_data_that_cannot_be_compared_is_an_error(real, plumb, tmp_path):
    model = real("seed_output_order")
    (tmp_path / "empty").mkdir()
    save_arrays(tmp_path / "other.npz", {"stranger": np.ones(7777)})
    save_arrays(tmp_path / "right.npz", model.expected)
    given = ["verify", model.path, "-i", model.inputs_file, "--compare"]
    assert "no file or folder" in plumb.error(*given, "absent")
    assert "holds no tensors" in plumb.error(*given, "empty")
    assert "'boxes'" in plumb.error(*given, "other.npz")
    assert "add -i" in plumb.error("verify", model.path, "--compare", "right.npz")


@pytest.fixture
def one_of_two(plumb, tmp_path):
    """The command for a folder that holds the first of two outputs."""
    model = echo_model(tmp_path / "m.onnx", [2, 8], names=("a", "b"))
    a, b = np.random.default_rng(0).normal(size=(2, 2, 8)).astype(np.float32)
    save_arrays(tmp_path / "in.npz", {"a": a, "b": b})
    write_raw(tmp_path / "device", {"a_out": a})
    (tmp_path / "device" / "readme.txt").write_text("From the board")
    return "verify", model, "-i", "in.npz", "--compare", "device"


def test_the_verdict_names_the_outputs_that_were_not_compared(plumb, tmp_path, one_of_two):
    assert plumb(*one_of_two).stdout.splitlines()[-1] == "PASS (outputs not compared: 'b_out')"
    assert plumb.json(*one_of_two, "--report", "page.html")["not_compared"] == ["b_out"]
    assert "Outputs not compared" in (tmp_path / "page.html").read_text()


def test_a_precision_has_nothing_to_apply_to(plumb, one_of_two):
    assert "--precision" in plumb.error(*one_of_two, "--precision", "fp16")


@pytest.mark.parametrize("name", ["scores.raw", "scores.tensor", "scores.txt"])
def test_an_unmatched_file_fails_beside_a_missing_output(plumb, tmp_path, one_of_two, name):
    np.full(16, np.nan, np.float32).tofile(tmp_path / "device" / name)
    assert "'b_out'" in only(plumb.json(*one_of_two, status=1)["findings"], "unmatched", name)
    np.load(tmp_path / "in.npz")["b"].tofile(tmp_path / "device" / "b_out.raw")
    assert plumb(*one_of_two).stdout.splitlines()[-1] == "PASS"
