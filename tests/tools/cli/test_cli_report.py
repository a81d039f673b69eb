"""`--report` writes one page that needs nothing else, and shows names as text."""

import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest
from support.command import save_arrays
from support.small_models import cnn_model

NAME = '</title><script>alert("&")</script>'


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(markup[markup.index("<body>") :])

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.texts += [data.strip()] if data.strip() else []


def renamed_model(path, damaged=None):
    model = onnx.load(cnn_model(path, damaged=damaged))
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = [NAME if name == "relu2_out" else name for name in names]
    onnx.save(model, path)
    return path


@pytest.fixture
def pages(plumb, tmp_path):
    """Each kind of page, with its first line and some that it must have."""
    source, damaged = renamed_model(tmp_path / "cnn.onnx"), renamed_model(tmp_path / "damaged.onnx", 2)
    inputs = {"image": np.random.default_rng(0).normal(size=(1, 8, 12, 10)).astype(np.float32)}
    save_arrays(tmp_path / "device.npz", {"relu3_out": plumb.run(source, inputs)["relu3_out"].clip(0, 1)} | inputs)
    plumb("verify", source, "-b", "cpu", "--report", "pass.html")
    plumb("verify", damaged, "--against", source, "-b", "cpu", "--report", "fail.html", status=1)
    plumb("verify", source, "--compare", "device.npz", "--report", "compare.html", status=1)
    plumb("bench", source, "--profile", "--runs", 3, "--report", "bench.html")
    save_arrays(tmp_path / "samples.npz", {"image": np.random.default_rng(1).normal(size=(16, 8, 12, 10))})
    plumb.compile(source, "--int8", "--calibration", "samples.npz", "--io", "int8", "--report", "int8.html")
    return {
        "int8.html": ("PASS", ["Interface", "Error by depth", "conv2"]),
        "pass.html": ("PASS", ["Interface", "Error by depth on cpu", "Time per layer", "Memory over time"]),
        "fail.html": ("FAIL", [f"The first bad tensor: {NAME}", "wrong graph"]),
        "compare.html": ("FAIL", ["saturation", "The first bad tensor: relu3_out"]),
        "bench.html": (" ms", ["Time per layer", "Memory over time"]),
    }


def check(markup, verdict, lines):
    page = Page(markup)
    assert page.texts[0].endswith(verdict) and set(lines) <= set(page.texts)
    assert "svg" in page.tags and "script" not in page.tags and not page.attributes & {"src", "href"}
    assert "nan" not in markup


def test_pages_begin_with_the_verdict(pages, tmp_path):
    for name, (verdict, lines) in pages.items():
        check((tmp_path / name).read_text(), verdict, lines)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_pages_render_in_chromium(pages, tmp_path):
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path / 'profile'}"]
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    for name, (verdict, lines) in pages.items():
        picture = tmp_path / f"{name}.png"
        output = ["--window-size=1100,1900", f"--screenshot={picture}", "--dump-dom", (tmp_path / name).as_uri()]
        result = subprocess.run([*browser, *offline, *output], capture_output=True, text=True, check=True, timeout=120)
        check(result.stdout, verdict, lines)
        assert picture.stat().st_size > 30_000, "a blank page compresses to less"
