"""Exports the cases of torch_cases.py with PyTorch's answers. It runs in the benchmark's environment.

    .cache/bench-env/bin/python tests/compiler/importers/torch/make_archives.py          # rewrites fixtures/
    .cache/bench-env/bin/python tests/compiler/importers/torch/make_archives.py FOLDER   # every case, also as core ATen

NAME.pt2 comes with NAME.npz, whose keys are RUN/in/POSITION and RUN/out/POSITION.
"""

import contextlib
import io
import json
import sys
import warnings
import zipfile
from pathlib import Path

import exact_cases
import guarded_cases
import numpy as np
import stepwise_cases  # noqa: F401 (it registers its cases)
import torch
from torch.utils._pytree import tree_leaves
from torch_cases import CASES

FIXTURES = ["classifier", "in_place", "attention", "attention.core", "recurrent", "symbolic", "control_flow"]
FIXTURES += ["fractional_resizes", "quantised", "resize_ties", "free_resize_ties", "byte_resizes", "special_values"]
FIXTURES += ["signed_zeros", "in_float64", "phases", "masked_rows_and_ties"]
FIXTURES += ["running_extremes", "linear_systems.core", "projected_lstm", "scans", "strided_views_and_autocast"]


def without_metadata(value):
    return {key: item for key, item in value.items() if key != "metadata"}


def save_small(program, path):
    """Compressed, and without stack traces and example inputs."""
    whole = io.BytesIO()
    torch.export.save(program, whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("models/model.json"):
                content = json.dumps(json.loads(content, object_hook=without_metadata))
            if "sample_inputs" not in name and "serialization_id" not in name:
                target.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def answers(module, runs):
    arrays = {}
    for run, inputs in enumerate(runs):
        outputs = tree_leaves(module(*[tensor.clone() for tensor in inputs]))
        for role, tensors in (("in", inputs), ("out", outputs)):
            arrays |= {f"{run}/{role}/{i}": torch.as_tensor(tensor).numpy() for i, tensor in enumerate(tensors)}
    return arrays


def export(name, folder, variants, save):
    torch.manual_seed(0)
    case = CASES[name]()
    program = torch.export.export(case.module, case.runs[0], dynamic_shapes=case.dynamic_shapes)
    for variant in variants:
        is_core = variant.endswith(".core")
        saved = program.run_decompositions() if is_core else program
        # PyTorch's decompositions of resizes break ties otherwise than its kernels do.
        module = saved.module() if is_core and name in exact_cases.RESIZES else case.module
        np.savez_compressed(folder / f"{variant}.npz", **answers(module, case.runs))
        save(saved, folder / f"{variant}.pt2")


def export_guarded(folder):
    """A run that PyTorch's checks refuse has no output."""
    folder.mkdir(exist_ok=True)
    torch.manual_seed(0)
    for name, module, calls, options in guarded_cases.cases():
        program = torch.export.export(module, *calls[0], **options)
        arrays = {}
        for run, (args, kwargs) in enumerate(calls):
            inputs = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor | int)]
            arrays |= {f"{run}/in/{i}": np.asarray(leaf) for i, leaf in enumerate(inputs)}
            with contextlib.suppress(AssertionError, RuntimeError):
                arrays[f"{run}/out/0"] = program.module()(*args, **kwargs).numpy()
        np.savez_compressed(folder / f"{name}.npz", **arrays)
        save_small(program, folder / f"{name}.pt2")


def main():
    torch.set_num_threads(1)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        if len(sys.argv) == 1:
            for variant in FIXTURES:
                export(variant.removesuffix(".core"), Path(__file__).parent / "fixtures", [variant], save_small)
            export_guarded(Path(__file__).parent / "fixtures" / "guarded")
            return
        for name in sys.argv[2:] or CASES:
            export(name, Path(sys.argv[1]), [name, f"{name}.core"], torch.export.save)


if __name__ == "__main__":
    main()
