"""Shaders through the compilers of real GPUs, without one. See docs/internals/gpu.md."""
