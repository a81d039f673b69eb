"""The importer's tables, against LiteRT's schema."""

import runpy

from support.command import ROOT
from support.tflite_files import schema

SCRIPT = runpy.run_path(ROOT / "scripts" / "operator_tables.py")


def test_builtins_have_the_codes_of_the_schema():
    *names, _placeholder = SCRIPT["tflite_builtins"]()
    assert [getattr(schema.BuiltinOperator, name) for name in names] == list(range(len(names)))
