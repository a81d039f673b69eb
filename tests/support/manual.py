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


def commands(text):
    """Each line of the `sh` blocks with None, and each command of the `console` blocks with the output shown for it.

    A `console` block without any output is left out: it needs another machine, or takes minutes.
    """
    found = []
    for block in FENCE.finditer(text):
        if block[1] == "sh":
            found += [(line, None) for line in shell_lines(block[0])]
        elif block[1] == "console":
            turns = [turn.partition("\n") for turn in re.split(r"^\$ ", block[2].replace("\\\n", " "), flags=re.M)[1:]]
            if any(shown for _, _, shown in turns):
                found += [(line, shown or None) for line, _, shown in turns]
    return found


def lay_out_checkout(folder):
    """Makes `folder` look like the root of a built checkout, so that commands can write there."""
    (folder / "build").mkdir()
    for pattern in ("examples", "include", "build/plumb", "build/libplumb*", "build/cmake_install.cmake"):
        for path in ROOT.glob(pattern):
            (folder / path.relative_to(ROOT)).symlink_to(path)
