"""A chat with a Hugging Face language model, which is downloaded and compiled on first use."""

import argparse
import contextlib
import os
from pathlib import Path
from typing import Any

import numpy as np
import transformers

import plumbnn

LONGEST_ANSWER = 512


def compiled(name: str, weight_format: str) -> Path:
    artifact = Path(f"{Path(name).name}-{weight_format}.plumb")
    if not artifact.exists():
        model = transformers.AutoModelForCausalLM.from_pretrained(name)
        plumbnn.compile(model, artifact, weight_format=weight_format)
    return artifact


def answer(generator: plumbnn.Generator, tokenizer: Any, messages: list[dict[str, str]], temperature: float) -> str:
    """Prints the answer as it comes. The oldest turns make way when the cache would not hold it."""
    longest = min(LONGEST_ANSWER, generator.capacity // 2)
    while True:
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)["input_ids"]
        if len(prompt) + longest <= generator.capacity or len(messages) == 1:
            break
        del messages[:2]
    # The cache already holds the turns before this one.
    known = len(os.path.commonprefix([generator.tokens, prompt]))
    generator.truncate(known)
    stream = generator.generate(
        prompt[known:], longest, stop_tokens=tokenizer.eos_token_id, temperature=temperature, top_p=0.9
    )
    streamer = transformers.TextStreamer(tokenizer, skip_special_tokens=True)
    for token in stream:
        streamer.put(np.array([token]))
    streamer.end()
    return str(tokenizer.decode(generator.tokens[len(prompt) :], skip_special_tokens=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="its name, such as HuggingFaceTB/SmolLM2-135M-Instruct, or its folder")
    parser.add_argument("--weight-format", choices=["fp16", "int8", "int4"], default="int8")
    parser.add_argument("--temperature", type=float, default=0.2)
    arguments = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    if tokenizer.chat_template is None:
        parser.error(f"{arguments.model} has no chat template; choose a model that is tuned for instructions")
    generator = plumbnn.Generator(compiled(arguments.model, arguments.weight_format))
    messages = []
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            messages.append({"role": "user", "content": input("> ")})
            text = answer(generator, tokenizer, messages, arguments.temperature)
            messages.append({"role": "assistant", "content": text})
    print()


if __name__ == "__main__":
    main()
