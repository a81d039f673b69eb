"""`--target`, against an sshd on loopback and against a stand-in for ssh."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from support.command import PROGRAM, ROOT, assert_outputs_match, load_arrays
from support.onnx_runtime import run_onnx
from support.small_models import declare, save_model
from support.targets import EMULATORS, MARKS, build_of, write_launcher

EXAMPLE = ROOT / "examples" / "fashion"
MODEL = EXAMPLE / "fashion_cnn.onnx"
PICTURE = ("-i", EXAMPLE / "samples" / "sneaker.png", "--std", 255)


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start_sshd(folder, board):
    """Returns it, with the client's command and the address."""
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        f"PidFile {folder}/pid\nStrictModes no\nAuthenticationMethods publickey\n"
        f"SetEnv PLUMB_CACHE_DIR={board.cache}\n"
        f'ForceCommand PATH={board.path} && eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    server = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "sshd_config"])
    wait_until((folder / "pid").exists)
    client = f"{shutil.which('ssh')} -F none -i {folder}/user -oUserKnownHostsFile={folder}/known -oBatchMode=yes"
    return server, client, f"ssh://{getpass.getuser()}@127.0.0.1:{port}"


class Board:
    def __init__(self, folder):
        self.cache, self.programs, self.pids = folder / "cache", folder / "programs", folder / "pids"
        self.path = f"{self.programs}:/usr/bin:/bin"
        self.flag = ("--target", "ssh://127.0.0.1")

    def runs(self):
        return list(self.cache.glob("target/run.*"))

    def claim_processor(self, name):
        self.programs.mkdir()
        (self.programs / "uname").touch(0o755)
        (self.programs / "uname").write_text(f'#!/bin/sh\n[ "$1" = -s ] && echo Linux || echo {name}\n')


@pytest.fixture(params=["stand-in", pytest.param("sshd", marks=MARKS)])
def board(request, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("board")
    board, server, client = Board(folder), None, ""
    if request.param == "sshd":
        server, client, address = start_sshd(folder, board)
        board.flag = ("--target", address)
    write_launcher(folder / "bin" / "ssh", sys.executable, "-S", Path(__file__).with_name("ssh_stand_in.py"))
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=":")
    settings = {"REAL_SSH": client, "BOARD_CACHE": board.cache, "BOARD_PATH": board.path, "SSH_PID_FILE": board.pids}
    for name, value in (settings | {"PLUMB_TARGET_COMMANDS": folder / "commands"}).items():
        monkeypatch.setenv(name, str(value))
    yield board
    if server:
        server.terminate()
        server.wait()


def test_a_run_brings_back_its_outputs_and_sends_each_file_once(plumb, board):
    inputs = {"image": np.random.default_rng(0).random((2, 1, 28, 28), np.float32)}
    assert_outputs_match(plumb.run(MODEL, inputs, *board.flag), run_onnx(MODEL, inputs), 1e-5)
    again = ("run", MODEL, "-i", "run_inputs.npz", "-o", "out/", "--dump", "layers", "--trace", "t.json", *board.flag)
    result = plumb(*again)
    assert "sending" not in result.stderr and result.stdout.endswith("wrote out/\n")
    assert all((plumb.folder / name).is_file() for name in ("out/probabilities.npy", "layers/index.json", "t.json"))
    assert board.runs() == []

    for file in board.cache.glob("target/*"):
        file.write_bytes(file.read_bytes()[:100])
    assert "sending 2 files" in plumb(*again).stderr


def test_bench_devices_and_verify(plumb, board):
    assert plumb.json("bench", MODEL, "--runs", 3, *board.flag)["runs"] == 3
    assert plumb.json("devices", *board.flag)["backends"][0] == plumb.json("devices")["backends"][0]
    for models in ([MODEL], [plumb.compile(MODEL), "--against", MODEL], [plumb.compile(MODEL)]):
        command = ("verify", *models, *PICTURE, "-b", "cpu")
        assert plumb.json(*command, "--report", "page.html", *board.flag) == plumb.json(*command)
    assert "PASS" in (plumb.folder / "page.html").read_text()


def test_a_fault_and_an_error_keep_their_statuses(plumb, board):
    ends = [declare("x", [4])], [declare("y", [4])]
    right, wrong = (
        save_model(plumb.folder / f"{op}.onnx", [helper.make_node(op, ["x"], ["y"])], *ends) for op in ("Relu", "Abs")
    )
    plumb("verify", plumb.compile(wrong), "--against", right, "-b", "cpu", "--repro", "case", *board.flag, status=1)
    assert (plumb.folder / "case" / "model.onnx").is_file()
    assert "no instruction set 'mmx'" in plumb.error("run", right, "--isa", "mmx", *board.flag)


