"""Drives tests/libraries/run_artifact.cc, which has the runtime library alone."""

import io
import subprocess

import numpy as np


def encode(name, array):
    line = " ".join(map(str, [len(name.encode()), array.dtype.name, array.ndim, *array.shape]))
    return f"{line}\n{name}".encode() + array.tobytes()


def run_on_device(runner, artifact, inputs, *flags):
    request = b"".join(encode(name, array) for name, array in inputs.items())
    result = subprocess.run([*runner, artifact, *flags], input=request, capture_output=True, timeout=600)
    assert result.returncode == 0, result.stderr.decode()
    stream, outputs = io.BytesIO(result.stdout), {}
    while line := stream.readline():
        name_bytes, dtype, _, *extents = line.decode().split()
        name = stream.read(int(name_bytes)).decode()
        array = np.empty([int(extent) for extent in extents], dtype)
        outputs[name] = np.frombuffer(stream.read(array.nbytes), dtype).reshape(array.shape)
    return outputs
