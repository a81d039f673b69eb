"""The Arm cycle model's logic, without the emulator."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from arm import cycles, llvm, tables
from arm.cases import FLOAT32, FP16, Case, fault_in
from arm.figures import Figure, Row, mean_speedup
from arm.loops import Block, instructions_in, parse_regions
from arm.plumb_engine import decode, encode
from catalog import Model

NOP = bytes.fromhex("1f2003d5")
ADD_TO_X0 = bytes.fromhex("00040091")
ADD_TO_X1 = bytes.fromhex("21040091")

COUNTS = f"""\
block 7 1000 {NOP.hex() * 3} outer
block 8 2000 {NOP.hex() * 2} inner
loop 90 8
loop 4 7 8
loop 1 8 7
end
loop 5 8
end
"""


def test_a_loop_is_one_loop_wherever_it_was_entered():
    first, second = parse_regions(COUNTS)
    passes = {tuple(block.symbol for block in loop): count for loop, count in first.items()}
    assert passes == {("inner",): 90, ("outer", "inner"): 5}
    assert [instructions_in(each) for each in (first, second, cycles.merged([first, second]))] == [205, 10, 215]


def test_a_rare_loop_is_not_simulated_and_still_costs(monkeypatch):
    hot, rare = (Block(0, NOP * 4, "hot"),), (Block(64, NOP * 3, "rare"),)
    region = Counter({hot: 10_000, rare: 1})
    monkeypatch.setattr(llvm, "cycles_per_pass", lambda codes, cpu: dict.fromkeys(codes, 2.5))
    assert cycles.Costs(region, "any").of_region(region) == 25_003


@pytest.mark.skipif(not shutil.which(llvm.MCA), reason="only the benchmark installs llvm-mca")
def test_a_chain_costs_its_latency_and_independent_work_overlaps():
    chain, pairs = ADD_TO_X0 * 8, (ADD_TO_X0 + ADD_TO_X1) * 4
    assert llvm.simulate([chain, pairs], "neoverse-n1") == pytest.approx({chain: 8, pairs: 4}, rel=0.02)


def test_tensors_survive_the_runners_stream():
    tensors = {"a b\n": np.arange(6, dtype=np.int8).reshape(2, 3), "scalar": np.array(1.5, np.float32)}
    np.testing.assert_equal(decode(encode(tensors)), tensors)


@pytest.mark.parametrize(
    ("precision", "engine", "factor", "right"),
    [
        (FLOAT32, "plumb", 1.0001, True),
        (FLOAT32, "ncnn", 1.01, False),
        (FP16, "plumb", 1.01, True),
        (FP16, "plumb", 1.15, False),
        (FP16, "ncnn", 1.15, True),
        (FP16, "ncnn", np.nan, False),
    ],
)
def test_outputs_are_held_to_their_precision(precision, engine, factor, right):
    truth = np.linspace(-1, 1, 10, dtype=np.float32)
    case = Case(Model("m", "zoo", Path(), Path(), Path()), precision, {"y": truth[None]})
    assert (fault_in({"y": truth * factor}, case, engine) is None) == right


def row_of(model, **cycles_by_engine):
    row = Row(model, "zoo", FLOAT32, "a76")
    for engine, count in cycles_by_engine.items():
        row.record(engine, Figure(count, count, "default", None), fault=None)
    return row


def test_the_mean_is_over_the_best_peer_whose_outputs_are_right():
    rows = [row_of("a", plumb=100, ncnn=200, mnn=300), row_of("b", plumb=100, mnn=800), row_of("c", plumb=100)]
    rows[1].record("ncnn", Figure(1, 1, "default", None), fault="wrong")
    rows.append(row_of("policy_mlp", plumb=1, ncnn=1000))
    mean = mean_speedup(rows)
    assert (mean.value, mean.models, mean.out_of) == (pytest.approx(4), 2, 3)
    markdown = tables.as_markdown(rows, {"LLVM": "22"})
    assert "| float32 | a76 | 4.00x (2 of 3) | 2.00x, a |" in markdown
    assert "- ncnn on b: wrong" in markdown
    assert json.loads(tables.as_json(rows, {}))["rows"][1]["best_peer"] == "mnn"
