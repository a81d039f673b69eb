"""Reads the manual's pages and their code."""

import re

from support.command import ROOT

PATTERNS = ["README.md", "README.*.md", "CONTRIBUTING.md", "docs/**/*.md", "examples/*/README.md"]
PAGES = [page for pattern in PATTERNS for page in sorted(ROOT.glob(pattern))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_blocks(text, *languages):
    return [code for language, code in FENCE.findall(text) if language in languages]


def prose(text):
    return FENCE.sub("", text)


def shell_lines(text):
    lines = "".join(code_blocks(text, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.strip() and not line.startswith("#")]


def lay_out_checkout(folder):
    """Makes `folder` look like the root of a built checkout, so that commands can write there."""
    (folder / "build").mkdir()
    for pattern in ("examples", "include", "build/plumb", "build/libplumb*", "build/cmake_install.cmake"):
        for path in ROOT.glob(pattern):
            (folder / path.relative_to(ROOT)).symlink_to(path)
