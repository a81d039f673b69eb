"""Whisper's encoder and greedy decoding, on optimum's files, in Plumb and in ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np

ENCODER, DECODER = "encoder_model.onnx", "decoder_model_merged.onnx"


class PlumbWhisper:
    def __init__(self, encoder: Path, decoder: Path, threads: int) -> None:
        import plumbnn

        runtime = plumbnn.Runtime()
        self._encoder = plumbnn.Session(encoder, threads=threads, runtime=runtime)
        self._decoder = plumbnn.Generator(decoder, threads=threads, runtime=runtime)

    def transcribe(self, features: Any, prompt: list[int], count: int) -> list[int]:
        self._decoder.attend_to(self._encoder.run(features)[0])
        return list(self._decoder.generate(prompt, count))


class OnnxRuntimeWhisper:
    def __init__(self, encoder: Path, decoder: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Or one session's threads would spin while the other's work.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._encoder = onnxruntime.InferenceSession(encoder, options)
        self._decoder = onnxruntime.InferenceSession(decoder, options)

    def transcribe(self, features: Any, prompt: list[int], count: int) -> list[int]:
        pasts = [it for it in self._decoder.get_inputs() if it.name.startswith("past")]
        feed = {it.name: np.zeros((1, it.shape[1], 0, it.shape[3]), np.float32) for it in pasts}
        feed["encoder_hidden_states"] = self._encoder.run(None, {"input_features": features})[0]
        names = {it.name for it in self._decoder.get_inputs()}
        tokens: list[int] = []
        while len(tokens) < count:
            fed, end = tokens[-1:] or prompt, len(prompt) + len(tokens)
            feed |= {"input_ids": np.array([fed]), "use_cache_branch": np.array([bool(tokens)])}
            if "cache_position" in names:
                feed["cache_position"] = np.arange(end - len(fed), end)
            changing = [it.name for it in pasts if not tokens or ".decoder." in it.name]
            presents = [name.replace("past_key_values", "present") for name in changing]
            logits, *results = self._decoder.run(["logits", *presents], feed)
            feed |= dict(zip(changing, results, strict=True))
            tokens.append(int(logits[0, -1].argmax()))
        return tokens
