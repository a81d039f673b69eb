"""Language and speech models beside ONNX Runtime and llama.cpp: speed, memory and perplexity."""

import argparse
import dataclasses
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import catalog
import numpy as np
import telemetry
import torch
from language import DEFAULT_MODEL, texts, whisper
from language.decoders import Decoder, GenAiDecoder, LlamaDecoder, plumb_decoder
from language.exports import dynamically_quantised, genai_folder, optimum_folder
from language.gguf_files import gguf_file
from plumb_cli import THROUGH_A_SHELL
from processes import run_command

import plumbnn

PARTS = ("speed", "quality", "whisper")
PROMPTS, NEW_TOKENS, SAMPLE_TOKENS, JUDGED_WINDOWS = (37, 1000), 32, 4096, 4
Table = list[list[str]]


@dataclasses.dataclass(frozen=True)
class Entrant:
    name: str
    file: Path
    open: Callable[[int], Decoder]

    @property
    def megabytes(self) -> float:
        files = self.file.glob("model.onnx*") if self.file.is_dir() else [self.file]
        return sum(file.stat().st_size for file in files) / 1e6


def plumb_entrant(name: str, artifact: Path, cache_precision: str = "fp32") -> Entrant:
    return Entrant(f"Plumb, {name}", artifact, lambda threads: plumb_decoder(artifact, threads, cache_precision))


def llama_entrant(model: str, kind: str, cache: Path) -> Entrant:
    file = gguf_file(model, kind, cache)
    return Entrant(f"llama.cpp, {kind}", file, lambda threads: LlamaDecoder(file, threads))


def seconds_of(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def read_bandwidth(threads: int) -> float:
    """In MB a second: the best of two ways to read far more than the caches hold."""
    torch.set_num_threads(threads)
    # NumPy asks for huge pages, as Plumb does.
    matrix, row = torch.from_numpy(np.ones((1 << 15, 1 << 12), np.float32)), torch.ones(1 << 12)
    times = [seconds_of(work) for work in [matrix.sum, lambda: matrix @ row] * 5]
    return float(matrix.nbytes / 1e6 / min(times))


def speeds_of(decoder: Decoder, tokens: Sequence[int]) -> list[float]:
    """Tokens a second: decoding after each prompt, and then the longest prompt."""
    speeds = []
    for length in PROMPTS:
        decoder.reset()
        prompt_seconds = seconds_of(decoder.feed, tokens[:length])
        steps = [seconds_of(decoder.feed, [token]) for token in tokens[length : length + NEW_TOKENS]]
        speeds.append(1 / statistics.median(steps))
    return [*speeds, PROMPTS[-1] / prompt_seconds]


def speed_table(entrants: list[Entrant], threads: int, tokens: Sequence[int], rounds: int) -> Table:
    decoders = [entrant.open(threads) for entrant in entrants]
    for decoder in decoders:
        decoder.feed(tokens[: PROMPTS[0]])
    turns = [(read_bandwidth(threads), [speeds_of(decoder, tokens) for decoder in decoders]) for _ in range(rounds)]
    bandwidth, speeds = (np.median(figures, 0) for figures in zip(*turns, strict=True))
    head = [f"threads: {threads}", "MB", *(f"after {length}" for length in PROMPTS), "prompt"]
    return [[*head, f"share of {bandwidth / 1000:.1f} GB/s"]] + [
        [it.name, f"{it.megabytes:.0f}", *(f"{each:.0f}" for each in row), f"{row[0] * it.megabytes / bandwidth:.0%}"]
        for it, row in zip(entrants, speeds, strict=True)
    ]


def memory_table(program: Path, entrants: list[Entrant]) -> Table:
    table = [["after 1,000 tokens", "file, MB", "peak, MB"]]
    for entrant in entrants:
        flags = ["--prompt-tokens", str(PROMPTS[-1]), "--runs", "1", "--json"]
        report = json.loads(run_command([*THROUGH_A_SHELL, str(program), "bench", str(entrant.file), *flags]).stdout)
        table.append([entrant.name, f"{entrant.megabytes:.0f}", f"{report['peak_rss_mb']:.0f}"])
    return table


def quality_table(entrants: list[Entrant], tokens: Sequence[int], threads: int) -> Table:
    judged = tokens[: JUDGED_WINDOWS * texts.WINDOW]
    rows = [[it.name, f"{it.megabytes:.0f}", f"{texts.perplexity(it.open(threads), judged):.2f}"] for it in entrants]
    return [["weights", "MB", "perplexity"], *rows]


def language_tables(arguments: argparse.Namespace, cache: Path, scratch: Path) -> list[Table]:
    import transformers

    name, tables = arguments.model, []
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer.encode(texts.judged_text())

    def compiled(label: str, source: Path, **options: Any) -> Entrant:
        plumbnn.compile(source, artifact := scratch / f"{label}.plumb", **options)
        return plumb_entrant(label, artifact)

    floats = optimum_folder(name, "text-generation-with-past", cache) / "model.onnx"
    int8, q8, q4 = (
        compiled("int8", floats, weight_format="int8"),
        *(llama_entrant(name, it, cache) for it in ("Q8_0", "Q4_0")),
    )
    if "speed" in arguments.parts:
        folder = genai_folder(name, "int4", cache)
        int4 = compiled("GenAI's int4", folder / "model.onnx")
        genai = Entrant("ONNX Runtime, GenAI's int4", folder, lambda threads: GenAiDecoder(folder, threads))
        entrants = [int4, plumb_entrant("the same, fp16 cache", int4.file, "fp16"), genai, q4, int8, q8]
        tables += [speed_table(entrants, threads, tokens, arguments.rounds) for threads in arguments.threads]
        tables.append(memory_table(arguments.plumb, [int4, int8]))
    if "quality" in arguments.parts:
        sample = tokenizer.encode(texts.sample_text())[:SAMPLE_TOKENS]
        entrants = [compiled("float32", floats), int8, q8, compiled("int4", floats, weight_format="int4")]
        entrants += [compiled("int4 with sample text", floats, weight_format="int4", sample_tokens=sample)]
        entrants += [q4, llama_entrant(name, "Q4_K_M", cache)]
        tables.append(quality_table(entrants, tokens, max(arguments.threads)))
    return tables


def whisper_table(arguments: argparse.Namespace, cache: Path, scratch: Path) -> Table:
    """30 seconds of sound, and as many tokens as that much speech has. What is heard does not change the work."""
    folder = optimum_folder(arguments.whisper, "automatic-speech-recognition-with-past", cache)
    config = json.loads((folder / "config.json").read_text())
    shape = (1, config["num_mel_bins"], 2 * config["max_source_positions"])
    job = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32), [config["decoder_start_token_id"]], 96
    sources = [folder / whisper.ENCODER, folder / whisper.DECODER]
    table = [[Path(arguments.whisper).name, "Plumb, ms", "ONNX Runtime, ms", "ratio"]]
    for weights in ("float32", "int8"):
        ours = [scratch / f"{source.stem}-{weights}.plumb" for source in sources]
        for source, artifact in zip(sources, ours, strict=True):
            plumbnn.compile(source, artifact, weight_format=None if weights == "float32" else weights)
        theirs = sources if weights == "float32" else list(map(dynamically_quantised, sources))
        for threads in arguments.threads:
            pair = (
                whisper.PlumbWhisper(ours[0], ours[1], threads),
                whisper.OnnxRuntimeWhisper(theirs[0], theirs[1], threads),
            )
            first, second = (it.transcribe(*job) for it in pair)
            if weights == "float32" and first != second:
                raise SystemExit("Plumb's tokens differ from ONNX Runtime's")
            times = np.median([[seconds_of(it.transcribe, *job) for it in pair] for _ in range(arguments.rounds)], 0)
            cells = [f"{seconds * 1000:.0f}" for seconds in times]
            table.append([f"{weights}, threads: {threads}", *cells, f"{times[1] / times[0]:.2f}x"])
    return table


