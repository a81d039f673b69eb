"""Finds the pipelines that a program would use on a GPU, and compiles them for it."""

import shutil
import sys
import tempfile
from pathlib import Path

from processes import run_command

from shaders import layers
from shaders.gpus import BUILD, MESA, Gpu, loader_for, run_compiler
from shaders.reports import Report

RECORDER = BUILD / "libshader_recorder.so"
# Under qemu one can take over a minute, and a call has a time limit.
PIPELINES_IN_CALL = 4


class Bench:
    """One GPU. Reports stay beside Mesa, so a pipeline that has not changed is not compiled again."""

    def __init__(self, gpu: Gpu, plumb: Path) -> None:
        self.gpu = gpu
        self._plumb = plumb
        self._folder = MESA / "reports" / gpu.name
        self._folder.mkdir(parents=True, exist_ok=True)
        self._description = self._folder / "gpu"
        self.driver = run_compiler(gpu, self._description)

    def compile_all_of(self, command: list[str], may_fail: bool = False) -> list[Report]:
        # The recorder offers only the extensions that the driver behind it has.
        if self.gpu.has_matrix_units:
            command = [*loader_for("lvp"), *command]
        if may_fail:
            command = ["sh", "-c", '"$@"; true', "sh", *command]
        with tempfile.TemporaryDirectory() as scratch:
            settings = {
                "RECORDER_GPU": self._description,
                "RECORDER_FOLDER": scratch,
                "PLUMB_CACHE_DIR": scratch,
                "PLUMB_VULKAN_LIBRARY": RECORDER,
                "NCNN_VULKAN_DRIVER": RECORDER,
            }
            run_command(["env", *(f"{name}={value}" for name, value in settings.items()), *command])
            pipelines = [Path(shutil.copy(file, self._folder)) for file in sorted(Path(scratch).glob("*.pipeline"))]
        reports = {file: file.with_suffix(".pipeline.txt") for file in pipelines}
        new = [file for file in pipelines if not reports[file].exists()]
        for first in range(0, len(new), PIPELINES_IN_CALL):
            run_compiler(self.gpu, self._description, new[first : first + PIPELINES_IN_CALL])
        return [Report.read(path) for path in reports.values()]

    def plumb_model(self, model: Path, precision: str, *flags: str) -> list[Report]:
        command = [str(self._plumb), "run", str(model), "-b", "vulkan", "--precision", precision]
        return self.compile_all_of([*command, *flags])

    def plumb_layer(self, layer: str, precision: str) -> list[Report]:
        with tempfile.TemporaryDirectory() as scratch:
            model = Path(scratch) / "layers.onnx"
            layers.write_onnx(layers.LAYERS[layer], precision, model)
            return self.plumb_model(model, "fp16" if precision == "fp16" else "fp32", "--no-fallback")

    def ncnn_layer(self, layer: str, precision: str) -> list[Report]:
        return self.compile_all_of([sys.executable, layers.__file__, layer, precision])


def fewest_slots(reports: list[Report]) -> float | None:
    return min(filter(None, (report.adreno_slots() for report in reports)), default=None)
