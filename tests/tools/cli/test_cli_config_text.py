"""Files of options as editors and word processors leave them."""

import pytest
from support.small_models import cnn_model


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("output: out.plumb\nshape:\n\t- image=1x8x12x10\n", ["line 3", "tab"]),
        ("# options\noutput: \u201cout.plumb\u201d\n", ["line 2", "curly quotes"]),
    ],
)
def test_what_yaml_would_misread_is_named_with_its_line(plumb, tmp_path, text, words):
    (tmp_path / "options.yaml").write_text(text)
    message = plumb.error("compile", cnn_model(tmp_path / "cnn.onnx"), "--config", "options.yaml")
    assert all(word in message for word in words), message
    assert not list(tmp_path.glob("*plumb*"))
