"""The model that ships in examples/fashion."""

import re

from support.command import ROOT

EXAMPLE = ROOT / "examples" / "fashion"
MODEL = EXAMPLE / "fashion_cnn.onnx"


def test_each_sample_is_classified_as_its_name_says(plumb):
    classes = [re.sub(r"\W", "_", name.lower()) for name in (EXAMPLE / "classes.txt").read_text().splitlines()]
    for model in [MODEL, plumb.compile(MODEL)]:
        report = plumb.json("run", model, "-i", EXAMPLE / "samples", "--std", 255)
        assert report["samples"] == len(list((EXAMPLE / "samples").glob("*.png")))
        for file, ranking in zip(report["files"], report["classes"], strict=True):
            assert classes[ranking[0]].startswith(file.removesuffix(".png"))


def test_it_verifies(plumb):
    sample = EXAMPLE / "samples" / "sneaker.png"
    assert plumb.json("verify", plumb.compile(MODEL), "--against", MODEL, "-i", sample, "--std", 255)["ok"]
