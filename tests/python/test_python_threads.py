"""Sessions and models that threads share."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.command import assert_outputs_match
from support.onnx_runtime import run_onnx
from support.package import with_package
from support.small_models import cnn_model

import plumbnn
import plumbnn.ort

THREADS = 8


@pytest.fixture
def cnn(tmp_path):
    return cnn_model(tmp_path / "cnn.onnx")


def image(seed):
    return np.random.default_rng(seed).normal(size=(1 + seed % 3, 8, 12, 10)).astype(np.float32)


@pytest.mark.parametrize("sharing", ["model", "session", "session with callbacks", "ort"])
def test_eight_threads_give_right_results(cnn, sharing):
    model, drop_in = plumbnn.Model(cnn), plumbnn.ort.InferenceSession(cnn)
    common = plumbnn.Session(model)
    wanted = [run_onnx(cnn, {"image": image(seed)}) for seed in range(THREADS)]
    start = threading.Barrier(THREADS)

    def work(seed):
        given = image(seed)
        start.wait()
        session = plumbnn.Session(model, threads=1) if sharing == "model" else common
        for turn in range(30):
            if sharing == "ort":
                got = {"relu3_out": drop_in.run(None, {"image": given})[0]}
            elif sharing == "session with callbacks" and turn % 2:
                got = session.run_layers(given, after=lambda layer: None)
            else:
                got = session.run(given)
            assert_outputs_match(got, wanted[seed], 1e-4)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))


def test_other_threads_run_during_a_run(cnn):
    """With switching turned off, the main thread gets the GIL back only if the run lets go of it."""
    session, given = plumbnn.Session(cnn, backends="reference"), image(0)
    state = {"running": False, "seen": False}

    def work():
        state["running"] = True
        for _ in range(2000):
            if not state["seen"]:
                session.run(given)
        state["running"] = False

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=work)
        thread.start()
        state["seen"] = state["running"]
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert state["seen"]


def test_closing_waits_for_another_thread_s_run(cnn):
    session, started = plumbnn.Session(cnn), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(session.run_layers, image(0), before=lambda layer: started.set())
        started.wait()
        session.close()
    assert_outputs_match(running.result(), run_onnx(cnn, {"image": image(0)}), 1e-4)


def test_the_interpreter_exits_cleanly_under_a_running_daemon_thread(cnn):
    script = """if True:
        import sys, threading, numpy, plumbnn
        session, started = plumbnn.Session(sys.argv[1], threads=1), threading.Event()
        def work():
            while True:
                session.run(numpy.zeros((1, 8, 12, 10), "float32"))
                started.set()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
    """
    result = subprocess.run([sys.executable, "-c", script, cnn], env=with_package(), capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")
