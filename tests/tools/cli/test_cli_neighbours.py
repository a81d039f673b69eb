"""Other tools' files and habits: Qualcomm's input lists, ONNX's test data sets, and Arm NN's flags."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.command import load_arrays
from support.real_models import RealModel
from support.small_models import cnn_model, echo_model

CLEAN_LIST = "a:0:=data/a0.raw b:=data/b0.raw\na:0:=data/a1.raw b:=data/b1.raw\n"


@pytest.fixture
def listed(tmp_path):
    """A model of two int64 inputs, whose samples are float32 files as QNN's are."""
    (tmp_path / "data").mkdir()
    for i in range(2):
        np.float32([i, 2, 3]).tofile(tmp_path / "data" / f"a{i}.raw")
        np.float32([4, 5, -i]).tofile(tmp_path / "data" / f"b{i}.raw")
    return echo_model(tmp_path / "m.onnx", [1, 3], np.int64, names=("a:0", "b"))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_LIST,
        "\ufeff" + CLEAN_LIST.replace("\n", " \r\n\r\n"),
        "# my samples\n" + CLEAN_LIST.replace("/", "\\").replace(" ", "\t"),
        CLEAN_LIST.replace("a:0", "A_0").replace(":=", " := "),
        'data/a0.raw "data/b0.raw"\ndata/a1.raw data/b1.raw',
    ],
)
def test_an_input_list_gives_result_folders_that_compare_reads(plumb, tmp_path, listed, text):
    (tmp_path / "input_list.txt").write_bytes(text.encode())
    plumb("run", listed, "-i", "input_list.txt", "-o", "output/")
    assert np.fromfile(tmp_path / "output/Result_1/a_0_out.raw", np.float32).tolist() == [1, 2, 3]
    assert np.fromfile(tmp_path / "output/Result_1/b_out.raw", np.float32).tolist() == [4, 5, -1]
    assert len(plumb.json("verify", listed, "-i", "input_list.txt", "--compare", "output")["compared"]) == 4
    assert len(plumb.json("verify", listed, "-i", "input_list.txt", "--compare", "output/Result_1/")["compared"]) == 2
    plumb("run", listed, "-i", "input_list.txt", "-o", "all.npz")
    assert load_arrays(tmp_path / "all.npz")["b_out"].tolist() == [[4, 5, 0], [4, 5, -1]]


def test_a_bad_line_of_a_list_is_named(plumb, tmp_path, listed):
    for line, words in [("a:0:=absent.raw", "no file 'absent.raw'"), ("c:=data/a0.raw", "no input named 'c'")]:
        (tmp_path / "list.txt").write_text(f"{CLEAN_LIST}{line}\n")
        message = plumb.error("run", listed, "-i", "list.txt")
        assert "line 3" in message and words in message


def test_the_header_of_a_list_chooses_the_tensors(plumb, tmp_path):
    model = cnn_model(tmp_path / "cnn.onnx")
    np.ones((1, 8, 12, 10), np.float32).tofile(tmp_path / "my sample.raw")
    (tmp_path / "list.txt").write_text("#relu0\n%conv2_out\nmy sample.raw\n")
    plumb("run", model, "-i", "list.txt", "-o", "output/")
    assert sorted(path.name for path in (tmp_path / "output/Result_0").iterdir()) == ["conv2_out.raw", "relu0_out.raw"]
    assert plumb.json("verify", model, "-i", "list.txt", "--compare", "output")["ok"]


def test_onnx_test_data_sets_bind_by_position(plumb, tmp_path):
    model = echo_model(tmp_path / "model.onnx", [1, 2], names=("z", "a"))
    for run in range(2):
        (folder := tmp_path / f"test_data_set_{run}").mkdir()
        for position in range(2):
            tensor = numpy_helper.from_array(np.float32([[run, 7 + position]]))
            onnx.save_tensor(tensor, folder / f"input_{position}.pb")
            onnx.save_tensor(tensor, folder / f"output_{position}.pb")
    assert plumb.run(model, "test_data_set_1")["a_out"].tolist() == [[1, 8]]
    assert plumb.run(model, ".")["z_out"].tolist() == [[0, 7], [1, 7]]
    assert plumb.json("verify", model, "-i", "test_data_set_0")["ok"]
    assert len(plumb.json("verify", model, "--compare", ".")["compared"]) == 4
    (folder / "output_0.pb").write_bytes((folder / "input_1.pb").read_bytes())
    assert [finding["kind"] for finding in plumb.json("verify", model, "--compare", ".", status=1)["findings"]] == [
        "order"
    ]


