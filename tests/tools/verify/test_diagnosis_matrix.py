"""Every cause, planted in trained models on float32, fp16 and int8 devices. `pytest -s` prints the matrix."""

import collections

import pytest
from support.diagnosis.devices import DEVICES
from support.diagnosis.matrix import Bench
from support.diagnosis.subjects import RESNET, SUBJECTS

LEAST_SHARES = {"healthy": 1, "singles": 0.95, "pairs": 0.8}


def run_matrix(plumb, names, pairs):
    """Prints a row for each model and device, and returns the trials of each kind."""
    trials = collections.defaultdict(list)
    for name in names:
        subject = SUBJECTS[name]()
        for device in DEVICES:
            bench = Bench(plumb, subject, device)
            row = {
                "healthy": list(bench.healthy()),
                "singles": list(bench.singles()),
                "pairs": list(bench.pairs(pairs)),
            }
            cells = [f"{sum(trial.is_right for trial in each)} of {len(each)}" for each in row.values()]
            print(f"| {name} | {device} | {bench.sqnr_db:.0f} | {' | '.join(cells)} |", flush=True)
            for kind, each in row.items():
                trials[kind] += each
    return trials


def assert_shares(trials, least_shares):
    wrong = {kind: [trial for trial in each if not trial.is_right] for kind, each in trials.items()}
    print(*(f"{kind}: {trial}" for kind, each in wrong.items() for trial in each), sep="\n")
    for kind, least in least_shares.items():
        assert 1 - len(wrong[kind]) / len(trials[kind]) >= least, kind


@pytest.mark.usefixtures("shared")
def test_small_models(plumb):
    # A dozen outputs are little evidence.
    assert_shares(run_matrix(plumb, ["go1_policy", "fashion"], 5), {"healthy": 1, "singles": 0.9, "pairs": 0.7})


@pytest.mark.slow
@pytest.mark.usefixtures("shared")
def test_the_whole_matrix(plumb):
    assert_shares(
        run_matrix(plumb, [name for name in SUBJECTS if name != "resnet18" or RESNET.exists()], 10), LEAST_SHARES
    )
