"""int8 on trained models and real data."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.command import ROOT, load_arrays
from support.onnx_runtime import run_onnx, sqnr

FASHION = Path("/usr/share/datasets/fashion-mnist")


def test_policy_keeps_its_interface_and_floor(plumb, shared):
    case = shared / "cases" / "seed_policy_dynamic_batch"
    artifact = plumb.compile(case / "model.onnx", "--int8", "--calibration", case / "calibration.npz", "--min-sqnr", 30)
    source, made = (plumb.json("info", path)["models"][0] for path in (case / "model.onnx", artifact))
    assert (made["inputs"], made["outputs"]) == (source["inputs"], source["outputs"])
    assert any(layer["precision"] == "int8" for layer in made["int8"]["layers"])
    assert sqnr(plumb.run(artifact, case / "inputs.npz")["action"], load_arrays(case / "expected.npz")["action"]) > 27


def test_ultraface_finds_the_astronaut(plumb, shared, tmp_path):
    (tmp_path / "photos").mkdir()
    rng = np.random.default_rng(0)
    for i in range(24):
        photo = Image.open(shared / "media" / ("astronaut.png", "chelsea.png", "coffee.png")[i % 3]).convert("RGB")
        left, top = rng.integers(0, 100), rng.integers(0, 50)
        photo.crop((left, top, photo.width - rng.integers(0, 100), photo.height)).save(tmp_path / "photos" / f"{i}.jpg")
    folder = shared / "models" / "ultraface_onnx"
    flags = ("--int8", "--calibration", "photos", "--mean", 127, "--std", 128)
    got = plumb.run(plumb.compile(folder / "version-RFB-320.onnx", *flags), folder / "inputs.npz")
    want = load_arrays(folder / "expected.npz")
    a, b = (outputs["boxes"][0, outputs["scores"][0, :, 1].argmax()] for outputs in (got, want))
    overlap = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    assert overlap / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - overlap) > 0.9
    assert got["scores"][0, :, 1].max() > 0.99


def fashion_file(name, header):
    return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header)


@pytest.mark.skipif(not FASHION.is_dir(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_cnn_keeps_its_accuracy(plumb, tmp_path):
    for name, file, count in (
        ("train", "train-images-idx3-ubyte.gz", 500),
        ("test", "t10k-images-idx3-ubyte.gz", 10000),
    ):
        np.savez(tmp_path / name, image=fashion_file(file, 16).reshape(-1, 1, 28, 28)[:count] / np.float32(255))
    np.save(tmp_path / "labels", fashion_file("t10k-labels-idx1-ubyte.gz", 8).astype(np.int64))
    artifact = plumb.compile(ROOT / "examples" / "fashion" / "fashion_cnn.onnx", "--int8", "--calibration", "train.npz")
    result = plumb.json("run", artifact, "-i", "test.npz", "--labels", "labels.npy")
    assert result["accuracy"]["top1"] > 0.921 - 0.005


def tokenised(sentences, vocabulary, length=24):
    """Whole words only, which is enough for plain English."""
    ids = np.zeros((len(sentences), length), np.int64)
    for row, sentence in zip(ids, sentences, strict=True):
        words = [vocabulary[word] for word in re.findall(r"\w+|[,.]", sentence.lower()) if word in vocabulary]
        tokens = [vocabulary["[CLS]"], *words[: length - 2], vocabulary["[SEP]"]]
        row[: len(tokens)] = tokens
    return {"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}


@pytest.mark.slow
def test_minilm_embeddings_keep_their_direction(plumb, tmp_path):
    download = pytest.importorskip("huggingface_hub").hf_hub_download
    model = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    words = Path(download("sentence-transformers/all-MiniLM-L6-v2", "vocab.txt")).read_text().split("\n")
    vocabulary = {word: i for i, word in enumerate(words)}

    def sentences_of(licence):
        text = Path("/usr/share/common-licenses", licence).read_text()
        return [sentence for sentence in text.split(". ") if len(sentence.split()) > 5]

    np.savez(tmp_path / "text.npz", **tokenised(sentences_of("GPL-3")[:40], vocabulary))
    everyday = ["A cat sleeps on the warm roof.", "The train to Paris leaves at noon.", "I love green tea."]
    unseen = tokenised(everyday + sentences_of("Apache-2.0")[:13], vocabulary)
    artifact = plumb.compile(model, "--int8", "--calibration", "text.npz")
    got, want = (
        (outputs["last_hidden_state"] * unseen["attention_mask"][..., None]).sum(1)
        for outputs in (plumb.run(artifact, unseen), run_onnx(model, unseen))
    )
    cosines = (got * want).sum(1) / np.linalg.norm(got, axis=1) / np.linalg.norm(want, axis=1)
    assert cosines.min() > 0.99, cosines
