"""Sets of samples: batches, shapes and state; and tables as pandas saves them."""

import numpy as np
import pytest
from support.command import load_arrays
from support.small_models import echo_model
from support.tflite_files import TANH, const, fed, litert_runs, noise, one_op, options, state

INPUTS, UNITS = 6, 8
SCORES = np.random.default_rng(0).normal(size=(6, 10)).astype(np.float32)
TABLE = np.float32([[0.5, -1, 20], [3, 1.25, 7], [4, 5, 6]])
ROWS = ["0.5,-1.0,20.0", "3.0,1.25,7.0", "4.0,5.0,6.0"]


def save_batches(folder, sizes):
    folder.mkdir()
    for name, batch in zip("abc", np.split(SCORES, np.cumsum(sizes)[:-1]), strict=False):
        np.save(folder / f"{name}.npy", batch)


@pytest.mark.parametrize(("batch", "sizes"), [("n", [3, 1, 2]), (3, [3, 3])])
def test_each_row_of_a_batch_is_a_sample(plumb, tmp_path, batch, sizes):
    model = echo_model(tmp_path / "m.onnx", [batch, 10])
    save_batches(tmp_path / "set", sizes)
    np.save(tmp_path / "labels.npy", SCORES.argmax(1))
    report = plumb.json("run", model, "-i", "set", "--labels", "labels.npy", "-o", "out.npy")
    assert (report["samples"], report["accuracy"]["top1"], report["files"][2]) == (6, 1, "a.npy[2]")
    assert report["classes"] == np.argsort(-SCORES)[:, :5].tolist()
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), SCORES)


def test_a_position_in_a_matrix_is_no_class(plumb, tmp_path):
    model = echo_model(tmp_path / "m.onnx", [1, 3, 10])
    save_batches(tmp_path / "set", [3, 3])
    assert plumb.json("run", model, "-i", "set")["classes"] == [[], []]
    np.save(tmp_path / "labels.npy", [0, 1])
    assert "row of scores" in plumb.error("run", model, "-i", "set", "--labels", "labels.npy")


@pytest.mark.parametrize(
    "command",
    [
        "run m.onnx -i set --shape",
        "run m.onnx -i list.txt -o out/ --shape",
        "run m.onnx -i all.npy --labels labels.npy --shape",
        "bench m.onnx -i set --shape",
        "verify m.onnx -i list.txt --compare set/a.npy --shape",
        "execute-network -m m.onnx -d set/a.npy -s",
    ],
)
def test_a_shape_binds_every_sample(plumb, tmp_path, command):
    echo_model(tmp_path / "m.onnx", ["n", "width"])
    save_batches(tmp_path / "set", [3, 3])
    (tmp_path / "list.txt").write_text("set/a.npy\n")
    np.save(tmp_path / "all.npy", SCORES)
    np.save(tmp_path / "labels.npy", SCORES.argmax(1))
    assert "--shape asks for float32[3,9]" in plumb.error(*command.split(), "3,9")
    plumb(*command.split(), "3,10", *["--runs", 1] * command.startswith("bench"))


@pytest.mark.parametrize("stream", [False, True])
def test_samples_share_state_only_on_request(plumb, tmp_path, stream):
    weights = [const(noise(UNITS, INPUTS)), const(noise(UNITS, UNITS, seed=1)), const(noise(UNITS))]
    table = options("RNN", fusedActivationFunction=TANH)
    graph = one_op("RNN", [fed(noise(1, INPUTS)), *weights, state((1, UNITS))], table=table)
    path, (name,), samples = graph.save(tmp_path), graph.samples, noise(3, INPUTS, seed=2)
    runs = [{name: sample[None]} for sample in samples]
    answers = litert_runs(path, runs) if stream else [litert_runs(path, [run])[0] for run in runs]
    want = np.concatenate([array for answer in answers for array in answer.values()])
    flags = ["--stream"] * stream

    (tmp_path / "set").mkdir()
    files = [f"set/{i}.npy" for i in range(3)]
    for file, sample in zip(files, samples, strict=True):
        np.save(tmp_path / file, sample[None])
    (tmp_path / "list.txt").write_text("\n".join(files))
    np.save(tmp_path / "all.npy", samples)
    np.save(tmp_path / "labels.npy", want.argmax(1))
    for source in (["set"], ["list.txt"], ["all.npy", "--labels", "labels.npy"]):
        plumb("run", path, "-i", *source, "-o", "out.npy", *flags)
        np.testing.assert_allclose(np.load(tmp_path / "out.npy"), want, atol=1e-5)
    plumb("run", path, "-i", "list.txt", "-o", "out/", *flags)
    (last,) = (tmp_path / "out" / "Result_2").iterdir()
    np.testing.assert_allclose(np.fromfile(last, np.float32), want[2], atol=1e-5)
    report = plumb.json("execute-network", "-m", path, "-d", ",".join(files), "-I", 3, *flags)
    np.testing.assert_allclose(report["outputs"][0]["values"], want[2], atol=1e-5)
    assert "add -I 3" in plumb.error("execute-network", "-m", path, "-d", ",".join(files))


