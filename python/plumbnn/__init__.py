"""Plumb compiles, runs and checks neural networks.

import plumbnn

session = plumbnn.Session("model.onnx")
outputs = session.run(image)
"""

from . import _native
from ._compile import compile, devices, info
from ._errors import AccuracyError, Error, PlumbWarning
from ._generator import Generator
from ._model import Model, TensorInfo
from ._session import Layer, Outputs, Runtime, Session
from ._verify import Report, verify

__version__: str = _native.version
__all__ = [
    "AccuracyError",
    "Error",
    "Generator",
    "Layer",
    "Model",
    "Outputs",
    "PlumbWarning",
    "Report",
    "Runtime",
    "Session",
    "TensorInfo",
    "compile",
    "devices",
    "info",
    "verify",
]

# Tracebacks and pickles then name the public home, and the private modules are free to change.
for _name in __all__:
    globals()[_name].__module__ = __name__
