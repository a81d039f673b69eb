"""Times the way from an NV12 frame to a network's input on one thread, beside OpenCV."""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray
from side_by_side import least_seconds

import plumbnn

SIDE = 640
FRAMES = [(640, 480), (1280, 720), (1920, 1080), (3840, 2160)]


def session_for(resize: str, folder: Path) -> plumbnn.Session:
    """Its network does nothing, so its output is what a network's input would be."""
    image = f"float[1,3,{SIDE},{SIDE}]"
    text = f'<ir_version: 8, opset_import: ["": 17]> echo ({image} x) => ({image} y) {{ y = Identity(x) }}'
    artifact = folder / f"{resize}.plumb"
    model = onnx.parser.parse_model(text).SerializeToString()
    plumbnn.compile(model, artifact, input_format="nv12-video", resize=resize, std=255)
    return plumbnn.Session(artifact, threads=1)


def by_opencv(frame: NDArray[np.uint8], resize: str) -> NDArray[np.float32]:
    rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12)
    height = SIDE if resize == "stretch" else round(SIDE * rgb.shape[0] / rgb.shape[1])
    image = cv2.resize(rgb, (SIDE, height))
    if bar := (SIDE - height) // 2:
        image = cv2.copyMakeBorder(image, bar, bar, 0, 0, cv2.BORDER_CONSTANT, value=(114, 114, 114))
    return np.asarray(cv2.dnn.blobFromImage(image, 1 / 255), np.float32)


def print_row(session: plumbnn.Session, resize: str, width: int, height: int, seconds: float) -> None:
    frame = np.random.default_rng(0).integers(0, 256, (1, height * 3 // 2, width), np.uint8)
    difference = 255 * np.abs(session.run(frame)["y"] - by_opencv(frame[0], resize)).max()
    ours, theirs = least_seconds([lambda: session.run(frame), lambda: by_opencv(frame[0], resize)], seconds)
    print(f"| {width}x{height} | {resize} | {ours * 1e3:.2f} | {theirs * 1e3:.2f} | {difference:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1, help="of timing for each row")
    seconds = parser.parse_args().seconds
    cv2.setNumThreads(1)
    print("| frame | resize | Plumb, ms | OpenCV, ms | largest difference, grey levels |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for resize in ("letterbox", "stretch"):
            session = session_for(resize, Path(folder))
            for width, height in FRAMES:
                print_row(session, resize, width, height, seconds)


if __name__ == "__main__":
    main()
