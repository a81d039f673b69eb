"""The parts of the benchmark of language and speech models."""
