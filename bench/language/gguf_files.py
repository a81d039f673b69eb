"""llama.cpp's files of a model of the Llama family, rounded by its own quantiser."""

import ctypes
import os
from pathlib import Path

from language.exports import kept


def write_float16(name: str, file: Path) -> None:
    """It has no tokenizer, since the benchmark feeds ids."""
    import gguf
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(name).float()
    config = model.config
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for own_name, parameter in model.named_parameters():
        weights = parameter.detach().numpy()
        if own_name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring elements, and transformers the two halves of a head.
            weights = weights.reshape(-1, 2, config.head_dim // 2, config.hidden_size).swapaxes(1, 2)
            weights = weights.reshape(parameter.shape)
        stored = weights.astype("float16" if weights.ndim == 2 else "float32")
        writer.add_tensor(str(names.get_name(own_name, try_suffixes=(".weight",))), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def gguf_file(name: str, kind: str, cache: Path) -> Path:
    """`kind` is such as Q4_0."""
    import llama_cpp

    def quantise(file: Path) -> None:
        source = kept(cache / f"{Path(name).name}-F16.gguf", lambda partial: write_float16(name, partial))
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
        if llama_cpp.llama_model_quantize(os.fsencode(source), os.fsencode(file), ctypes.byref(options)) != 0:
            raise RuntimeError(f"llama.cpp cannot make {kind} of {source}")

    return kept(cache / f"{Path(name).name}-{kind}.gguf", quantise)
