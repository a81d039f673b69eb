"""The prototxt as people type it, the search for weights, and what is refused."""

import random

import numpy as np
import pytest
from support.caffe_nets import caffemodel, noise
from support.command import assert_outputs_match

TEXT = """name: "tiny"
input: "x"
input_dim: 1
input_dim: 3
input_dim: 1
input_dim: 1
layer {
  name: "fc#1"
  type: "InnerProduct"
  bottom: "x"
  top: "y"
  inner_product_param { num_output: 2 }
}
layer { name: "act" type: "ReLU" bottom: "y" top: "y" relu_param { negative_slope: 0.5 } }
"""
INPUTS = {"x": np.float32([1, -2, 3]).reshape(1, 3, 1, 1)}
WEIGHTS = {"fc#1": [np.float32([[1, 1, 1], [1, 2, -3]]), np.float32([1, 2])]}
ANSWER = {"y": np.float32([[3, -5]])}


@pytest.fixture
def save(tmp_path):
    (tmp_path / "trained.caffemodel").write_bytes(caffemodel(WEIGHTS))

    def write(text=TEXT):
        (tmp_path / "deploy.prototxt").write_bytes(text.encode() if isinstance(text, str) else text)
        return "deploy.prototxt"

    return write


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.encode("utf-16"),
        TEXT.replace('"', "'"),
        TEXT.replace("\n", " "),
        "# a long preamble\n" * 500 + TEXT.replace("\n", " # it's { \"odd\n\n"),
        TEXT.replace(" {", ": <").replace("}", ">;"),
        TEXT.replace("ReLU", "Relu").replace("0.5", "+5e-1f").replace('"fc#1"', '"f" "\\143\\x23" "1"'),
        'layer { type: "Input" top: "x" input_param { shape: { dim: [1, 3, 1, 1] } } }' + TEXT[TEXT.index("layer") :],
    ],
    ids=["plain", "crlf", "cr", "utf16", "quotes", "one-line", "comments", "angles", "spelling", "input-layer"],
)
def test_typed_forms_read_alike(plumb, save, text):
    assert_outputs_match(plumb.run(save(text), INPUTS), ANSWER, 0)


def test_the_older_layers_form(plumb, save, tmp_path):
    old = TEXT.replace("layer {", "layers { blobs_lr: 1").replace('"InnerProduct"', "INNER_PRODUCT")
    (tmp_path / "trained.caffemodel").write_bytes(caffemodel(WEIGHTS, old=True))
    assert_outputs_match(plumb.run(save(old.replace('"ReLU"', "RELU")), INPUTS), ANSWER, 0)


@pytest.mark.parametrize(
    ("rule", "runs"),
    [
        ("include { phase: TEST }", True),
        ("include { phase: TRAIN }", False),
        ("exclude { phase: TRAIN }", True),
        ("exclude { phase: TEST }", False),
        ("include { phase: TRAIN } include { not_stage: 'val' }", True),
        ("include { stage: 'val' }", False),
        ("include { min_level: 1 }", False),
    ],
)
def test_phase_rules(plumb, save, rule, runs):
    got = plumb.run(save(TEXT + f"layer {{ type: 'AbsVal' bottom: 'y' top: 'y' {rule} }}"), INPUTS)
    assert got["y"].tolist() == [[3, 5 if runs else -5]]


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("num_output: 2", "num_output: two", 12, "whole number"),
        ("num_output: 2", "num_output: 0", 12, "positive"),
        ("num_output: 2", "num_output 2", 12, "expected ':'"),
        ("num_output: 2", "num_output: 2 num_output: 3", 12, "already given"),
        ("num_output: 2", "num_output: 2 bias: false", 12, "no field 'bias'"),
        ("num_output: 2", "num_output: 3", 7, "must have the shape [3,3]"),
        ("num_output: 2 }", "num_output: 2", 7, "'}' is missing"),
        ('top: "y"\n', 'top: "y\n', 11, "closing"),
        ('top: "y"\n', "top: “y”\n", 11, "straight quotes"),
        ('top: "y"\n', "top:\n", 11, "no value"),
        ('bottom: "y"', 'bottom: "z"', 14, "bottom 'z'"),
        ("0.5", "0,5", 14, "expected a field's name"),
        ("input_dim: 3\n", "", 2, "four 'input_dim'"),
        ("input_dim: 1\n", "input_dim: 100000\n", 2, "limit"),
        ("num_output: 2", "a {" * 100, 12, "limit"),
    ],
)
def test_an_error_gives_its_line(plumb, save, right, wrong, line, words):
    message = plumb.error("run", save(TEXT.replace(right, wrong).replace("\n", "\r\n")))
    assert all(part in message for part in ["deploy.prototxt", f"line {line}:", words]), message


