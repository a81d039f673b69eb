"""Random operators draw afresh in each run and each turn of a loop, and a seed fixes the sequence."""

import numpy as np
import onnx
import pytest
from support.command import available_backends

import plumbnn

SAMPLER = """<ir_version: 9, opset_import: ["": 17]>
g (float[1,50] logits) => (int32[1,8] tokens, float[3,4] turns, float[4] seeded) {
    tokens = Multinomial <sample_size = 8> (logits)
    three = Constant <value = int64 {3}> ()
    yes = Constant <value = bool {1}> ()
    turns = Loop (three, yes) <body = turn (int64 i, bool go) => (bool still, float[4] drawn) {
        still = Identity (go)
        drawn = RandomNormal <shape = [4]> ()
    }>
    seeded = RandomUniform <shape = [4], seed = 7.0> ()
}"""
NAMES = ["tokens", "turns", "seeded"]


@pytest.fixture(params=["source", "artifact"])
def sampler(request, plumb):
    path = plumb.folder / "sampler.onnx"
    onnx.save(onnx.parser.parse_model(SAMPLER), path)
    return plumb.compile(path) if request.param == "artifact" else path


def draws(path, **options):
    """For each output, what three runs of one session gave."""
    session = plumbnn.Session(path, **options)
    runs = [session.run({"logits": np.zeros((1, 50), np.float32)}) for _ in range(3)]
    return {name: np.stack([run[name] for run in runs]) for name in NAMES}


@pytest.mark.filterwarnings("ignore:.*drawn on the host")
@pytest.mark.parametrize("backend", available_backends())
def test_each_run_and_each_turn_differs(sampler, backend):
    got = draws(sampler, backends=backend)
    assert len(np.unique(got["tokens"], axis=0)) == len(np.unique(got["seeded"], axis=0)) == 3
    assert len(np.unique(got["turns"].reshape(9, 4), axis=0)) == 9


def test_a_seed_fixes_the_whole_sequence(sampler):
    first, same, other = draws(sampler, seed=5), draws(sampler, seed=5), draws(sampler, seed=6)
    free, free_again = draws(sampler), draws(sampler)
    for name in ["tokens", "turns"]:
        np.testing.assert_array_equal(first[name], same[name])
        assert not np.array_equal(first[name], other[name])
        assert not np.array_equal(free[name], free_again[name])
    np.testing.assert_array_equal(free["seeded"], other["seeded"])


def test_verify_and_the_self_test_compare_equal_draws(plumb, tmp_path):
    onnx.save(onnx.parser.parse_model(SAMPLER), tmp_path / "sampler.onnx")
    np.savez(tmp_path / "logits.npz", logits=np.zeros((1, 50), np.float32))
    artifact = plumb.compile("sampler.onnx", "--self-test", "logits.npz")
    assert plumb.json("verify", artifact, "--against", "sampler.onnx")["ok"]
    assert plumb.json("verify", artifact)["ok"]
    assert plumb("run", artifact, "-i", "logits.npz", "--self-test").stderr == ""
