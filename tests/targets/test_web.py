"""The WebAssembly module, in node and in Chromium."""

import base64
import functools
import http.server
import json
import queue
import re
import shutil
import subprocess
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.command import ROOT, assert_outputs_match, load_arrays, tolerance_of
from support.installed import output_of
from support.onnx_runtime import run_onnx
from support.targets import CASES, MARKS, MODELS, build_of, source_in

pytestmark = MARKS
HERE = Path(__file__).parent
# Debian's is too old for relaxed SIMD.
NODES = {"plain": "node", "relaxed": ROOT / ".cache" / "toolchains" / "emscripten" / "bin" / "node"}
# Gives the example's page a picture as a user would, and posts what the page then says.
DRIVER = """<iframe src="index.html"></iframe><script>
onload = async () => {
  const page = frames[0].document, output = page.querySelector("output"), chooser = page.querySelector("input");
  const post = () => fetch("said", { method: "POST", body: `${frames[0].crossOriginIsolated} ${output.textContent}` });
  new MutationObserver(post).observe(output, { childList: true });
  const transfer = new DataTransfer();
  transfer.items.add(new File([await (await fetch("astronaut.png")).blob()], "astronaut.png"));
  chooser.files = transfer.files;
  chooser.dispatchEvent(new Event("change"));
};</script>"""


def module():
    return build_of("wasm") / "web" / "plumb.js"


def array_class(dtype):
    name = {"bool": "uint8", "float16": "uint16"}.get(dtype.name, dtype.name)
    return f"{'Big' * name.endswith('int64')}{name.capitalize()}Array"


def run_in_node(artifact, inputs, threads, simd):
    request = [
        {"name": name, "array": array_class(x.dtype), "shape": x.shape, "bytes": base64.b64encode(x.tobytes()).decode()}
        for name, x in inputs.items()
    ]
    command = [NODES[simd], HERE / "run_in_node.mjs", module(), artifact, str(threads), simd]
    result = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr[-2000:]
    return {
        each["name"]: np.frombuffer(base64.b64decode(each["bytes"]), each["dtype"]).reshape(each["shape"])
        for each in json.loads(result.stdout)
    }


@pytest.mark.parametrize("simd", NODES)
@pytest.mark.parametrize(("name", "threads"), [(name, 1) for name in CASES + MODELS] + [(name, 3) for name in MODELS])
def test_artifacts_give_the_expected_outputs(plumb, shared, name, threads, simd):
    folder = shared / name
    outputs = run_in_node(plumb.compile(source_in(folder)), load_arrays(folder / "inputs.npz"), threads, simd)
    assert_outputs_match(outputs, load_arrays(folder / "expected.npz"), tolerance_of(folder))


def test_the_interface_and_its_errors(plumb):
    artifact = plumb.compile(ROOT / "examples" / "fashion" / "fashion_cnn.onnx")
    output_of("node", HERE / "interface_test.mjs", module(), artifact)


class Handler(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        if self.server.is_isolated:
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()

    def do_POST(self):
        self.server.said.put(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(204)
        self.end_headers()


@pytest.mark.parametrize("is_isolated", [False, True], ids=["one thread", "threads"])
def test_the_example_page_finds_the_astronauts_face(shared, tmp_path, is_isolated):
    page = tmp_path / "page"
    build_of("wasm")
    model = source_in(shared / "models" / "ultraface_onnx")
    output_of("make", "-o", "all", "-o", "web", "web-example", f"MODEL={model}", f"PAGE={page}", cwd=ROOT)
    shutil.copy(shared / "media" / "astronaut.png", page)
    (page / "driver.html").write_text(DRIVER)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=page))
    server.is_isolated, server.said = is_isolated, queue.Queue()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path / 'profile'}"]
    offline = ["--disable-background-networking", "--disable-component-update"]
    offline.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with subprocess.Popen([*browser, *offline, f"http://127.0.0.1:{server.server_port}/driver.html"]) as process:
        try:
            while (said := server.said.get(timeout=120)).endswith("Ready."):
                pass
        finally:
            process.terminate()
            server.shutdown()
    assert said.startswith(f"{str(is_isolated).lower()} Faces found"), said
    picture = cv2.imread(str(page / "astronaut.png"))
    wanted = run_onnx(model, {"input": cv2.dnn.blobFromImage(picture, 1 / 128, (320, 240), [127] * 3, swapRB=True)})
    face = wanted["boxes"][0, wanted["scores"][0, :, 1].argmax()] * 512
    np.testing.assert_allclose(json.loads(re.findall(r"\[.*?\]", said)[0]), face, atol=10)
