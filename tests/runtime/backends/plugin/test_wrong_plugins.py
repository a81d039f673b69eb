"""Libraries that are no plugins, or faulty ones, through the command."""

import numpy as np
import pytest
from onnx import helper
from plugin_builds import build_from_text
from support.command import assert_outputs_match, save_arrays
from support.small_models import cnn_model, declare, save_model

ENTRY = "const plumb_plugin* plumb_plugin_entry(uint32_t version) {{ {} return &plugin; }}"
NAMED_CPU = """
    static plumb_plugin_backend cpu = {sizeof cpu, "cpu"};
    static const plumb_plugin_backend* list = &cpu;
    static plumb_plugin plugin = {sizeof plugin, 1, 1, &list};
    void* any = &cpu;
    cpu.device_name = any, cpu.create = any, cpu.destroy = any, cpu.refusal = any;
    cpu.compile = any, cpu.run = any, cpu.release = any;
"""


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("int other;", "does not export `plumb_plugin_entry`"),
        (ENTRY.format("static plumb_plugin plugin = {sizeof plugin, 2};"), "ABI version 2, and this Plumb has 1"),
        (ENTRY.format(NAMED_CPU), "one of Plumb's own"),
    ],
    ids=["no entry", "newer", "taken name"],
)
def test_a_wrong_library_is_a_clear_error(plumb, tmp_path, source, text):
    assert text in plumb.error("devices", "--plugin", build_from_text(source, tmp_path / "wrong.so"))


# Claims every Unary node, and only writes one zero.
BROKEN_BACKEND = """
    static const char* device_name(int32_t index) { return index == 0 ? "broken" : 0; }
    static const char* create(const plumb_plugin_options* options, void** instance) { return 0; }
    static void drop(void* it) {}
    static const char* refusal(void* it, const plumb_plugin_node* node) { return node->op[0] == 'U' ? 0 : "no"; }
    static const char* compile(void* it, const plumb_plugin_graph* graph, void** step) { return 0; }
    static const char* run(void* step, const void* const* in, void* const* out) { return *(float*)out[0] = 0, NULL; }
    static plumb_plugin_backend npu = {sizeof npu, "npu", 0, 0, device_name,
                                       create, drop, refusal, 0, compile, run, drop};
    static const plumb_plugin_backend* list = &npu;
    static plumb_plugin plugin = {sizeof plugin, 1, 1, &list};
"""


def test_a_wrong_backend_fails_verify_and_the_self_test(plumb, tmp_path):
    on_npu = ("--plugin", build_from_text(BROKEN_BACKEND + ENTRY.format(""), tmp_path / "npu.so"), "-b", "npu")
    node = helper.make_node("Exp", ["x"], ["y"], "exp")
    model = save_model(tmp_path / "exp.onnx", [node], [declare("x", [1])], [declare("y", [1])])
    report = plumb("verify", model, *on_npu, "--repro", "repro", status=1).stdout
    assert "npu: the first wrong tensor is 'y'" in report
    assert "-b npu --plugin" in (tmp_path / "repro" / "about.txt").read_text()
    save_arrays(tmp_path / "x.npz", {"x": np.float32([1])})
    artifact = plumb.compile(model, "--self-test", "x.npz")
    assert_outputs_match(plumb.run(artifact, "x.npz", *on_npu, "--self-test"), {"y": np.float32([np.e])}, 1e-6)


def test_a_file_that_is_no_library_is_a_clear_error(plumb, tmp_path):
    model = cnn_model(tmp_path / "cnn.onnx")
    assert "it cannot be loaded" in plumb.error("run", model, "--plugin", model)
