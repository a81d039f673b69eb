"""Trained language and speech models against PyTorch, by each road that users take."""

import os
import subprocess
from pathlib import Path

import pytest
from support.command import BENCH_PYTHON, ROOT, SHARED
from support.package import PACKAGE_PATH

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not BENCH_PYTHON.exists(), reason="needs the benchmark's environment: run `bench/setup.sh .cache/bench-env`"
    ),
]

CHECKS = Path(__file__).with_name("with_transformers.py")
EXAMPLES = ROOT / "examples" / "language"
SMOLLM, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
FLAN, WHISPER = "google/flan-t5-small", "openai/whisper-tiny"


def run(*arguments, paths=(), **options):
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, [*paths, PACKAGE_PATH, ROOT / "bench"])),
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    command = [BENCH_PYTHON, *arguments]
    return subprocess.run(command, env=environment, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.mark.parametrize(
    ("name", "road"),
    [
        *((SMOLLM, road) for road in ("transformers", "static-cache", "optimum", "genai")),
        *((GPT2, road) for road in ("transformers", "optimum")),
    ],
)
def test_greedy_tokens_are_pytorchs(name, road):
    run(CHECKS, "decoder", name, road)


@pytest.mark.parametrize("road", ["transformers", "optimum"])
@pytest.mark.parametrize("name", [FLAN, WHISPER])
def test_greedy_tokens_after_an_encoder_are_pytorchs(name, road):
    run(CHECKS, "encoder_decoder", name, road)


@pytest.mark.parametrize("bits", ["4", "8"])
def test_torchaos_weights_stay_compressed(bits):
    run(CHECKS, "torchao_weights", bits)


def test_optimum_generates_on_plumb():
    run(CHECKS, "ort_model", SMOLLM, paths=[BENCH_PYTHON.parent.parent / "optimum"])


def test_the_chat_remembers_its_turns(tmp_path):
    turns = "What is the capital of France?\nWhich river flows through that city?\n"
    first, second = run(EXAMPLES / "chat.py", SMOLLM, "--temperature", "0", input=turns, cwd=tmp_path).split("> ")[1:3]
    assert "Paris" in first
    assert "Seine" in second


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared test data")
def test_the_transcriber_hears_a_word(tmp_path):
    heard = run(EXAMPLES / "transcribe.py", WHISPER, SHARED / "media" / "yes_1000ms.wav", cwd=tmp_path)
    assert heard.strip(" .!\n").lower() == "yes"
