"""Builds plugins as their authors do: outside the checkout, against the installed package."""

import os

from support.command import ROOT
from support.installed import output_of
from support.manual import lay_out_checkout, shell_lines

STRICT = "-Wall -Wextra -pedantic -Werror"


def follow_readme(example, folder):
    """Returns the library that the example's commands build."""
    lay_out_checkout(folder)
    lines = shell_lines((ROOT / "examples" / example / "README.md").read_text())
    output_of("bash", "-exc", "\n".join(lines), cwd=folder, env=os.environ | {"CFLAGS": STRICT, "CXXFLAGS": STRICT})
    (library,) = folder.glob("build/*/libplumb_*.so")
    return library


def build_from_text(text, library):
    command = ["cc", "-std=c99", "-shared", "-fPIC", "-I", ROOT / "include", "-x", "c", "-", "-o", library]
    output_of(*command, input=b"#include <plumb/plugin.h>\n" + text.encode())
    return library
