"""Three like convolutions in a row, for Plumb and for ncnn. As a program, it runs ncnn's on Vulkan."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

COUNT = 3


@dataclass(frozen=True)
class Layer:
    channels: int
    kernel: int
    stride: int
    side: int


# With a stride of 1, ncnn would take Winograd, whose multiply-adds count for more.
LAYERS = {"1x1": Layer(256, 1, 1, 56), "3x3": Layer(128, 3, 2, 224)}
PRECISIONS = ("fp32", "fp16", "int8")


def write_onnx(layer: Layer, precision: str, path: Path) -> None:
    import onnx
    from onnx import helper, numpy_helper

    shape = (layer.channels, layer.channels, layer.kernel, layer.kernel)
    weights = np.random.default_rng(0).normal(0, 0.03, shape).astype(np.float32)
    operator, operands, element = "Conv", ["w"], onnx.TensorProto.FLOAT
    if precision == "int8":
        operator, element = "QLinearConv", onnx.TensorProto.INT8
        operands = ["scale", "zero", "w", "scale", "zero", "scale", "zero"]
        weights = (weights * 500).astype(np.int8)
    stored: dict[str, NDArray[Any]] = {"w": weights, "scale": np.array(0.01, np.float32), "zero": np.array(0, np.int8)}
    window = {"strides": [layer.stride] * 2, "pads": [layer.kernel // 2] * 4}
    graph = helper.make_graph(
        [helper.make_node(operator, [f"x{i}", *operands], [f"x{i + 1}"], **window) for i in range(COUNT)],  # type: ignore[arg-type]
        "layers",
        [helper.make_tensor_value_info("x0", element, [1, layer.channels, layer.side, layer.side])],
        [helper.make_tensor_value_info(f"x{COUNT}", element, None)],
        [numpy_helper.from_array(array, name) for name, array in stored.items() if name in operands],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def run_ncnn(layer: Layer, precision: str) -> None:
    import ncnn

    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = precision != "fp32"
    net.opt.use_int8_packed = net.opt.use_int8_storage = net.opt.use_int8_arithmetic = True
    settings = f"0={layer.channels} 1={layer.kernel} 3={layer.stride} 4={layer.kernel // 2}"
    settings += f" 6={(layer.channels * layer.kernel) ** 2} 8={101 if precision == 'int8' else 0}"
    lines = ["7767517", f"{COUNT + 1} {COUNT + 1}", "Input x0 0 1 x0"]
    lines += [f"Convolution c{i} 1 1 x{i} x{i + 1} {settings}" for i in range(COUNT)]
    net.load_param_mem("\n".join(lines) + "\n")
    net.load_model(ncnn.DataReaderFromEmpty())
    with net.create_extractor() as extractor:
        extractor.input("x0", ncnn.Mat(layer.side, layer.side, layer.channels))
        status, _ = extractor.extract(f"x{COUNT}")
    net.clear()
    sys.exit(status)


if __name__ == "__main__":
    run_ncnn(LAYERS[sys.argv[1]], sys.argv[2])