def test_everything_unsupported_is_listed_at_once(plumb, save):
    more = "layer { name: 'a' type: 'Warp' bottom: 'y' top: 'a' } layer { type: 'TanH' bottom: 'a' top: 'b' }"
    model = save(TEXT + more + "layer { name: 'c' type: 'SoftmaxWithLoss' bottom: 'b' top: 'c' }")
    info = plumb.json("info", model)
    assert info["format"] == "caffe"
    assert [entry["op"] for entry in info["models"][0]["unsupported"]] == ["Warp", "SoftmaxWithLoss"]
    assert all(words in plumb.error("run", model) for words in ["Warp", "deploy prototxt"])


def test_the_search_for_weights(plumb, save, tmp_path):
    model = save()
    (tmp_path / "other.caffemodel").write_bytes(caffemodel({"conv": [noise(2)]}))
    assert all(words in plumb.error("run", model) for words in ["other.caffemodel", "trained.caffemodel", "--weights"])
    (tmp_path / "trained.caffemodel").rename(tmp_path / "deploy.caffemodel")
    assert_outputs_match(plumb.run(model, INPUTS), ANSWER, 0)
    (tmp_path / "deploy.caffemodel").unlink()
    assert "has none for a layer of that name" in plumb.error("run", model)
    (tmp_path / "other.caffemodel").unlink()
    assert "no .caffemodel lies beside" in plumb.error("run", model)


def test_every_command_takes_named_weights(plumb, save, tmp_path):
    model, flag = save(), ["--weights", "kept.bin"]
    (tmp_path / "trained.caffemodel").rename(tmp_path / "kept.bin")
    assert_outputs_match(plumb.run(model, INPUTS, *flag), ANSWER, 0)
    artifact = plumb.compile(model, *flag)
    assert_outputs_match(plumb.run(artifact, INPUTS), ANSWER, 0)
    for command in [["info", model], ["bench", model, "--runs", 1], ["verify", model], ["run", model, "--dump", "all"]]:
        plumb(*command, *flag)
    assert plumb.json("verify", artifact, "--against", model, *flag)["ok"]
    assert "is for a Caffe" in plumb.error("run", artifact, *flag)
    assert "absent.bin" in plumb.error("run", model, "--weights", "absent.bin")


def test_weights_given_as_the_model(plumb, save):
    save()
    assert ".prototxt" in plumb.error("info", "trained.caffemodel")


def test_a_solver_is_no_network(plumb, save):
    assert "solver" in plumb.error("info", save('net: "train.prototxt"\nbase_lr: 0.01\n'))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (caffemodel(WEIGHTS)[:-3], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"", "empty"),
        (TEXT.encode(), "not a .caffemodel"),
    ],
)
def test_bad_weights_are_named(plumb, save, tmp_path, content, words):
    (tmp_path / "trained.caffemodel").write_bytes(content)
    message = plumb.error("run", save())
    assert "trained.caffemodel" in message
    assert words in message


def test_damage_never_crashes(plumb, save, tmp_path):
    generator = random.Random(0)
    for _ in range(100):
        files = [bytearray(TEXT.encode()), bytearray(caffemodel(WEIGHTS))]
        damaged = generator.choice(files)
        damaged[generator.randrange(len(damaged))] = generator.choice(b'\0\xff\x7f{}[\\"9-')
        (tmp_path / "trained.caffemodel").write_bytes(files[1])
        assert "internal" not in plumb("run", save(bytes(files[0])), status=None, timeout=60).stderr
