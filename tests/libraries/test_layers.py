"""Includes follow the order of the layers in CMakeLists.txt."""

import re

from support.command import ROOT

LAYERS = " ".join(re.findall(r"set\(\w+_layers ([^)]*)\)", (ROOT / "CMakeLists.txt").read_text())).split()


def layer_of(path):
    return next((layer for layer in LAYERS if path.startswith(f"{layer}/")), None)


def includes_under(folder):
    for file in sorted(folder.rglob("*")):
        if file.suffix in (".cc", ".h"):
            for included in re.findall(r'#include "([^"]+)"', file.read_text()):
                yield file.relative_to(folder).as_posix(), included


def may_use(layer, other):
    backends = layer.startswith("backends/") and other.startswith("backends/")
    return layer == other or (LAYERS.index(other) < LAYERS.index(layer) and not backends)


def test_a_layer_includes_only_those_before_it():
    across = [(file, included) for file, included in includes_under(ROOT / "src") if layer_of(included)]
    assert across
    assert [pair for pair in across if not may_use(*map(layer_of, pair))] == []


def test_public_headers_include_only_each_other():
    assert [pair for pair in includes_under(ROOT / "include") if not pair[1].startswith("plumb/")] == []
