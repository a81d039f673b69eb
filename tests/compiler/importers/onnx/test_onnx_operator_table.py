"""The importer's table of operators, against the docs and against ONNX's own list."""

import runpy

import onnx
from support.command import ROOT

SCRIPT = runpy.run_path(ROOT / "scripts" / "onnx_operators.py")
OUT_OF_SCOPE = {
    "ImageDecoder",
    "NegativeLogLikelihoodLoss",
    "RegexFullMatch",
    "SoftmaxCrossEntropyLoss",
    "StringConcat",
    "StringNormalizer",
    "StringSplit",
    "TfIdfVectorizer",
}


def test_the_page_is_current():
    assert SCRIPT["PAGE"].read_text() == SCRIPT["page"](), "run scripts/onnx_operators.py"


def test_every_version_is_covered():
    since = {name: first for family in SCRIPT["families"]().values() for name, first in family.items()}
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "" and schema.name not in OUT_OF_SCOPE:
            assert since[schema.name] <= schema.since_version, schema.name
