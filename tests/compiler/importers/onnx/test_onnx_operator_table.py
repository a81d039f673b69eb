"""The importer's table of operators, against ONNX's own list."""

import runpy

import onnx
from support.command import ROOT

SCRIPT = runpy.run_path(ROOT / "scripts" / "operator_tables.py")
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


def test_every_version_is_covered():
    since = SCRIPT["onnx_first_opsets"]()
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "" and schema.name not in OUT_OF_SCOPE:
            assert since[schema.name] <= schema.since_version, schema.name
