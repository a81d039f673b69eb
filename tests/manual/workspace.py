"""The files that the manual's commands name. Nearly all are the example network, or data for it."""

import shutil

import numpy as np
import onnx
from PIL import Image
from support.caffe_nets import Net, noise
from support.command import ROOT, save_arrays
from support.manual import lay_out_checkout
from support.onnx_runtime import run_onnx
from support.small_models import echo_model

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


def prepare(folder, page):
    lay_out_checkout(folder)
    add_example(folder)
    if add := {"other-tools.md": add_arm_nn_files, "caffe.md": add_caffe_files}.get(page.name):
        add(folder)
