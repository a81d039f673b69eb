"""The importer's tables, against the docs and against LiteRT's schema."""

import runpy

from support.command import ROOT
from support.tflite_files import schema

SCRIPT = runpy.run_path(ROOT / "scripts" / "tflite_operators.py")


def test_the_page_is_current():
    assert SCRIPT["PAGE"].read_text() == SCRIPT["page"](), "run scripts/tflite_operators.py"


def test_builtins_have_the_codes_of_the_schema():
    *names, _placeholder = SCRIPT["builtin_names"]()
    assert [getattr(schema.BuiltinOperator, name) for name in names] == list(range(len(names)))
