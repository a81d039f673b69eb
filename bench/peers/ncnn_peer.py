"""ncnn on the CPU, or on Vulkan with a setting such as "fp16 on DEVICE"."""

import re
from typing import Any

import ncnn
import numpy as np
from numpy.typing import NDArray
from outputs import Tensors

from peers import Loaded, Request

REDUCED_PRECISION = (
    "use_fp16_packed",
    "use_fp16_storage",
    "use_fp16_arithmetic",
    "use_bf16_packed",
    "use_bf16_storage",
)


def batch_axes(request: Request) -> dict[str, int]:
    """pnnx records each input's and output's batch axis only in the script that it writes beside the model."""
    script = request.file.with_name("model_ncnn.py").read_text()
    return {name: int(axis) for name, axis in re.findall(r"\b((?:in|out)\d+)\.numpy\(.*?batch_index=(\d+)", script)}


def to_mat(net: Any, name: str, tensor: NDArray[Any], batch_axis: int) -> Any:
    """ncnn reads the indices of an embedding as int32 and everything else as float32."""
    reader = next(net.layers()[blob.consumer] for blob in net.blobs() if blob.name == name)
    values = tensor.astype(np.int32 if reader.type == "Embed" else np.float32)
    return ncnn.Mat(values, batch_index=batch_axis).clone()  # the clone owns its memory


def use_vulkan(net: Any, precision: str, device: str) -> None:
    names = [ncnn.get_gpu_info(index).device_name() for index in range(ncnn.get_gpu_count())]
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = precision == "fp16"
    net.set_vulkan_device(names.index(device))


def load(request: Request) -> Loaded:
    net = ncnn.Net()
    net.opt.num_threads = request.threads
    net.opt.use_vulkan_compute = False
    for option in REDUCED_PRECISION:
        setattr(net.opt, option, request.fp16 and "fp16" in option)
    if request.setting != "default":
        use_vulkan(net, *request.setting.split(" on ", 1))
    if net.load_param(str(request.file)) or net.load_model(str(request.file.with_suffix(".bin"))):
        raise SystemExit(1)  # ncnn has printed the reason

    # pnnx renames the interface and keeps its order.
    axes = batch_axes(request)
    inputs = {f"in{index}": tensor for index, tensor in enumerate(request.inputs.values())}
    feeds = [(name, to_mat(net, name, tensor, axes[name])) for name, tensor in inputs.items()]
    wanted = [f"out{index}" for index in range(len(request.output_shapes))]

    def infer() -> list[tuple[int, Any]]:
        extractor = net.create_extractor()
        for name, mat in feeds:
            extractor.input(name, mat)
        return list(map(extractor.extract, wanted))

    def infer_and_fetch() -> Tensors:
        results = zip(request.output_shapes, wanted, infer(), strict=True)
        return {name: mat.numpy(batch_index=axes[blob]).copy() for name, blob, (status, mat) in results if status == 0}

    return Loaded(infer, infer_and_fetch)
