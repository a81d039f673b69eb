"""Cancelling a run, Ctrl-C, and forked children."""

import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import onnx
import onnxruntime
import pytest
from support.command import available_backends
from support.package import with_package
from support.small_models import cnn_model

import plumbnn
import plumbnn.ort

COUNTER = """<ir_version: 9, opset_import: ["": 17]>
g (int64 turns, float[4] x) => (float[4] y) {
    yes = Constant <value = bool {1}> ()
    y = Loop (turns, yes, x) <body = turn (int64 i, bool go, float[4] sum) => (bool still, float[4] next) {
        still = Identity (go)
        next = Add (sum, x)
    }>
}"""
ENDLESS = {"turns": np.array(2**62), "x": np.ones(4, np.float32)}
SHORT = ENDLESS | {"turns": np.array(2)}


@pytest.fixture
def counter(tmp_path):
    onnx.save(onnx.parser.parse_model(COUNTER), tmp_path / "counter.onnx")
    return tmp_path / "counter.onnx"


def start(script, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(script), *arguments]
    return subprocess.Popen(command, env=with_package(), stdout=subprocess.PIPE, text=True)


def output_of(process):
    try:
        return process.communicate(timeout=120)[0].split()
    finally:
        process.kill()


def test_another_thread_cancels_a_run(counter):
    session = plumbnn.Session(counter)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(session.run, ENDLESS)
        while not wait([running], timeout=0.01).done:
            session.cancel()
    assert running.exception().code == "cancelled"
    assert session.run(SHORT)["y"].tolist() == [3] * 4


@pytest.mark.parametrize("module", [plumbnn.ort, onnxruntime], ids=lambda module: module.__name__)
def test_terminate_ends_the_runs_of_its_options(counter, module):
    session, options = plumbnn.ort.InferenceSession(counter), module.RunOptions()
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(session.run, None, ENDLESS, options) for _ in range(2)]
        assert not wait(runs, timeout=0.2).done
        options.terminate = True
    assert [run.exception().code for run in runs] == ["cancelled"] * 2
    with pytest.raises(plumbnn.Error, match="cancelled"):
        session.run(None, SHORT, options)
    options.terminate = False
    assert session.run(None, SHORT, options)[0].tolist() == [3] * 4


def test_ctrl_c_raises_keyboard_interrupt(counter):
    process = start(
        """
        import signal, sys, numpy as np, plumbnn
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session, x = plumbnn.Session(sys.argv[1]), np.ones(4, np.float32)
        try:
            print("running", flush=True)
            session.run(2**62, x)
        except KeyboardInterrupt:
            print(session.run(2, x)["y"][0])
        """,
        counter,
    )
    process.stdout.readline()
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    assert output_of(process) == ["3.0"]


FORKING = """
    import os, signal, sys, threading, numpy as np, plumbnn
    model = plumbnn.Model(sys.argv[1])
    image = np.random.default_rng(0).normal(size=(64, 8, 12, 10)).astype(np.float32)
    session = plumbnn.Session(model, threads=3, backends=sys.argv[2], runtime=plumbnn.Runtime())
    wanted = session.run(image)[0]

    def in_child(action):
        if (child := os.fork()) == 0:
            signal.alarm(30)
            try:
                os._exit(0 if action() else 1)
            except plumbnn.Error:
                os._exit(2)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

    def runs():
        return np.array_equal(session.run(image)[0], wanted)

    def drops():
        session.close()
        return np.allclose(plumbnn.Session(model, threads=2).run(image)[0], wanted, atol=1e-4)
"""


def test_a_forked_child_runs_and_drops_sessions_even_during_a_run(tmp_path):
    script = """
    in_child(runs), in_child(drops)
    done = threading.Event()
    busy = threading.Thread(target=lambda: all(runs() for _ in iter(done.is_set, True)))
    busy.start()
    for _ in range(10):
        in_child(runs), in_child(drops)
    done.set()
    """
    assert output_of(start(FORKING + script, cnn_model(tmp_path / "cnn.onnx"), "cpu")) == ["0"] * 22


@pytest.mark.parametrize("backend", sorted(set(available_backends()) - {"cpu", "reference"}))
def test_a_forked_child_is_refused_a_gpu_session_and_may_drop_it(tmp_path, backend):
    script = "    in_child(runs), in_child(drops)"
    assert output_of(start(FORKING + script, cnn_model(tmp_path / "cnn.onnx"), backend)) == ["2", "0"]
