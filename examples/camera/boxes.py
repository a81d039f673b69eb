"""boxes.py MODEL.plumb FRAMES.nv12: prints the objects that FastestDet finds in each NV12 frame of 1280x720."""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import plumbnn

WIDTH, HEIGHT = 1280, 720
CELL_SIZE, LEAST_SCORE, MOST_OVERLAP = 16, 0.6, 0.45
Floats = NDArray[np.float32]


def decode(grid: Floats, to_frame: Floats) -> Floats:
    """From [5 + classes, rows, columns] to rows of class, score, left, top, right and bottom."""
    scores = grid[0] ** 0.6 * grid[5:].max(0) ** 0.4
    rows, columns = np.nonzero(scores >= LEAST_SCORE)
    cells = grid[:, rows, columns].T
    centres = np.column_stack([columns, rows]) + np.tanh(cells[:, 1:3])
    sizes = np.array([grid.shape[2], grid.shape[1]]) / (1 + np.exp(-cells[:, 3:5]))
    corners = (CELL_SIZE * (centres + half * sizes) for half in (-0.5, 0.5))
    in_frame = (np.clip(corner * to_frame[:2] + to_frame[2:], 0, (WIDTH, HEIGHT)) for corner in corners)
    return np.column_stack([cells[:, 5:].argmax(1), scores[rows, columns], *in_frame]).astype(np.float32)


def overlap(a: Floats, b: Floats) -> float:
    common = np.prod(np.maximum(np.minimum(a[4:], b[4:]) - np.maximum(a[2:4], b[2:4]), 0))
    return float(common / max(np.prod(a[4:] - a[2:4]) + np.prod(b[4:] - b[2:4]) - common, 1))


def suppress(boxes: Floats) -> list[Floats]:
    """Non-maximum suppression: of the boxes of one class that overlap, the best stays."""
    kept: list[Floats] = []
    for box in boxes[np.argsort(-boxes[:, 1], kind="stable")]:
        if not any(box[0] == better[0] and overlap(box, better) > MOST_OVERLAP for better in kept):
            kept.append(box)
    return kept


def main(model: str, frames: str) -> None:
    session = plumbnn.Session(model)
    with Path(frames).open("rb") as file:
        for number, frame in enumerate(iter(lambda: file.read(WIDTH * HEIGHT * 3 // 2), b"")):
            if len(frame) < WIDTH * HEIGHT * 3 // 2:
                sys.exit("error: the file ends inside a frame")
            grid, to_frame = session.run(np.frombuffer(frame, np.uint8).reshape(1, -1, WIDTH)).values()
            for label, score, *edges in suppress(decode(grid[0], to_frame)):
                print(f"frame {number}: class {label:.0f}, score {score:.2f}, box", *(f"{edge:.0f}" for edge in edges))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: boxes.py MODEL.plumb FRAMES.nv12")
    main(*sys.argv[1:])
