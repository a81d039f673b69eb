"""Language and speech models of the transformers package, as programs that take and give their past.

It is imported only once a caller has passed such a model.
"""

import contextlib
import copy
import inspect
from collections.abc import Iterator
from typing import Any

import torch
import transformers

from ._errors import Error

# Sizes of the examples. The tracer takes 0 and 1 for fixed, and equal sizes for one.
_TOKENS, _PAST, _CONTEXT = 3, 5, 7
_FREE = torch.export.Dim.DYNAMIC


class _Encoder(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder = model.get_encoder()

    def forward(self, source: Any) -> Any:
        return self.encoder(source).last_hidden_state


class _Decoder(torch.nn.Module):
    """Gives the logits, and then the keys and values of each layer. A window stays the mask's business."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any, past: list[Any], encoder_hidden_states: Any = None) -> Any:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        if encoder_hidden_states is None:
            result = self.model(input_ids=input_ids, past_key_values=cache, use_cache=True)
        else:
            result = self.model(
                decoder_input_ids=input_ids,
                encoder_outputs=(encoder_hidden_states,),
                past_key_values=transformers.EncoderDecoderCache(cache, transformers.DynamicCache()),
                use_cache=True,
            )
        return result.logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


@contextlib.contextmanager
def _for_inference(model: Any) -> Iterator[Any]:
    """In float32, whatever type the weights have: Plumb stores those that 16 bits hold in 16 bits anyway."""
    if model.training:
        raise Error("the model is in training mode; call model.eval() first")
    with torch.no_grad():
        yield model if model.dtype == torch.float32 else copy.deepcopy(model).float()


def _export_decoder(model: Any, context: dict[str, Any], context_axes: dict[str, Any]) -> Any:
    decoder = _Decoder(model)
    _, *past = decoder(torch.ones(1, _PAST, dtype=torch.int64), [], **context)
    if not past:
        raise Error(f"{type(model).__name__} keeps no keys and values; give example inputs", "unsupported")
    axes = {"input_ids": {1: _FREE}, "past": [{2: _FREE} for _ in past], **context_axes}
    example = torch.ones(1, _TOKENS, dtype=torch.int64), [tensor.contiguous() for tensor in past]
    return torch.export.export(decoder, example, context, dynamic_shapes=axes)


def _encoder_example(model: Any) -> tuple[Any, dict[int, Any] | None]:
    encoder, config = model.get_encoder(), model.config
    source = next(iter(inspect.signature(encoder.forward).parameters))
    if source == "input_ids":
        return torch.ones(1, _CONTEXT, dtype=torch.int64), {1: _FREE}
    if source == "input_features" and hasattr(config, "num_mel_bins"):
        strides = (layer.stride[0] for layer in encoder.children() if isinstance(layer, torch.nn.Conv1d))
        frames = config.max_source_positions * int(torch.tensor(list(strides)).prod())
        return torch.zeros(1, config.num_mel_bins, frames), None
    raise Error(f"the encoder takes '{source}', whose shape is not known; export it with example inputs", "unsupported")


def export(given: Any) -> dict[str, Any]:
    """By name: "model" alone, or an "encoder" and a "decoder"."""
    if not given.can_generate():
        raise Error(f"{type(given).__name__} generates no tokens, so it needs example inputs")
    with _for_inference(given) as model:
        if not model.config.is_encoder_decoder:
            return {"model": _export_decoder(model, {}, {})}
        source, axes = _encoder_example(model)
        encoder = _Encoder(model)
        context = {"encoder_hidden_states": encoder(source)}
        return {
            "encoder": torch.export.export(encoder, (source,), dynamic_shapes=(axes,)),
            "decoder": _export_decoder(model, context, {"encoder_hidden_states": axes}),
        }
