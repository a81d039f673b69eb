"""Checks an archive of make_archives.py against the answers beside it, and edits archives."""

import json
import zipfile
from pathlib import Path

import numpy as np
from support.command import load_arrays
from support.onnx_runtime import run_exported

FIXTURES = Path(__file__).parent / "fixtures"
PROGRAM = "models/model.json"
BEYOND_ONNX_RUNTIME = {
    "in_float64": "ONNX Runtime has no float64 Erf",
    "phases": "ONNX Runtime's DFT leaves rounding errors in bins that are real",
    "signed_zeros": "ONNX Runtime's Where turns -0 into 0",
}


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def write_archive(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"archive/{name}", content)
    return path


def edited(fixture, path, change, member=PROGRAM):
    """A copy of a fixture, after `change` has altered one of its JSON members."""
    members = members_of(FIXTURES / f"{fixture}.pt2")
    document = json.loads(members[member])
    change(document)
    return write_archive(path, members | {member: json.dumps(document)})


def declared_names(archive, direction):
    specs = json.loads(members_of(archive)[PROGRAM])["graph_module"]["signature"][f"{direction}_specs"]
    return [spec[f"user_{direction}"]["arg"]["as_tensor"]["name"] for spec in specs if f"user_{direction}" in spec]


def check_answers(plumb, archive, model, *flags):
    """Runs `model`, which is `archive` or made from it, on each stored set of inputs."""
    check_runs(archive, lambda inputs: plumb.run(model, inputs, *flags))


def check_export(plumb, archive):
    if archive.name.partition(".")[0] not in BEYOND_ONNX_RUNTIME:
        check_runs(archive, lambda inputs: run_exported(plumb, archive, inputs))
    else:
        plumb("compile", archive, "-o", "exported.onnx")
        check_answers(plumb, archive, "exported.onnx")


def check_runs(archive, compute):
    arrays = load_arrays(archive.with_suffix(".npz"))
    inputs, outputs = declared_names(archive, "input"), declared_names(archive, "output")
    for run in sorted({key.partition("/")[0] for key in arrays}):
        got = compute({name: arrays[f"{run}/in/{i}"] for i, name in enumerate(inputs)})
        assert list(got) == list(dict.fromkeys(outputs))
        for i, name in enumerate(outputs):
            want = arrays[f"{run}/out/{i}"]
            assert (got[name].dtype, got[name].shape) == (want.dtype, want.shape), name
            if want.dtype.kind == "f":
                np.testing.assert_allclose(got[name], want, rtol=1e-4, atol=1e-5, err_msg=name)
            else:
                np.testing.assert_array_equal(got[name], want, err_msg=name)
