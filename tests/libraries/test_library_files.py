"""What the shared libraries need, export and weigh."""

import re

import pytest
from support.command import ROOT
from support.installed import output_of

RUNTIME = ROOT / "build" / "libplumb.so"
CPU_ONLY = ROOT / "build" / "tests" / "libraries" / "libplumb_cpu_only.so"
COMPILER = ROOT / "build" / "libplumb_compiler.so"
RUNTIME_API = {"Artifact", "Error", "Model", "Runtime", "Session", "Tensor", "devices", "name_of", "size_of", "version"}
RUNTIME_API |= {"Generator", "with_float_io", "with_padded_rows"}
COMPILER_API = {"AccuracyError", "compile", "inspect", "load_model", "load_model_from_bytes", "verify"}
C_HEADER = (ROOT / "include" / "plumb" / "c_api.h").read_text()
C_RUNTIME = C_HEADER.split("In the compiler library only")[0]


def test_the_runtime_needs_only_the_c_and_cxx_libraries():
    needed = set(re.findall(r"NEEDED\s+(lib[^.]+)", output_of("objdump", "-p", RUNTIME)))
    assert {"libc"} <= needed <= {"libc", "libm", "libstdc++", "libgcc_s", "libpthread"}


def c_functions(declarations):
    return set(re.findall(r"PLUMB_API [^(]*?(plumb_\w+)\(", declarations))


@pytest.mark.parametrize(
    ("library", "api"),
    [(RUNTIME, RUNTIME_API | c_functions(C_RUNTIME)), (COMPILER, RUNTIME_API | COMPILER_API | c_functions(C_HEADER))],
    ids=["runtime", "compiler"],
)
def test_only_the_api_is_exported(library, api):
    symbols = output_of("nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", library).splitlines()
    assert {re.sub(r"^([a-z ]+ for )?plumb::(\w+).*", r"\2", symbol) for symbol in symbols} == api
    assert not [symbol for symbol in symbols if "::State" in symbol]


def test_the_stripped_runtime_without_gpus_is_under_3_mb(tmp_path):
    output_of("strip", "-o", tmp_path / "stripped", CPU_ONLY)
    assert (tmp_path / "stripped").stat().st_size < 3_000_000
