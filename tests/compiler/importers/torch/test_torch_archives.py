"""The archives in fixtures/, whole and damaged. These tests need no PyTorch."""

import json
import random

import numpy as np
import pytest
from archives import FIXTURES, PROGRAM, check_answers, check_export, edited, members_of, write_archive
from support.command import available_backends

import plumbnn

every_fixture = pytest.mark.parametrize("archive", sorted(FIXTURES.glob("*.pt2")), ids=lambda path: path.stem)
CLASSIFIER = FIXTURES / "classifier.pt2"
WEIGHTS = "data/weights/model_weights_config.json"


def node(document, name):
    return next(node for node in document["graph_module"]["graph"]["nodes"] if node["name"] == name)


def argument(document, name, key):
    return next(named for named in node(document, name)["inputs"] if named["name"] == key)


@pytest.mark.parametrize("backend", available_backends())
@every_fixture
def test_answers_from_source_and_artifact(plumb, archive, backend):
    for model in [archive, plumb.compile(archive)]:
        check_answers(plumb, archive, model, "-b", backend)


@every_fixture
def test_answers_as_onnx(plumb, archive):
    check_export(plumb, archive)


def test_verify_finds_nothing(plumb):
    assert plumb.json("verify", plumb.compile(CLASSIFIER), "--against", CLASSIFIER)["ok"]


def test_the_interface_keeps_names_and_symbols(plumb):
    info = plumb.json("info", CLASSIFIER)
    (model,) = info["models"]
    batch = model["inputs"][0]["shape"][0]
    assert (info["format"], type(batch)) == ("pt2", str)
    assert [(tensor["name"], tensor["shape"]) for tensor in model["inputs"] + model["outputs"]] == [
        ("input", [batch, 3, 9, 9]),
        ("softmax", [batch, 5]),
    ]
    (fixed,) = plumb.json("info", CLASSIFIER, "--shape", "4x3x9x9")["models"]
    assert fixed["outputs"][0]["shape"] == [4, 5]


@pytest.mark.parametrize("name", ["attention", "attention.core"])
def test_attention_is_one_operator_in_both_dialects(plumb, name):
    (model,) = plumb.json("info", plumb.compile(FIXTURES / f"{name}.pt2"))["models"]
    assert (model["operators"].get("Attention"), model["operators"].get("Softmax")) == (3, None)


def test_a_quantised_convolution_runs_on_integers(plumb):
    (model,) = plumb.json("info", plumb.compile(FIXTURES / "quantised.pt2"))["models"]
    assert (model["operators"].get("QuantizedConv"), model["operators"].get("Conv")) == (1, None)


def test_everything_unsupported_is_listed_at_once(plumb, tmp_path):
    def change(document):
        node(document, "conv2d")["target"] = "torch.ops.mine.warp.default"
        argument(document, "dropout", "train")["arg"] = {"as_bool": True}
        node(document, "softmax")["inputs"].append({"name": "novel", "arg": {"as_int": 1}})

    path = edited("classifier", tmp_path / "m.pt2", change)
    (model,) = plumb.json("info", path)["models"]
    assert [entry["node"] for entry in model["unsupported"]] == ["conv2d", "dropout", "softmax"]
    message = plumb.error("run", path)
    assert all(words in message for words in ["custom operator", "model.eval()", "'novel'"])


def test_a_write_to_a_buffer_reaches_the_next_run(tmp_path):
    def change(document):
        write = {
            "name": "count",
            "target": "torch.ops.aten.neg_.default",
            "outputs": [{"as_tensor": {"name": "count"}}],
        }
        write["inputs"] = [{"name": "self", "arg": {"as_tensor": {"name": "b_1_running_mean"}}}]
        graph = document["graph_module"]["graph"]
        graph["nodes"].append(write)
        graph["tensor_values"]["count"] = graph["tensor_values"]["b_1_running_mean"]

    image = np.random.default_rng(0).normal(size=(1, 3, 9, 9)).astype(np.float32)
    unchanged = plumbnn.Session(edited("classifier", tmp_path / "plain.pt2", lambda _: None)).run(image)[0]
    session = plumbnn.Session(edited("classifier", tmp_path / "m.pt2", change))
    runs = [session.run(image)[0] for _ in range(3)]
    assert [np.allclose(run, unchanged, atol=1e-5) for run in runs] == [True, False, True]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda weight: weight.update(use_pickle=True), "pickled"),
        (lambda weight: weight.update(path_name="../../absent"), "lacks"),
        (lambda weight: weight["tensor_meta"].update(storage_offset={"as_int": 1}), "do not lie within"),
        (lambda weight: weight["tensor_meta"].update(strides=[{"as_int": -1}] * 4), "do not lie within"),
        (lambda weight: weight["tensor_meta"].update(sizes=[{"as_int": 1 << 40}]), "limit"),
    ],
)
def test_bad_weights_are_named(plumb, tmp_path, change, words):
    path = edited("classifier", tmp_path / "m.pt2", lambda table: change(table["config"]["0.weight"]), WEIGHTS)
    message = plumb.error("run", path)
    assert words in message
    assert "0.weight" in message


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"data.pkl": "", "constants.pkl": ""}, "TS2EPConverter"),
        ({"data.pkl": "", "data/0": ""}, "load_state_dict"),
        ({"archive_format": "pt2", "data/aotinductor/model/a.so": ""}, "AOTInductor"),
        ({"archive_format": "pt2", PROGRAM: "{}", "data/weights/model.pt": ""}, "torch.export.load"),
        ({"serialized_exported_program.json": "{}"}, "torch.export.load"),
    ],
)
def test_other_pytorch_files_get_the_lines_that_export_them(plumb, tmp_path, members, words):
    message = plumb.error("info", write_archive(tmp_path / "m.pt", members))
    assert words in message
    assert "torch.export.save(" in message


def test_damaged_archives_are_errors(plumb, tmp_path):
    members = members_of(CLASSIFIER)
    whole = write_archive(tmp_path / "m.pt2", members).read_bytes()
    weight = members["data/weights/weight_0"]
    for content in [whole[: len(whole) // 2], whole.replace(weight, weight[::-1])]:
        (tmp_path / "m.pt2").write_bytes(content)
        assert "damaged" in plumb.error("info", "m.pt2")
    for program in [members[PROGRAM][:500], "[" * 100_000 + "]" * 100_000, "{}"]:
        assert "damaged" in plumb.error("info", write_archive(tmp_path / "m.pt2", members | {PROGRAM: program}))


def integer_places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list):
            yield from integer_places(item)
        elif isinstance(item, int) and key not in ("kind", "requires_grad", "layout"):
            yield value, key


@every_fixture
def test_wrong_numbers_never_crash(plumb, tmp_path, archive):
    members = members_of(archive)
    generator = random.Random(archive.stem)
    for _ in range(25):
        document = json.loads(members[PROGRAM])
        graph = document["graph_module"]["graph"]
        holder, key = generator.choice(list(integer_places(graph[generator.choice(["nodes", "tensor_values"])])))
        holder[key] = generator.choice([-(1 << 63), -7, -1, 0, 1, 3, 17, 1 << 40, (1 << 63) - 1])
        path = write_archive(tmp_path / "m.pt2", members | {PROGRAM: json.dumps(document)})
        assert "internal" not in plumb("compile", path, "-o", "m.plumb", status=None, timeout=60).stderr
