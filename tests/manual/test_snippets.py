"""Runs the manual's commands and programs, checks the output that it shows, and compiles its fragments of C and C++."""

import re

import pytest
import workspace
from support.command import ROOT
from support.installed import output_of
from support.manual import PAGES, code_blocks, commands
from transcripts import agrees

# Other lines set up the machine, or start builds and benchmarks that take minutes.
RUNNABLE = re.compile(r"(build/)?plumb |(cc|c\+\+|g\+\+|cp|export) |\./|cmake --install build .*--prefix build/")
# test_examples.py follows the projects' pages, and test_cli_troubleshooting.py gives each symptom its own model.
TESTED_ELSEWHERE = [
    ROOT / "docs" / "troubleshooting.md",
    *(path.with_name("README.md") for path in ROOT.glob("examples/*/CMakeLists.txt")),
]
# A software OpenCL driver takes a quarter of a minute to compile the kernels.
MARKS = {"gpu.md": [pytest.mark.slow]}

BENCH_PYTHON = ROOT / ".cache" / "bench-env" / "bin" / "python"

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


def runnable_commands(page):
    return [(line, shown) for line, shown in commands(page.read_text()) if shown or RUNNABLE.match(line)]


def script_line(position, line, shown):
    """A command whose output is shown may report a failed check, since that output is then compared."""
    return f"{line} > printed_{position}.txt 2>&1 || test $? = 1" if shown else line.replace(" && ", "\n")


def is_program(code):
    return "int main(" in code


def fragments(page, language):
    return [code for code in code_blocks(page.read_text(), language) if not is_program(code)]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=MARKS.get(page.name, []))
        for page in PAGES
        if page not in TESTED_ELSEWHERE and runnable_commands(page)
    ],
    ids=name_of,
)
def test_commands_and_programs_run(tmp_path, page):
    workspace.prepare(tmp_path, page)
    steps = runnable_commands(page)
    script = "\n".join(script_line(i, *step) for i, step in enumerate(steps))
    # A page's programs are the source files that its commands name, in the same order.
    programs = filter(is_program, code_blocks(page.read_text(), "c", "cpp"))
    for name, code in zip(dict.fromkeys(re.findall(r"(?<= )\w+\.cc?\b", script)), programs, strict=True):
        (tmp_path / name).write_text(code)
    output_of("bash", "-exc", script, cwd=tmp_path, env=workspace.environment(tmp_path))
    for i, (line, shown) in enumerate(steps):
        if shown:
            printed = (tmp_path / f"printed_{i}.txt").read_text()
            assert agrees(shown, printed, timed="plumb bench" in line), f"$ {line}\n{printed}"


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("a  1.50\n...\nPASS", "a 1.52\nb\nc\nPASS", True),
        ("error 3.1e-07 in ...", "error 0 in step 4", True),
        ("a 1.50", "a 1.70", False),
        ("class 70", "class 71", False),
        ("PASS", "FAIL", False),
        ("PASS", "warning\nPASS", False),
        ("a\n...\nPASS", "a\nb", False),
    ],
)
def test_wrong_output_is_noticed(shown, printed, expected):
    assert agrees(shown, printed) == expected


@pytest.mark.slow
def test_the_export_from_pytorch_takes_a_batch_of_one(plumb, tmp_path):
    if not BENCH_PYTHON.exists():
        pytest.skip("needs the benchmark's environment: run `bench/setup.sh .cache/bench-env`")
    (snippet,) = code_blocks((ROOT / "docs" / "pytorch.md").read_text(), "python")
    output_of(BENCH_PYTHON, "-c", snippet, cwd=tmp_path)
    assert plumb.json("run", "model.pt2", "--shape", "input=1x3x32x32")["outputs"][0]["shape"] == [1, 8, 30, 30]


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
