"""Exceptions and warnings."""

import importlib
import sys
import warnings
from types import FrameType, ModuleType
from typing import Any


class Error(RuntimeError):
    """The text names the file, node or tensor at fault.

    `code` is "invalid_argument", "invalid_model", "unsupported", "io", "limit_exceeded", "device", "cancelled" or
    "internal".
    """

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message)
        self.code = code


class AccuracyError(Error):
    """No choice of int8 layers keeps the accuracy floor. `report` describes the model with all of them in int8."""

    def __init__(self, message: str, report: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.report = report or {}


class PlumbWarning(UserWarning):
    """A skipped backend, a fallback, or an option without effect."""


def warn(message: str) -> None:
    """Blames the first caller outside the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PlumbWarning, stacklevel=level)


def import_optional(module: str, package: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}; install it with: pip install {package}", name=error.name) from None
