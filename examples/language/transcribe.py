"""Transcribes a WAV file with a Whisper model, which is downloaded and compiled on first use."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io.wavfile
import scipy.signal
import transformers

import plumbnn


def compiled(name: str, weight_format: str) -> Path:
    artifact = Path(f"{Path(name).name}-{weight_format}.plumb")
    if not artifact.exists():
        model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name)
        plumbnn.compile(model, artifact, weight_format=weight_format)
    return artifact


def mono_samples(file: Path, wanted_rate: int) -> Any:
    rate, samples = scipy.io.wavfile.read(file)
    if samples.dtype.kind != "f":
        half_range = 2 ** (8 * samples.itemsize - 1)
        samples = samples / half_range - (samples.dtype.kind == "u")
    return scipy.signal.resample_poly(samples.mean(1) if samples.ndim == 2 else samples, wanted_rate, rate)


def transcribe(decoder: plumbnn.Generator, config: Any) -> list[int]:
    """The tokens of the speech that the decoder attends to. A model of many languages first says which it hears."""
    logits = decoder.feed(config.decoder_start_token_id)
    if config.is_multilingual:
        decoder.feed([max(config.lang_to_id.values(), key=logits.item), config.task_to_id["transcribe"]])
    decoder.feed(config.no_timestamps_token_id)
    never = config.suppress_tokens
    tokens = list(decoder.generate((), 1, suppress_tokens=never + config.begin_suppress_tokens))
    room = decoder.capacity - len(decoder.tokens)
    return tokens + list(decoder.generate((), room, stop_tokens=config.eos_token_id, suppress_tokens=never))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="its name, such as openai/whisper-tiny, or its folder")
    parser.add_argument("wav", type=Path)
    parser.add_argument("--weight-format", choices=["fp16", "int8", "int4"], default="int8")
    arguments = parser.parse_args()
    processor = transformers.AutoProcessor.from_pretrained(arguments.model)
    extractor = processor.feature_extractor
    try:
        samples = mono_samples(arguments.wav, extractor.sampling_rate)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {arguments.wav} as WAV: {error}")
    artifact, runtime = compiled(arguments.model, arguments.weight_format), plumbnn.Runtime()
    encoder = plumbnn.Session(plumbnn.Model(artifact, model_name="encoder"), runtime=runtime)
    decoder = plumbnn.Generator(plumbnn.Model(artifact, model_name="decoder"), runtime=runtime)
    config = transformers.GenerationConfig.from_pretrained(arguments.model)
    # The model hears 30 seconds at a time.
    for start in range(0, len(samples), extractor.n_samples):
        piece = samples[start : start + extractor.n_samples]
        features = extractor(piece, sampling_rate=extractor.sampling_rate, return_tensors="np").input_features
        decoder.attend_to(encoder.run(features.astype(np.float32))[0])
        print(processor.tokenizer.decode(transcribe(decoder, config), skip_special_tokens=True).strip(), flush=True)


if __name__ == "__main__":
    main()
