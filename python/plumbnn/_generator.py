"""Running a language model."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from . import _native
from ._arrays import Array
from ._errors import Error
from ._model import Model
from ._session import session_options
from ._sources import Source, names_of, plugin_paths


def token_list(token_ids: Any) -> list[int]:
    """Takes one id, a sequence of them, or a batch of one sequence."""
    ids = np.asarray(list(token_ids) if isinstance(token_ids, Iterator | set | frozenset) else token_ids)
    if ids.size > 0 and (ids.dtype.kind not in "iu" or ids.size != np.atleast_1d(ids).shape[-1]):
        raise Error(f"token ids are one sequence of integers, not {ids.dtype.name}{list(ids.shape)}")
    return [int(token) for token in ids.ravel().tolist()]


class Generator:
    """Runs a language model on one sequence of tokens, whose keys and values it keeps.

    `model` is a `Model`, or anything that `Model` takes. `capacity` is the most tokens in the sequence: by default
    4096, or the model's limit if that is lower. The other keywords are those of `Session`.
    """

    def __init__(
        self, model: Model | Source, *, capacity: int = 0, cache_precision: str = "fp32", **session: Any
    ) -> None:
        readers: dict[str, Any] = {"backends": names_of, "pin_cpu": names_of, "plugins": plugin_paths}
        if unknown := [name for name in session if not hasattr(_native.SessionOptions, name)]:
            raise TypeError(f"Generator has no option {unknown[0]!r}")
        settings = {name: readers[name](value) if name in readers else value for name, value in session.items()}
        self._model = model if isinstance(model, Model) else Model(model, plugins=settings.get("plugins", ()))
        self._native = _native.Generator(self._model._native, session_options(settings), capacity, cache_precision)

    def feed(self, token_ids: Any, *, all_logits: bool = False) -> Array:
        """Appends tokens, and returns the logits of the next one, or with `all_logits` a row after each token."""
        return self._native.feed(token_list(token_ids), all_logits)

    def generate(
        self,
        token_ids: Any = (),
        max_new_tokens: int = 256,
        *,
        stop_tokens: int | Iterable[int] = (),
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        min_p: float = 0,
        repetition_penalty: float = 1,
        suppress_tokens: Iterable[int] = (),
        seed: int | None = None,
    ) -> Iterator[int]:
        """Feeds `token_ids` now, and then yields new tokens as they are asked for, a stop token too.

        At a temperature of 0 each is the likeliest. Each token that is yielded is part of the sequence.
        """
        stops = set(token_list(stop_tokens))
        sampling = _native.Sampling(
            temperature, top_k, top_p, min_p, repetition_penalty, token_list(suppress_tokens), seed
        )
        self.feed(token_ids)

        def stream() -> Iterator[int]:
            for _ in range(max_new_tokens):
                yield (token := self._native.next(sampling))
                if token in stops:
                    return

        return stream()

    def reset(self) -> None:
        """Starts a new sequence."""
        self._native.truncate(0)

    def truncate(self, length: int) -> None:
        """Keeps only the first `length` tokens."""
        self._native.truncate(length)

    def attend_to(self, encoder_output: Any) -> None:
        """For the decoder of an encoder-decoder: starts a new sequence, which attends to this output of the encoder."""
        self._native.attend_to(encoder_output)

    def close(self) -> None:
        """Frees the threads and the cache now, rather than with the last reference."""
        self._native.close()

    @property
    def model(self) -> Model:
        return self._model

    @property
    def tokens(self) -> list[int]:
        """The sequence so far."""
        return self._native.tokens()

    @property
    def capacity(self) -> int:
        return self._native.capacity()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