def test_arm_nn_backend_names_work_everywhere(plumb, tmp_path):
    model = cnn_model(tmp_path / "cnn.onnx", layers=1)
    assert list(plumb.json("run", model, "-b", "CpuAcc")["placement"]) == ["cpu"]
    assert list(plumb.json("bench", model, "-b", "cpuref", "--runs", 1)["placement"]) == ["reference"]
    assert (
        plumb.json("run", model, "-b", "GpuAcc,CpuAcc")["placement"]
        == plumb.json("run", model, "-b", "opencl,cpu")["placement"]
    )


def test_execute_network_runs_the_command_that_arm_nn_refused(plumb, shared, tmp_path):
    model = RealModel(shared, "seed_two_inputs_slice")
    typed = f"execute-network -f onnx-binary -m {model.path} -c Cpuacc -i arg1,arg2 --infer-output-shape"
    result = plumb(*typed.split(), "-s", "1,128,50:1,50,3", "-p")
    ((name, expected),) = model.expected.items()
    assert "zeros" in result.stderr and f"layer {name} " in result.stdout

    for key, array in model.inputs.items():
        np.savetxt(tmp_path / f"{key}.txt", array.ravel())
    flags = ["execute-network", "-m", model.path, "-i", "arg2,arg1", "-d", "arg2.txt,arg1.txt"]
    plumb(*flags, "-w", "out.txt", "-N")
    label, *values = (tmp_path / "out.txt").read_text().split()
    assert label == f"{name}:"
    np.testing.assert_allclose(np.float32(values), expected.ravel(), atol=1e-4 * np.abs(expected).max())
    lines = plumb(*flags, "-N", "-B", "CpuRef", "-C", "out.txt").stdout.splitlines()
    assert [float(line.split()[-1]) < 1e-4 for line in lines if line.startswith("RMS")] == [True, True]
    assert plumb.json("verify", model.path, "-i", model.inputs_file, "--compare", "out.txt")["ok"]


def test_execute_network_takes_sets_of_inputs_in_turn(plumb, tmp_path):
    model = echo_model(tmp_path / "m.onnx", [2])
    (tmp_path / "a.txt").write_text("1:2")
    (tmp_path / "b.txt").write_text("3,\r\n4\r\n")
    lines = plumb("execute-network", "-m", model, "-d", "a.txt,b.txt", "-I", 3).stdout.splitlines()
    assert lines[::2] == ["x_out: 1.000000 2.000000", "x_out: 3.000000 4.000000", "x_out: 1.000000 2.000000"]
    assert "no effect" in plumb("execute-network", "-m", model, "--tuning-level", 2).stderr
    plumb("execute-network", "-m", model, "-r", "1e-9", status=1)
    assert "there is no 'y'" in plumb.error("execute-network", "-m", model, "-i", "y")
    assert "-s lists 2 items" in plumb.error("execute-network", "-m", model, "-s", "2:2")


def test_execute_network_compares_with_tflites_answer(plumb, shared):
    model = shared / "models" / "vww_int8" / "vww_96_int8.tflite"
    (error,) = plumb.json("execute-network", "-m", model, "-c", "CpuAcc", "-A")["compared"]
    assert (error["name"], error["rms"], error["byte_rms"]) == ("Identity_int8", 0, 0)
    (plumb.folder / "other.txt").write_text("1.5 0")
    printed = plumb("execute-network", "-m", echo_model(plumb.folder / "m.onnx", [2]), "-C", "other.txt").stdout
    assert f"Byte level root mean square error: {np.sqrt((0x3F**2 + 0xC0**2) / 8):g}" in printed
