"""Builds the benchmark's models and writes each runtime's files for them."""
