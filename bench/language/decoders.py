"""Each runtime's way to feed a language model, with its own defaults."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

CAPACITY = 2048


class Decoder(Protocol):
    def reset(self) -> None: ...
    def feed(self, token_ids: Sequence[int]) -> object: ...


def plumb_decoder(artifact: Path, threads: int, cache_precision: str = "fp32") -> Any:
    import plumbnn

    return plumbnn.Generator(artifact, threads=threads, capacity=CAPACITY, cache_precision=cache_precision)


class GenAiDecoder:
    """ONNX Runtime under its GenAI library, which updates the cache in place."""

    def __init__(self, folder: Path, threads: int) -> None:
        import onnxruntime_genai as genai

        config = genai.Config(str(folder))
        config.overlay(f'{{"model": {{"decoder": {{"session_options": {{"intra_op_num_threads": {threads}}}}}}}}}')
        self._model = genai.Model(config)
        options = genai.GeneratorParams(self._model)
        options.set_search_options(max_length=CAPACITY)
        self._generator = genai.Generator(self._model, options)

    def reset(self) -> None:
        self._generator.rewind_to(0)

    def feed(self, token_ids: Sequence[int]) -> None:
        self._generator.append_tokens(np.array(token_ids, np.int32))


class LlamaDecoder:
    def __init__(self, file: Path, threads: int) -> None:
        import llama_cpp

        self._api = llama_cpp
        self._model = llama_cpp.llama_model_load_from_file(bytes(file), llama_cpp.llama_model_default_params())
        options = llama_cpp.llama_context_default_params()
        options.n_ctx, options.n_threads, options.n_threads_batch = CAPACITY, threads, threads
        self._context = llama_cpp.llama_init_from_model(self._model, options)
        self._batch = llama_cpp.llama_batch_init(CAPACITY, 0, 1)
        self._length = 0

    def __del__(self) -> None:
        self._api.llama_batch_free(self._batch)
        self._api.llama_free(self._context)
        self._api.llama_model_free(self._model)

    def reset(self) -> None:
        self._api.llama_memory_clear(self._api.llama_get_memory(self._context), False)
        self._length = 0

    def feed(self, token_ids: Sequence[int], *, all_logits: bool = False) -> Any:
        batch, count = self._batch, len(token_ids)
        batch.n_tokens = count
        for i, token in enumerate(token_ids):
            batch.token[i], batch.pos[i], batch.n_seq_id[i], batch.seq_id[i][0] = token, self._length + i, 1, 0
            batch.logits[i] = all_logits or i == count - 1
        if self._api.llama_decode(self._context, batch) != 0:
            raise RuntimeError("llama.cpp failed to decode")
        self._length += count
        vocabulary = self._api.llama_vocab_n_tokens(self._api.llama_model_get_vocab(self._model))
        return np.ctypeslib.as_array(
            self._api.llama_get_logits(self._context), (count if all_logits else 1, vocabulary)
        )
