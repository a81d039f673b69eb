"""`--report` writes one page that needs nothing else, and shows names as text."""

import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest
from onnx import helper
from support.command import save_arrays
from support.real_models import every_tensor
from support.small_models import cnn_model, declare, save_model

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
        "compare.html": ("FAIL", ["saturation", "The graph", "The first bad tensor: relu3_out"]),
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
    assert "12 high and 10 wide" in (tmp_path / "compare.html").read_text()


def rendered(page):
    """The document once its script has run. A picture of it is left beside the page."""
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={page.parent / 'profile'}"]
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    output = ["--window-size=1100,1900", f"--screenshot={page}.png", "--dump-dom", page.as_uri()]
    return subprocess.run([*browser, *offline, *output], capture_output=True, text=True, check=True, timeout=120).stdout


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_graph_of_1000_nodes_opens_at_its_fault_and_can_be_searched(plumb, tmp_path):
    rng, nodes, weights = np.random.default_rng(0), [], {}
    for i in range(334):
        weights[f"w{i}"] = rng.normal(0, 0.02, (4, 4, 3, 3)).astype(np.float32)
        nodes += [
            helper.make_node("Conv", [f"x{i}", f"w{i}"], [f"sum{i}"], f"conv{i}", pads=[1] * 4),
            helper.make_node("Tanh", [f"sum{i}"], [f"flat{i}"]),
            helper.make_node("Add", [f"x{i}", f"flat{i}"], [f"x{i + 1}"]),
        ]
    ends = [[declare(name, [1, 4, 12, 20])] for name in ("x0", "x334")]
    device = onnx.load(save_model(tmp_path / "m.onnx", nodes, *ends, weights))
    device.graph.node[600].attribute[0].ints[:] = [0, 0, 2, 2]
    inputs = {"x0": rng.normal(size=(1, 4, 12, 20)).astype(np.float32)}
    save_arrays(tmp_path / "device.npz", every_tensor(device, inputs) | inputs)
    plumb("verify", "m.onnx", "--compare", "device.npz", "--report", "big.html", status=1)
    page = tmp_path / "big.html"
    assert "<pre>sum200 " in rendered(page)
    typing = 'const box = document.querySelector("input"); box.value = "CONV33"; box.dispatchEvent(new Event("input"));'
    typed = tmp_path / "typed.html"
    typed.write_text(page.read_text().replace("</head>", f"<script>onload = () => {{ {typing} }}</script></head>"))
    assert all(part in rendered(typed) for part in ("<output>1 of 5</output>", "<pre>sum33 "))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_pages_render_in_chromium(pages, tmp_path):
    for name, (verdict, lines) in pages.items():
        check(rendered(tmp_path / name), verdict, lines)
        picture = tmp_path / f"{name}.png"
        assert picture.stat().st_size > 30_000, "a blank page compresses to less"