def test_a_list_keeps_integers_that_float32_would_change(plumb, tmp_path):
    np.save(tmp_path / "x.npy", np.int64([2**24 + 1]))
    (tmp_path / "list.txt").write_text("x.npy\n")
    plumb("run", echo_model(tmp_path / "m.onnx", [1], np.int64), "-i", "list.txt", "-o", "out/")
    assert np.fromfile(tmp_path / "out" / "Result_0" / "x_out_native.raw", np.int64).tolist() == [2**24 + 1]


def table(heading, index=("", "", "")):
    return "\n".join([heading, *(label + row for label, row in zip(index, ROWS, strict=True))]) + "\n"


@pytest.mark.parametrize("shape", [[3, 3], ["n", 3], ["n", "m"]])
@pytest.mark.parametrize(
    "text",
    [
        table(",0,1,2", ("0,", "1,", "2,")),
        table(",a,b,c", ("7,", "2,", "11,")),
        table(",0,1,label", ("2024-01-01,", '"Ng, A.",', "x,")),
        table("0,1,2"),
        table("Readings\n0,1,2"),
        table("Unnamed: 0,a,b,c", ("0,", "1,", "2,")),
        table(",,a,b,c", ("p,0,", "p,1,", "q,0,")),
        table('"","V1","V2","V3"', ('"1",', '"2",', '"3",')),
        table(",0,1,2", ("0,", "1,", "2,")).replace(",", ";").replace(".", ","),
        table(",0,1,2", ("0,", "1,", "2,")).replace(",", "\t"),
        table("     0    1    2", ("0  ", "1  ", "2  ")).replace(",", "  "),
    ],
)
def test_a_heading_and_an_index_are_no_data(plumb, tmp_path, text, shape):
    (tmp_path / "x.csv").write_text(text)
    plumb("run", echo_model(tmp_path / "m.onnx", shape), "-i", "x.csv", "-o", "out.npz")
    np.testing.assert_array_equal(load_arrays(tmp_path / "out.npz")["x_out"], TABLE, strict=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1,2\n9,8,7\n", "column numbers"),
        (table("a,b,c,d", ("9,", "4,", "6,")), "4 values where 3"),
        ("\n".join(f"{i},{row}" for i, row in enumerate(ROWS)), "first column counts"),
        (table("id,a,b,c", ("1,", "2,", "3,")), "first column counts"),
    ],
)
def test_an_ambiguous_table_names_the_cause(plumb, tmp_path, text, cause):
    (tmp_path / "x.csv").write_text(text)
    assert cause in plumb.error("run", echo_model(tmp_path / "m.onnx", ["n", 3]), "-i", "x.csv")


@pytest.mark.parametrize(("shape", "want"), [("1x3", [[9, 8, 7]]), ("2x3", [[0, 1, 2], [9, 8, 7]])])
def test_the_count_settles_a_first_row(plumb, tmp_path, shape, want):
    (tmp_path / "x.csv").write_text("0,1,2\n9,8,7\n")
    plumb("run", echo_model(tmp_path / "m.onnx", ["n", 3]), "-i", "x.csv", "--shape", shape, "-o", "out.npy")
    assert np.load(tmp_path / "out.npy").tolist() == want


def test_labels_from_pandas(plumb, tmp_path):
    command = ("run", echo_model(tmp_path / "m.onnx", ["n", 10]), "-i", "all.npy", "--labels", "labels.csv")
    np.save(tmp_path / "all.npy", SCORES)
    (tmp_path / "labels.csv").write_text(",0\n" + "".join(f"{i},{it}\n" for i, it in enumerate(SCORES.argmax(1))))
    assert plumb.json(*command)["accuracy"]["top1"] == 1
    (tmp_path / "labels.csv").write_text("0\n" + "".join(f"{it}\n" for it in SCORES.argmax(1)))
    assert "header=False" in plumb.error(*command)
