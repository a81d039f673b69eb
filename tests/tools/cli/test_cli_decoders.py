"""The commands on a language model, and weights that stay compressed."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from support.decoder_models import decoder_model, expected_logits, some_tokens
from support.small_models import cnn_model, declare, save_model

import plumbnn


@pytest.fixture
def model(tmp_path):
    return decoder_model(tmp_path / "decoder.onnx", fused=True)


def decibels(got, wanted):
    return 10 * np.log10(np.square(wanted).sum() / np.square(got - wanted).sum())


@pytest.mark.parametrize(("name", "bits", "least_db"), [("fp16", 16, 60), ("int8", 8.5, 33), ("int4", 5, 13)])
def test_each_format_has_its_size_and_accuracy(plumb, model, name, bits, least_db):
    report = plumb.json("compile", model, "-o", "small.plumb", "--weight-format", name)["models"][0]["weight_format"]
    assert report["bytes"] * 8 <= report["weights"] * bits
    tokens = some_tokens(40)
    got = plumbnn.Generator(plumb.folder / "small.plumb").feed(tokens, all_logits=True)
    assert decibels(got, expected_logits(model, tokens)) > least_db
    assert plumb.json("verify", "small.plumb")["ok"]


def test_sample_text_is_judged_against_the_source(plumb, model):
    tokens, errors = some_tokens(600, seed=1), {}
    np.save(plumb.folder / "text.npy", tokens)
    for name, flags in {"blind": [], "guided": ["--sample-tokens", "text.npy"]}.items():
        report = plumb.json("compile", model, "-o", "small.plumb", "--weight-format", "int4", *flags)
        got = plumbnn.Generator(plumb.folder / "small.plumb").feed(some_tokens(150), all_logits=True)
        errors[name] = decibels(got, expected_logits(model, some_tokens(150)))
    assert errors["guided"] > errors["blind"] + 1
    quality = report["models"][0]["weight_format"]
    assert quality["held_out_tokens"] > 100
    assert 0.5 < quality["top_token_agreement"] <= 1
    assert np.log(quality["perplexity"]) == pytest.approx(np.log(quality["source_perplexity"]), rel=0.1)


def test_weight_flags_that_cannot_apply_are_refused(plumb, model):
    np.save(plumb.folder / "floats.npy", np.full(600, 0.5))
    assert "fp16, int8 or int4" in plumb.error("compile", model, "-o", "x.plumb", "--weight-format", "int3")
    assert "needs --weight-format" in plumb.error("compile", model, "-o", "x.plumb", "--sample-tokens", "floats.npy")
    flags = ["-o", "x.plumb", "--weight-format", "int4"]
    assert "floats.npy" in plumb.error("compile", model, *flags, "--sample-tokens", "floats.npy")
    assert "no large matrix" in plumb.error("compile", cnn_model(plumb.folder / "cnn.onnx"), *flags)
    assert not (plumb.folder / "x.plumb").exists()


def test_bench_and_verify_follow_several_tokens(plumb, model):
    report = plumb.json("bench", plumb.compile(model), "--prompt-tokens", 20, "--runs", 1, "--cache-precision", "fp16")
    assert (report["prompt_tokens"], report["new_tokens"]) == (20, 32)
    assert min(report["prompt_tokens_per_second"], report["decode_tokens_per_second"]) > 0
    assert "the cache follows the graph" in plumb("verify", plumb.compile(model), "--against", model).stdout


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(("depth", "block", "zero_points"), [(64, 32, False), (80, 16, True), (200, 128, True)])
@pytest.mark.parametrize("level", [0, 4])
def test_matmul_n_bits_stays_compressed(plumb, bits, depth, block, zero_points, level):
    rng, outputs, blocks = np.random.default_rng(0), 400, -(-depth // block)
    weights = {
        "b": rng.integers(0, 256, (outputs, blocks, block * bits // 8), np.uint8),
        "scales": rng.uniform(-0.1, 0.1, (outputs, blocks)).astype(np.float32),
    }
    if zero_points:
        weights["zeros"] = rng.integers(0, 256, (outputs, -(-blocks * bits // 8)), np.uint8)
    sizes = {"K": depth, "N": outputs, "bits": bits, "block_size": block}

    def saved(name, accuracy_level):
        node = helper.make_node(
            "MatMulNBits", ["a", *weights], ["y"], domain="com.microsoft", accuracy_level=accuracy_level, **sizes
        )
        file = save_model(
            plumb.folder / name, [node], [declare("a", [3, depth])], [declare("y", [3, outputs])], weights
        )
        model = onnx.load(file)
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        onnx.save(model, file)
        return file

    feed = {"a": rng.normal(size=(3, depth)).astype(np.float32)}
    (wanted,) = onnxruntime.InferenceSession(saved("exact.onnx", 0)).run(None, feed)
    artifact = plumb.compile(source := saved("model.onnx", level))
    assert decibels(plumb.run(artifact, feed)["y"] + 1e-12, wanted) > (40 if level == 4 else 110)
    assert artifact.stat().st_size < 1.1 * source.stat().st_size + 6000


def test_a_named_state_lasts_from_run_to_run(tmp_path):
    nodes = [helper.make_node("Add", ["x", "total"], ["next_total"]), helper.make_node("Neg", ["next_total"], ["y"])]
    inputs, outputs = ([declare(name, [2]) for name in names] for names in (["x", "total"], ["y", "next_total"]))
    source = save_model(tmp_path / "sum.onnx", nodes, inputs, outputs)
    plumbnn.compile(source, tmp_path / "sum.plumb", states={"total": "next_total"})
    session = plumbnn.Session(tmp_path / "sum.plumb")
    assert [session.run(np.float32([1, 2]))["y"].tolist() for _ in range(2)] == [[-1, -2], [-2, -4]]
    session.reset_variables()
    assert session.run(np.float32([1, 2]))["y"].tolist() == [-1, -2]
    with pytest.raises(plumbnn.Error, match="absent"):
        plumbnn.Model(source, states={"total": "absent"})
