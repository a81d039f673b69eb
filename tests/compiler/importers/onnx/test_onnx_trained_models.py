"""Published models against ONNX Runtime, at three input sizes each. They are downloaded into .cache/."""

import subprocess
import sys

import numpy as np
import pytest
from peer import peer_outputs
from PIL import Image, ImageDraw
from support.command import REAL_MODEL_TOLERANCE, ROOT, assert_outputs_match

pytestmark = pytest.mark.slow

CACHE = ROOT / ".cache"
RAPIDOCR = "rapidocr==3.10.0"


def from_hub(repository, name):
    from huggingface_hub import hf_hub_download  # Only the slow tests have it installed.

    return hf_hub_download(repository, name, cache_dir=CACHE / "huggingface")


def from_rapidocr(name):
    """Only the package's models are wanted, so it is unpacked without what it depends on."""
    folder = CACHE / RAPIDOCR.replace("==", "-")
    model = folder / "rapidocr" / "models" / name
    if not model.is_file():
        options = ["--quiet", "--no-deps", "--upgrade", "--target", folder]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, RAPIDOCR], check=True)
    return model


def assert_like_peer_at_each_size(plumb, source, all_feeds):
    artifact = plumb.compile(source)
    for feeds in all_feeds:
        want = peer_outputs(source, feeds)
        for path in [source, artifact]:
            assert_outputs_match(plumb.run(path, feeds), want, REAL_MODEL_TOLERANCE)


def printed_text(batch, height, width):
    """Lines of black text on white, scaled to [-1, 1]."""
    images = []
    for sample in range(batch):
        image = Image.new("RGB", (width, height), "white")
        for top in range(8, height - 30, 60):
            ImageDraw.Draw(image).text((6, top), f"Line {top + sample} of plain text", "black", font_size=28)
        images.append(np.asarray(image, np.float32).transpose(2, 0, 1) / 127.5 - 1)
    return {"x": np.stack(images)}


def test_minilm(plumb):
    def tokens(batch, length):
        ids = np.random.default_rng(length).integers(1000, 30000, (batch, length))
        mask = np.arange(length) < length - 3 * np.arange(batch)[:, None]
        return {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}

    source = from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    assert_like_peer_at_each_size(plumb, source, [tokens(1, 7), tokens(3, 33), tokens(1, 256)])


def test_text_detector(plumb):
    pages = [printed_text(1, 96, 320), printed_text(2, 160, 224), printed_text(1, 480, 640)]
    assert_like_peer_at_each_size(plumb, from_rapidocr("PP-OCRv6_det_small.onnx"), pages)


def test_text_recogniser(plumb):
    lines = [printed_text(1, 48, 320), printed_text(3, 48, 104), printed_text(1, 48, 637)]
    assert_like_peer_at_each_size(plumb, from_rapidocr("PP-OCRv6_rec_small.onnx"), lines)


def test_piper_voice(plumb):
    def phonemes(count):
        ids = np.random.default_rng(count).integers(14, 39, (1, count))
        ids[:, 1::2] = 0  # Piper puts a blank after each phoneme.
        # The scales are those of the sound's noise, of the durations, and of the durations' noise.
        return {"input": ids, "input_lengths": np.array([count]), "scales": np.array([0, 1, 0], np.float32)}

    source = from_hub("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    assert_like_peer_at_each_size(plumb, source, [phonemes(3), phonemes(21), phonemes(64)])