def test_names_stay_text(plumb, board):
    name = """-a b 'c' "d" $(touch hit) `touch hit`;*\\ é=\n"""
    folder = plumb.folder / name
    folder.mkdir()
    nodes = [helper.make_node("Neg", [name], ["y"])]
    source = save_model(folder / f"{name}.onnx", nodes, [declare(name, [2])], [declare("y", [2])])
    np.save(folder / f"{name}.npy", np.float32([1, 2]))
    plumb("run", source, f"--input={name}={folder / name}.npy", "-o", folder / f"{name}.npz", *board.flag)
    assert load_arrays(folder / f"{name}.npz")["y"].tolist() == [-1, -2]
    assert not [*plumb.folder.rglob("hit"), *board.cache.rglob("hit")]


def test_folders_labels_and_lists(plumb, board):
    shutil.copytree(EXAMPLE / "samples", plumb.folder / "my pictures")
    pictures = sorted((plumb.folder / "my pictures").glob("*.png"))
    np.save(plumb.folder / "labels.npy", np.arange(len(pictures)))
    (plumb.folder / "list.txt").write_text("".join(f"image:={path}\n" for path in pictures[:2]))
    for inputs in (["my pictures", "--labels", "labels.npy"], ["list.txt", "-o", "results/"]):
        command = ("run", MODEL, "--std", 255, "-i", *inputs)
        assert plumb.json(*command, *board.flag) == plumb.json(*command)
        if "-o" in inputs:
            shutil.rmtree(plumb.folder / "results")
            plumb(*command, *board.flag)
            assert (plumb.folder / "results" / "Result_1" / "probabilities.raw").is_file()


@pytest.mark.parametrize(
    "sent", [100_000, PROGRAM.stat().st_size + 50_000 if PROGRAM.exists() else 1], ids=["command", "model"]
)
def test_a_connection_that_drops_while_sending_leaves_nothing_half_written(plumb, board, monkeypatch, sent):
    (plumb.folder / "out.npz").write_text("old")
    monkeypatch.setenv("CUT_AFTER", str(sent))
    assert "nothing was written" in plumb.error("run", MODEL, "-o", "out.npz", *board.flag)
    assert (plumb.folder / "out.npz").read_text() == "old"
    wait_until(lambda: not list(board.cache.glob("target/*.*")))
    monkeypatch.delenv("CUT_AFTER")
    plumb("run", MODEL, "-o", "out.npz", *board.flag)


def test_a_connection_that_drops_during_a_run_ends_it_on_the_board(plumb, board):
    command = [plumb.program, "bench", MODEL, "--runs", "100000000", "--threads", "1", *board.flag]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "random values" in line)
        os.kill(int(board.pids.read_text().split()[0]), signal.SIGKILL)
        assert process.wait(60) == 2
    wait_until(lambda: not board.runs())


def test_a_board_of_another_kind_needs_its_command(plumb, board):
    board.claim_processor("armv7l")
    assert "cmake --preset armv7" in plumb.error("devices", *board.flag)


@pytest.mark.parametrize(
    ("preset", "processor"),
    [pytest.param("armv7", "armv7l", marks=MARKS), pytest.param("aarch64", "aarch64", marks=MARKS)],
)
def test_an_arm_board_gets_the_first_command_that_starts(plumb, board, preset, processor):
    board.claim_processor(processor)
    commands = Path(os.environ["PLUMB_TARGET_COMMANDS"]) / preset
    write_launcher(commands / "plumb-dynamic", "false")
    write_launcher(commands / "plumb", *EMULATORS[preset], build_of(preset) / "plumb")
    assert plumb.json("bench", MODEL, "--runs", 1, *board.flag)["isa"].startswith("neon")
    assert plumb.json("verify", MODEL, *PICTURE, *board.flag)["ok"]


@pytest.mark.parametrize(
    "address",
    ["pi", "ssh://", "ssh://-oProxyCommand=x", "ssh://a b", "ssh://$(x)@h", "ssh://h:0", "ssh://h:70000", "ssh://h/a"],
)
def test_a_bad_address_starts_no_ssh(plumb, monkeypatch, address):
    monkeypatch.setenv("PATH", str(plumb.folder))
    assert "ssh://[USER@]HOST[:PORT]" in plumb.error("devices", "--target", address)


def test_a_machine_without_ssh_is_told_so(plumb, monkeypatch):
    monkeypatch.setenv("PATH", str(plumb.folder))
    assert "cannot start 'ssh'" in plumb.error("devices", "--target", "ssh://pi@[::1]:22")
