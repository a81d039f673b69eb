"""Includes follow the order of the layers in CMakeLists.txt."""

import re

from support.command import ROOT

WINGS = dict(re.findall(r"set\((\w+)_layers ([^)]*)\)", (ROOT / "CMakeLists.txt").read_text()))
LAYERS = [f"{wing}/{layer}" for wing, layers in WINGS.items() for layer in layers.split()]
SOURCES = [file for file in sorted((ROOT / "src").rglob("*")) if file.suffix in (".cc", ".h")]
SYSTEM_HEADERS = r"sys/|asm/|linux/|csignal|(unistd|fcntl|dlfcn|sched|pthread|cpuid|signal|windows)\.h"
SYSTEM = rf'#include <({SYSTEM_HEADERS})|"/(proc|sys)/|getenv|__builtin_cpu_'


def layer_of(path):
    return next((layer for layer in LAYERS if path.startswith(f"{layer}/")), None)


def includes_under(folder):
    for file in sorted(folder.rglob("*")):
        if file.suffix in (".cc", ".h"):
            for included in re.findall(r'#include "([^"]+)"', file.read_text()):
                yield file.relative_to(folder).as_posix(), included


def may_use(layer, other):
    backends = "/backends/" in layer and "/backends/" in other
    return layer == other or (LAYERS.index(other) < LAYERS.index(layer) and not backends)


def test_a_layer_includes_only_those_before_it():
    across = [(file, included) for file, included in includes_under(ROOT / "src") if layer_of(included)]
    assert across
    assert [pair for pair in across if not may_use(*map(layer_of, pair))] == []


def test_every_source_lies_in_a_layer_of_a_wing():
    assert list(WINGS) == ["runtime", "compiler", "tools"]
    assert [file for file in SOURCES if not layer_of(file.relative_to(ROOT / "src").as_posix())] == []


def test_the_tests_mirror_the_layers():
    folders = [folder for wing in WINGS for folder in (ROOT / "tests" / wing).iterdir() if folder.is_dir()]
    assert [folder for folder in folders if not (ROOT / "src" / folder.relative_to(ROOT / "tests")).is_dir()] == []


def test_only_the_platform_layer_knows_the_operating_system():
    knowing = {
        layer_of(file.relative_to(ROOT / "src").as_posix()) for file in SOURCES if re.search(SYSTEM, file.read_text())
    }
    assert knowing == {"runtime/platform"}


def test_public_headers_include_only_each_other():
    assert [pair for pair in includes_under(ROOT / "include") if not pair[1].startswith("plumb/")] == []
