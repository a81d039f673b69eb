"""The parts of the benchmark of language and speech models."""

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
