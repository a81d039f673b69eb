"""The models of the `mediapipe` package against LiteRT's reference kernels. They are downloaded into .cache/."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest
from support.command import REAL_MODEL_TOLERANCE, ROOT, assert_outputs_match
from support.tflite_files import OpResolverType, interpreter_for, litert_runs

pytestmark = pytest.mark.slow

# The last releases hold no models.
MEDIAPIPE = "mediapipe==0.10.14"
MODELS = [
    "face_detection_full_range_sparse",
    "face_detection_short_range",
    "face_landmark",
    "hand_landmark_full",
    "hand_landmark_lite",
    "hand_recrop",
    "iris_landmark",
    "palm_detection_full",
    "palm_detection_lite",
    "pose_detection",
    "pose_landmark_full",
    "selfie_segmentation",
    "selfie_segmentation_landscape",
]


def from_mediapipe(name, folder):
    cache = ROOT / ".cache" / MEDIAPIPE.replace("==", "-")
    if not any(cache.glob("*.whl")):
        options = ["--quiet", "--no-deps", "--dest", cache]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, MEDIAPIPE], check=True)
    with zipfile.ZipFile(next(cache.glob("*.whl"))) as wheel:
        return wheel.extract(next(each for each in wheel.namelist() if each.endswith(f"/{name}.tflite")), folder)


@pytest.mark.parametrize("name", MODELS)
def test_mediapipe_model(plumb, tmp_path, name):
    source = from_mediapipe(name, tmp_path)
    (declared,) = interpreter_for(source).get_input_details()
    inputs = {declared["name"]: np.random.default_rng(0).random(declared["shape"], np.float32)}
    # Of LiteRT's kernels, only XNNPACK has the custom operator of the segmenters.
    resolver = OpResolverType.AUTO if name.startswith("selfie") else OpResolverType.BUILTIN_REF
    (want,) = litert_runs(source, [inputs], resolver)
    for path in [source, plumb.compile(source)]:
        assert_outputs_match(plumb.run(path, inputs), want, REAL_MODEL_TOLERANCE)


def test_custom_operators_are_refused_by_name(plumb, tmp_path):
    message = plumb.error("run", from_mediapipe("face_landmark_with_attention", tmp_path))
    for name in ("Landmarks2TransformMatrix", "TransformTensorBilinear", "TransformLandmarks"):
        assert name in message
