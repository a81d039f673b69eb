"""The files that the manual's commands name. Nearly all are the example network, or data for it."""

import os
import shutil
import sys

import numpy as np
import onnx
from PIL import Image
from support.caffe_nets import Net, noise
from support.command import PROGRAM, ROOT, save_arrays
from support.manual import lay_out_checkout
from support.onnx_runtime import run_onnx
from support.small_models import echo_model
from support.targets import write_launcher

EXAMPLE = ROOT / "examples" / "fashion"
MODEL = EXAMPLE / "fashion_cnn.onnx"


def add_example(folder):
    shutil.copy(MODEL, folder / "model.onnx")
    shutil.copy(ROOT / "tests" / "compatibility" / "fashion-v1.plumb", folder / "model.plumb")
    shutil.copy(ROOT / "tests" / "compiler/importers/torch" / "fixtures" / "classifier.pt2", folder / "model.pt2")
    pictures = sorted(EXAMPLE.glob("samples/*.png"))
    for name in ("images", "photos"):
        shutil.copytree(EXAMPLE / "samples", folder / name, ignore=shutil.ignore_patterns("LICENSE"))
    for picture in pictures:
        Image.open(picture).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(folder / "photos" / f"other_{picture.name}")
    Image.open(pictures[0]).save(folder / "photo.jpg")

    images = np.float32([np.asarray(Image.open(picture)) for picture in pictures])[:, None] / 255
    classes = (EXAMPLE / "classes.txt").read_text().split()
    np.save(folder / "labels.npy", [classes.index(picture.stem) for picture in pictures])
    np.save(folder / "photo.npy", images[:1])
    for name, count in {"inputs": 1, "test": None}.items():
        save_arrays(folder / f"{name}.npz", {"image": images[:count]})
    save_arrays(folder / "samples.npz", {"image": np.concatenate([images, images[..., ::-1]])})
    add_device_files(folder, images[:1])


def add_device_files(folder, image):
    (probabilities,) = run_onnx(MODEL, {"image": image}).values()
    image.tofile(folder / "image.raw")
    (folder / "input_list.txt").write_text("image:=image.raw\n")
    for name in ("device_outputs", "output/Result_0"):
        (folder / name).mkdir(parents=True)
        probabilities.tofile(folder / name / "probabilities.raw")
    (folder / "test_data_set_0").mkdir()
    for name, array in {"input_0": image, "output_0": probabilities}.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / "test_data_set_0" / f"{name}.pb")


def add_arm_nn_files(folder):
    echo_model(folder / "model.onnx", [1, "rows", "columns"], names=("arg1", "arg2"))
    np.savetxt(folder / "a.txt", np.ones(128 * 50))
    np.savetxt(folder / "b.txt", np.ones(50 * 3))


def add_caffe_files(folder):
    net = Net({"x": noise(1, 3, 8, 8)}).add(
        "Convolution", "convolution_param { num_output: 2 kernel_size: 1 }", [(2, 3, 1, 1), (2,)]
    )
    net.write(folder).rename(folder / "deploy.prototxt")
    (folder / "net.caffemodel").rename(folder / "iter_120000.caffemodel")


def add_damaged_model(folder):
    model = onnx.load(MODEL)
    (stored,) = [tensor for tensor in model.graph.initializer if tensor.name == "top.0.weight"]
    weights = onnx.numpy_helper.to_array(stored).copy()
    weights[5, 0, 1, 1] += 1
    stored.CopyFrom(onnx.numpy_helper.from_array(weights, stored.name))
    onnx.save(model, folder / "damaged.onnx")


def add_dumps(folder):
    """From a runtime that leaves out one ReLU."""
    model = onnx.load(MODEL)
    next(node for node in model.graph.node if node.name == "/Relu_1").op_type = "Identity"
    names = ["/MaxPool_output_0", "/Relu_1_output_0"]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    (folder / "dumps").mkdir()
    for name, array in run_onnx(model, {"image": np.load(folder / "photo.npy")}).items():
        np.save(folder / "dumps" / f"{name.lstrip('/')}.npy", array)


EXTRA_FILES = {
    "other-tools.md": add_arm_nn_files,
    "caffe.md": add_caffe_files,
    "verify.md": add_damaged_model,
    "compare.md": add_dumps,
}


def environment(folder):
    """`plumb` is on the path, and a stand-in for ssh makes this machine the board of any `--target`."""
    board = folder / "board"
    write_launcher(board / "bin" / "ssh", sys.executable, "-S", ROOT / "tests/tools/remote/ssh_stand_in.py")
    return os.environ | {
        "PATH": f"{board / 'bin'}:{PROGRAM.parent}:{os.environ['PATH']}",
        "REAL_SSH": "",
        "BOARD_CACHE": str(board / "cache"),
        "BOARD_PATH": "/usr/bin:/bin",
        "SSH_PID_FILE": str(board / "pids"),
    }


def prepare(folder, page):
    lay_out_checkout(folder)
    add_example(folder)
    if add := EXTRA_FILES.get(page.name):
        add(folder)
