"""For the tests that use the Python package from another process, or run its manual."""

import os
from pathlib import Path

from support.command import ROOT
from support.manual import code_blocks

import plumbnn

PACKAGE_PATH = str(Path(plumbnn.__file__).parent.parent)


def with_package():
    """An environment in which Python finds the package under test."""
    return os.environ | {"PYTHONPATH": PACKAGE_PATH}


def examples_of(page):
    """The Python blocks of a page in docs/."""
    return code_blocks((ROOT / "docs" / page).read_text(), "python")


def run_examples(examples, folder, monkeypatch):
    """As one program, in a folder that has the checkout's examples/."""
    (folder / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(folder)
    exec("\n".join(examples), {})
