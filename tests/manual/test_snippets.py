"""Runs the manual's commands and programs as they are printed, and compiles its fragments of C and C++."""

import os
import re

import pytest
import workspace
from support.command import PROGRAM, ROOT
from support.installed import output_of
from support.manual import PAGES, code_blocks, shell_lines

# Other lines set up the machine, or start builds and benchmarks that take minutes.
RUNNABLE = re.compile(r"(build/)?plumb |(cc|c\+\+|g\+\+|export) |\./|cmake --install build .*--prefix build/")
# test_examples.py follows the projects' pages, and test_cli_troubleshooting.py gives each symptom its own model.
TESTED_ELSEWHERE = [
    ROOT / "docs" / "troubleshooting.md",
    *(path.with_name("README.md") for path in ROOT.glob("examples/*/CMakeLists.txt")),
]
# A software OpenCL driver takes a quarter of a minute to compile the kernels.
MARKS = {"gpu.md": [pytest.mark.slow]}

COMPILERS = {"c": ["cc", "-xc", "-std=c99"], "cpp": ["c++", "-xc++", "-std=c++20", "-DFMT_HEADER_ONLY"]}
# What a fragment takes for granted: by page for those about Plumb's own source, and otherwise by language.
SURROUNDINGS = {
    "c": """#include <plumb/c_api.h>
        #include <stdio.h>
        plumb_model* model; plumb_session* session; plumb_error* error;
        int read_frame_into(float*); void use(const float*);""",
    "cpp": """#include <plumb/plumb.h>
        extern plumb::Model model; extern plumb::Session session; plumb::Tensor image; void* frame;
        std::vector<plumb::Tensor> inputs, recording;
        bool read_frame_into(std::span<float>); void use(const auto&) {} void inspect(std::string, plumb::Tensor);""",
    "importers.md": """#include "compiler/importers/onnx/operator_table.h"
        using namespace plumb; using namespace plumb::onnx;""",
    "rewrites.md": """#include <gtest/gtest.h>
        #include "runtime/graph/interpreter.h"
        #include "compiler/passes/optimize.h"
        #include "compiler/passes/rules/match.h"
        #include "support/random_graph.h"
        #include "support/tensors.h"
        using namespace plumb; using namespace plumb::passes; using namespace plumb::test; int seed;""",
}


def name_of(value):
    return value if isinstance(value, str) else str(value.relative_to(ROOT))


def runnable_lines(page):
    return list(filter(RUNNABLE.match, shell_lines(page.read_text())))


def is_program(code):
    return "int main(" in code


def fragments(page, language):
    return [code for code in code_blocks(page.read_text(), language) if not is_program(code)]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=MARKS.get(page.name, []))
        for page in PAGES
        if page not in TESTED_ELSEWHERE and runnable_lines(page)
    ],
    ids=name_of,
)
def test_commands_and_programs_run(tmp_path, page):
    workspace.prepare(tmp_path, page)
    script = "\n".join(runnable_lines(page))
    # A page's programs are the source files that its commands name, in the same order.
    programs = filter(is_program, code_blocks(page.read_text(), "c", "cpp"))
    for name, code in zip(dict.fromkeys(re.findall(r"(?<= )\w+\.cc?\b", script)), programs, strict=True):
        (tmp_path / name).write_text(code)
    environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    output_of("bash", "-exc", script.replace(" && ", "\n"), cwd=tmp_path, env=environment)


@pytest.mark.parametrize(
    ("page", "language"), [(page, kind) for page in PAGES for kind in COMPILERS if fragments(page, kind)], ids=name_of
)
def test_fragments_compile(page, language):
    source = SURROUNDINGS.get(page.name, SURROUNDINGS[language])
    for i, code in enumerate(fragments(page, language)):
        defines_a_function = re.search(r"^[\w:<>*& ]+ \w+\([^;]*?\) \{", code, re.MULTILINE)
        source += f"\n{code}" if defines_a_function else f"\nvoid fragment_{i}(void) {{\n{code}}}"
    includes = [f"-I{ROOT / folder}" for folder in ("include", "src", "tests")]
    output_of(*COMPILERS[language], "-pedantic-errors", "-fsyntax-only", *includes, "-", input=source.encode())
