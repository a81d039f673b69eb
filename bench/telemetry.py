"""Keeps the other runtimes off the network."""

import os
import sys

# Importing either one reports to its vendor; their users carry on without them when the import fails.
REPORTING_MODULES = ("openvino_telemetry", "MNN.tools.utils.log")


def switch_off(but_download_models: bool = False) -> None:
    """Call before importing a runtime: ONNX Runtime and OpenVINO send their first event while they load."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if not but_download_models:
        os.environ["HF_HUB_OFFLINE"] = "1"
    for module in REPORTING_MODULES:
        sys.modules[module] = None  # type: ignore[assignment]  # None makes `import` raise ImportError