def as_markdown(table: Table) -> str:
    lines = [table[0], ["---"] + ["--:"] * (len(table[0]) - 1), *table[1:]]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_program_flag(parser)
    add = parser.add_argument
    add("--model", default=DEFAULT_MODEL, help="of the Llama family (default: %(default)s)")
    add("--whisper", default="openai/whisper-tiny", help="(default: %(default)s)")
    add("--parts", type=catalog.comma_list, default=list(PARTS), metavar="LIST", help=f"any of {','.join(PARTS)}")
    add("--threads", type=int, nargs="+", default=[1, 2], metavar="N", help="(default: 1 2)")
    add("--rounds", type=int, default=3, help="turns of each runtime (default: %(default)s)")
    add("--zoo", type=Path, default=catalog.DEFAULT_ZOO, metavar="DIR", help="folder of the exported models")
    add("--out", type=Path, default=catalog.REPOSITORY / "build" / "bench", metavar="DIR", help="folder for results")
    arguments = parser.parse_args()
    catalog.require_known(parser, "part", arguments.parts, list(PARTS))
    if min(arguments.rounds, *arguments.threads) <= 0:
        parser.error("--rounds and --threads must be positive")
    telemetry.switch_off(but_download_models=True)
    cache, tables = arguments.zoo / "language", []
    with tempfile.TemporaryDirectory() as scratch:
        if {"speed", "quality"} & set(arguments.parts):
            tables += language_tables(arguments, cache, Path(scratch))
        if "whisper" in arguments.parts:
            tables.append(whisper_table(arguments, cache, Path(scratch)))
    markdown = "\n".join(map(as_markdown, tables))
    print(markdown)
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "language.md").write_text(markdown)
    print(f"results are in {arguments.out}", file=sys.stderr)


if __name__ == "__main__":
    main()
