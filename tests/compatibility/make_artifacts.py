"""make_artifacts.py FOLDER [SET...]: writes sample artifacts of $PLUMB's format version, with others' answers to them.

Run it once for each format version, and never replace a file that is committed. It needs dataset-fashion-mnist.
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

sys.path.append(str(Path(__file__).resolve().parents[1]))

from sample_models import MODELS
from support import tflite_files as tflite
from support.command import ROOT, Plumb, save_arrays
from support.installed import build_snake
from support.onnx_runtime import run_onnx
from support.small_models import cnn_model

EXAMPLE = ROOT / "examples" / "fashion" / "fashion_cnn.onnx"
IMAGES = Path("/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz")


def publish(plumb, folder, name, sources, flags, inputs, expected):
    plumb("compile", *sources, "-o", "made.plumb", *flags)
    content = (plumb.folder / "made.plumb").read_bytes()
    stem = f"{name}-v{int.from_bytes(content[8:12], 'little')}"
    with (folder / f"{stem}.plumb").open("xb") as file:
        file.write(content)
    save_arrays(folder / f"{stem}.inputs.npz", inputs)
    save_arrays(folder / f"{stem}.expected.npz", expected)
    models = ",\n".join(json.dumps(model) for model in plumb.json("info", "made.plumb")["models"])
    (folder / f"{stem}.models.json").write_text(f"[\n{models}\n]\n")


def publish_example(plumb, folder):
    pixels = np.frombuffer(gzip.decompress(IMAGES.read_bytes()), np.uint8, 256 * 28 * 28, 16).reshape(-1, 1, 28, 28)
    images = pixels.astype(np.float32) / 255
    expected = run_onnx(EXAMPLE, {"image": images[:4]})
    publish(plumb, folder, "fashion", [EXAMPLE], [], {"image": images[:4]}, expected)

    camera = {"image": pixels[:4].reshape(-1, 28, 28, 1)}
    save_arrays(plumb.folder / "calibration.npz", {"image": images[4:]})
    save_arrays(plumb.folder / "camera.npz", camera)
    flags = ["--int8", "--calibration", "calibration.npz", "--input-format", "gray8", "--std", "255"]
    publish(plumb, folder, "fashion-int8", [EXAMPLE], [*flags, "--self-test", "camera.npz"], camera, expected)


def onnx_samples(work):
    """Each sample's file, inputs and answers. An initializer that is declared without values gets random ones."""
    random = np.random.default_rng(0)
    for name, (text, weights, inputs) in MODELS.items():
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20, "com.microsoft": 1]> {name} {text}')
        for weight, shape in weights.items():
            values = random.normal(0, 0.3, shape).astype(np.float32)
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, weight))
        onnx.save(model, work / f"{name}.onnx")
        yield work / f"{name}.onnx", inputs, run_onnx(work / f"{name}.onnx", inputs)


def tflite_samples(work):
    """What only TFLite has: a quantised interface with second names, and a variable, here over two runs."""
    signed = tflite.new_graph()
    levels = tflite.fed(tflite.noise(1, 3, 4, 2, dtype="int8"), scale=0.05, zero_point=3)
    mean = signed.op("MEAN", [levels, tflite.const([1, 2])], tflite.Tensor("int8", 0.02, -5), tflite.options("Reducer"))
    signed.give(signed.op("TANH", [mean], tflite.Tensor("int8", 1 / 128))).sign("serving_default", ["levels"], ["y"])

    stream = tflite.new_graph()
    start = stream.subgraph()

    def handle(graph):
        table = tflite.options("VarHandle", container="", sharedName="total")
        return graph.op("VAR_HANDLE", [], tflite.Tensor("resource", shape=()), table)

    start.op("ASSIGN_VARIABLE", [handle(start), tflite.const(tflite.noise(1, 3, seed=1))], [])
    stream.op("CALL_ONCE", [], [], tflite.options("CallOnce", initSubgraphIndex=start.index))
    variable = handle(stream)
    total = stream.op("ADD", [stream.op("READ_VARIABLE", [variable]), tflite.noise(1, 3)])
    stream.op("ASSIGN_VARIABLE", [variable, total], [])
    stream.give(total)

    for name, graph, count in (("signed", signed, 1), ("stream", stream, 2)):
        path = graph.save(work).rename(work / f"{name}.tflite")
        runs = tflite.litert_runs(path, [graph.samples] * count)
        yield path, graph.samples, {output: np.concatenate([run[output] for run in runs]) for output in runs[0]}


def publish_samples(plumb, folder):
    samples = [*onnx_samples(plumb.folder), *tflite_samples(plumb.folder)]
    inputs = {f"{path.stem}/{name}": array for path, arrays, _ in samples for name, array in arrays.items()}
    expected = {f"{path.stem}/{name}": array for path, _, arrays in samples for name, array in arrays.items()}
    publish(plumb, folder, "samples", [path for path, _, _ in samples], [], inputs, expected)


def publish_custom(plumb, folder):
    text = "snake (float[n,8] x) => (float[n,8] y) { y = com.example.Snake <frequency = 2.0> (x) }"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20, "com.example": 1]> {text}')
    onnx.save(model, plumb.folder / "snake.onnx")
    x = tflite.noise(3, 8)
    flags = ["--plugin", build_snake(plumb.folder)]
    publish(plumb, folder, "custom", ["snake.onnx"], flags, {"x": x}, {"y": x + np.sin(2 * x) ** 2 / 2})


def publish_blob(plumb, folder):
    model = cnn_model(plumb.folder / "cnn.onnx", layers=1)
    inputs = {"image": tflite.noise(1, 8, 12, 10)}
    publish(
        plumb, folder, "blob", [model], ["-b", "vulkan", "--shape", "image=1x8x12x10"], inputs, run_onnx(model, inputs)
    )


def publish_half_away(plumb, folder):
    """With these scales the result is a quarter of each sum, so one sum in four is a tie."""
    weights = tflite.const(tflite.noise(16, 2, dtype="int8") // 32, scale=0.5)
    inputs = [tflite.fed(tflite.noise(8, 2, dtype="int8") // 2, scale=0.5), weights, None]
    graph = tflite.one_op("FULLY_CONNECTED", inputs, tflite.Tensor("int8", 1.0), tflite.options("FullyConnected"))
    path = graph.save(plumb.folder)
    publish(plumb, folder, "half-away", [path], [], graph.samples, tflite.litert_runs(path, [graph.samples])[0])


SETS = {
    "samples": publish_samples,
    "fashion": publish_example,
    "custom": publish_custom,
    "blob": publish_blob,
    "half-away": publish_half_away,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        for name in sys.argv[2:] or SETS:
            SETS[name](Plumb(Path(work)), Path(sys.argv[1]))
