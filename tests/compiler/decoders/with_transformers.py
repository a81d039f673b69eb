"""Checks that need PyTorch and transformers: `with_transformers.py CHECK ARGUMENT...`. They download their models."""

import contextlib
import sys
import tempfile
from pathlib import Path

import catalog
import numpy as np
import telemetry
import torch
import transformers
from language.exports import OPTIMUM, genai_folder, optimum_folder

import plumbnn

CACHE = catalog.DEFAULT_ZOO / "language"
TEXT = "Translate to German: The ship left the harbour at dawn, and by noon the crew had"
NEW_TOKENS = 24
CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function
    return function


def greedy(model, tokens, **context):
    """Without a cache, and without the rules that a model's generation config adds."""
    tokens, name = list(tokens), "decoder_input_ids" if context else "input_ids"
    with torch.no_grad():
        for _ in range(NEW_TOKENS):
            tokens.append(int(model(**{name: torch.tensor([tokens])}, **context).logits[0, -1].argmax()))
    return tokens[-NEW_TOKENS:]


def assert_follows(source, prompt, expected, context=None):
    generator = plumbnn.Generator(source)
    for _ in range(2):
        if context is None:
            generator.reset()
        else:
            generator.attend_to(context)
        got = list(generator.generate(prompt, NEW_TOKENS))
        assert got == expected, f"{got} is not {expected}"


def language_model(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(name).encode(TEXT)


@check
def decoder(name, road):
    model, prompt = language_model(name)
    expected = greedy(model, prompt)
    if road == "transformers":
        plumbnn.compile(model, source := Path("model.plumb"))
    elif road == "static-cache":
        model.generation_config = transformers.GenerationConfig(
            use_cache=True, cache_implementation="static", cache_config={"batch_size": 1, "max_cache_len": 64}
        )
        torch.export.save(transformers.convert_and_export_with_cache(model), source := Path("model.pt2"))
    elif road == "genai":
        source = genai_folder(name, "fp32", CACHE) / "model.onnx"
    else:
        source = optimum_folder(name, "text-generation-with-past", CACHE) / "model.onnx"
    assert_follows(source, prompt, expected)


@check
def encoder_decoder(name, road):
    if transformers.AutoConfig.from_pretrained(name).model_type == "whisper":
        model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name, dtype=torch.float32)
        chirp = np.sin(np.linspace(0, 150, 48000) ** 2)
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
        source, task = extractor(chirp, sampling_rate=16000, return_tensors="pt"), "automatic-speech-recognition"
    else:
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32)
        source = transformers.AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt")
        task = "text2text-generation"
    prompt, inputs = [model.config.decoder_start_token_id], [tensor.numpy() for tensor in source.values()]
    with torch.no_grad():
        expected = greedy(model, prompt, encoder_outputs=model.get_encoder()(**source))
    if road == "transformers":
        plumbnn.compile(model, "model.plumb")
        first, second = (plumbnn.Model("model.plumb", model_name=part) for part in ("encoder", "decoder"))
    else:
        folder = optimum_folder(name, f"{task}-with-past", CACHE)
        first, second = (plumbnn.Model(folder / f"{part}.onnx") for part in ("encoder_model", "decoder_model_merged"))
    assert_follows(second, prompt, expected, plumbnn.Session(first).run(inputs[: len(first.inputs)])[0])


@check
def torchao_weights(bits):
    from torchao.quantization import IntxWeightOnlyConfig, PerGroup, quantize_

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.GELU(), torch.nn.Linear(512, 256)).eval()
    float_bytes = sum(weights.nbytes for weights in model.parameters())
    quantize_(model, IntxWeightOnlyConfig(getattr(torch, f"int{bits}"), PerGroup(32)))
    rows = torch.randn(5, 256)
    plumbnn.compile(torch.export.export(model, (rows,)), artifact := Path("model.plumb"))
    np.testing.assert_allclose(plumbnn.Session(artifact).run(rows.numpy())[0], model(rows).detach(), atol=1e-5)
    assert artifact.stat().st_size < float_bytes * (int(bits) + 2) / 32


@check
def ort_model(name):
    """Run with optimum's folder first on the path."""
    assert Path(transformers.__file__).is_relative_to(OPTIMUM)
    import onnxruntime

    import plumbnn.ort

    onnxruntime.InferenceSession, onnxruntime.IOBinding = plumbnn.ort.InferenceSession, plumbnn.ort.IOBinding
    from optimum.onnxruntime import ORTModelForCausalLM

    model, prompt = language_model(name)
    for binds in (False, True):
        folder = optimum_folder(name, "text-generation-with-past", CACHE)
        wrapped = ORTModelForCausalLM.from_pretrained(folder, use_io_binding=binds)
        assert isinstance(wrapped.session, plumbnn.ort.InferenceSession)
        got = wrapped.generate(torch.tensor([prompt]), max_new_tokens=NEW_TOKENS, do_sample=False, eos_token_id=[])
        assert got[0, len(prompt) :].tolist() == greedy(model, prompt)


if __name__ == "__main__":
    telemetry.switch_off(but_download_models=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        CHECKS[sys.argv[1]](*sys.argv[2:])
