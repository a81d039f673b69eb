"""The options of `compile` that compress weights."""

import os
from pathlib import Path
from typing import Any

from . import _native
from ._errors import Error, import_optional
from ._generator import token_list
from ._sources import Source, is_transformers_model


def weight_options(
    source: Source, weight_format: str | None, text: str | None, tokenizer: Any, tokens: Any
) -> _native.WeightOptions | None:
    if text is not None and tokens is not None:
        raise Error("give sample_text or sample_tokens, not both")
    if tokenizer is not None and text is None:
        raise Error("a tokenizer is for sample_text")
    if weight_format is None:
        if text is not None or tokens is not None:
            raise Error("sample text needs a weight_format")
        return None
    if text is not None:
        encoded = (_own_tokenizer(source) if tokenizer is None else tokenizer).encode(text)
        tokens = getattr(encoded, "ids", encoded)
    ids = [] if tokens is None else token_list(tokens)
    if tokens is not None and not ids:
        raise Error("the sample text is empty")
    return _native.WeightOptions(weight_format, ids)


def _own_tokenizer(source: Source) -> Any:
    if is_transformers_model(source) and source.name_or_path:
        return import_optional("transformers", "transformers").AutoTokenizer.from_pretrained(source.name_or_path)
    if isinstance(source, str | os.PathLike) and (file := Path(source).with_name("tokenizer.json")).exists():
        return import_optional("tokenizers", "tokenizers").Tokenizer.from_file(str(file))
    raise Error("sample_text needs a tokenizer, or a tokenizer.json beside the model")
