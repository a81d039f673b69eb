"""Generator, against ONNX Runtime's logits for the whole sequence."""

import numpy as np
import pytest
from support.command import ROOT, available_backends
from support.decoder_models import POSITIONS, VOCABULARY, WIDTH, decoder_model, expected_logits, some_tokens

import plumbnn

pytestmark = pytest.mark.filterwarnings("error:each token copies")
SPELLINGS = {
    "plain": {},
    "window": {"window": 9},
    "fused": {"fused": True},
    "fused window": {"fused": True, "window": 20},
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return decoder_model(tmp_path_factory.mktemp("decoder") / "model.onnx")


def assert_follows(generator, tokens, wanted, steps, tolerance=2e-5):
    ends = np.cumsum(steps)
    got = [generator.feed(tokens[end - step : end]) for step, end in zip(steps, ends, strict=True)]
    np.testing.assert_allclose(got, wanted[ends - 1], rtol=0, atol=tolerance * np.abs(wanted).max())


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("compiled", [False, True], ids=["source", "artifact"])
def test_any_steps_give_the_logits_of_the_whole_sequence(tmp_path, spelling, compiled):
    model, tokens = decoder_model(tmp_path / "model.onnx", **SPELLINGS[spelling]), some_tokens(POSITIONS)
    wanted = expected_logits(model, tokens)
    if compiled:
        plumbnn.compile(model, model := tmp_path / "model.plumb")
    generator = plumbnn.Generator(model, threads=2)
    assert generator.capacity == POSITIONS
    for steps in ([1] * 40, [5, 1, 1, 13, 2, 1, 140, 1, 36], [POSITIONS]):
        generator.reset()
        assert_follows(generator, tokens, wanted, steps)
    generator.truncate(7)
    np.testing.assert_allclose(generator.feed(tokens[7:150], all_logits=True), wanted[7:150], atol=1e-3)


@pytest.mark.filterwarnings("ignore::plumbnn.PlumbWarning")
@pytest.mark.parametrize("backend", available_backends())
def test_every_backend_decodes(path, backend):
    tokens = some_tokens(20)
    assert_follows(plumbnn.Generator(path, backends=backend), tokens, expected_logits(path, tokens), [17, 1, 1], 1e-4)


def test_a_cache_of_halves_is_close(path):
    tokens, generator = some_tokens(60), plumbnn.Generator(path, cache_precision="fp16")
    assert_follows(generator, tokens, expected_logits(path, tokens), [30, 1, 1, 28], 2e-3)


def test_attention_that_no_cache_fits_is_still_right(tmp_path):
    model, tokens = decoder_model(tmp_path / "model.onnx", cap=2.0), some_tokens(30)
    with pytest.warns(plumbnn.PlumbWarning, match="copies the whole past"):
        generator = plumbnn.Generator(model)
    assert_follows(generator, tokens, expected_logits(model, tokens), [9, 1, 1, 19])
    generator.truncate(4)
    assert_follows(generator, tokens[4:], expected_logits(model, tokens)[4:], [1, 3])


@pytest.mark.parametrize("backend", available_backends())
def test_a_decoder_attends_to_each_new_context(tmp_path, backend):
    model, tokens = decoder_model(tmp_path / "model.onnx", crossed=True), some_tokens(12)
    generator = plumbnn.Generator(model, backends=backend, fallback=False)
    with pytest.raises(plumbnn.Error, match="attend_to first"):
        generator.feed(tokens)
    for length in (5, 6, 300, 1):
        context = np.random.default_rng(length).normal(size=(1, length, WIDTH)).astype(np.float32)
        generator.attend_to(context)
        assert_follows(generator, tokens, expected_logits(model, tokens, encoder_hidden_states=context), [6, 1, 5])
    with pytest.raises(plumbnn.Error, match="the decoder expects"):
        generator.attend_to(context[..., 1:])


def test_a_failed_call_leaves_the_sequence_as_it_was(path):
    tokens, generator = some_tokens(10), plumbnn.Generator(path, capacity=10)
    generator.feed(tokens[:6])
    for wrong, message in [(tokens, "cache is full"), ([3, VOCABULARY], str(VOCABULARY)), ([-1], "negative")]:
        with pytest.raises(plumbnn.Error, match=message):
            generator.feed(wrong)
        assert generator.tokens == tokens[:6]
    assert_follows(generator, tokens[6:], expected_logits(path, tokens)[6:], [1, 3])
    with pytest.raises(plumbnn.Error, match="cache is full"):
        next(generator.generate())


def test_greedy_tokens_stream_until_a_stop(path):
    generator, prompt = plumbnn.Generator(path), some_tokens(5)
    made = list(generator.generate(prompt, 20))
    assert generator.tokens == prompt + made
    assert made == expected_logits(path, prompt + made)[4:-1].argmax(1).tolist()
    generator.reset()
    assert list(generator.generate(prompt, 20, stop_tokens=[made[3]])) == made[: made.index(made[3]) + 1]


@pytest.mark.parametrize("limit", [{}, {"top_k": 3}, {"top_p": 0.6}, {"min_p": 0.3}])
def test_draws_follow_the_probabilities(path, limit):
    generator, prompt, draws = plumbnn.Generator(path, threads=1), some_tokens(3), 3000
    weights = np.exp(expected_logits(path, prompt)[-1].astype(np.float64) / 8)
    weights /= weights.sum()
    ahead = np.array([weights[weights > weight].sum() for weight in weights])
    weights *= (ahead < limit.get("top_p", 2)) & (weights >= weights.max() * limit.get("min_p", 0))
    weights *= weights >= np.sort(weights)[-limit.get("top_k", VOCABULARY)]
    weights /= weights.sum()
    counts = np.zeros(VOCABULARY)
    generator.feed(prompt)
    for seed in range(draws):
        counts[next(generator.generate(temperature=8, seed=seed, **limit))] += 1
        generator.truncate(3)
    assert not counts[weights == 0].any()
    assert (np.abs(counts - draws * weights) <= 4 * np.sqrt(draws * weights) + 1).all()


def test_a_model_without_a_past_is_refused():
    with pytest.raises(plumbnn.Error, match="no decoder with a cache"):
        plumbnn.Generator(ROOT / "examples" / "fashion" / "fashion_cnn.onnx")
