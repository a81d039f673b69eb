"""Exports the benchmark's models with torch.export, as NAME.pt2 and, with --core-aten, NAME.core.pt2.

NAME.pt2.inputs.npz and NAME.pt2.expected.npz hold the inputs and PyTorch's outputs under the archive's own names.
Files that exist are kept.
"""

import argparse
import warnings
from pathlib import Path

import catalog
import numpy as np
import telemetry


def export(name: str, zoo: Path, core_aten: bool) -> None:
    import torch  # it takes seconds to load, and is not needed once the files exist
    from zoo.export import build

    network, inputs = build(name)
    arguments = tuple(inputs.values())
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.export.export(network, arguments)
        signature = program.graph_signature
        named = {key: tensor.numpy() for key, tensor in zip(signature.user_inputs, arguments, strict=True)}
        np.savez(zoo / f"{name}.pt2.inputs.npz", **named)
        np.savez(zoo / f"{name}.pt2.expected.npz", **{signature.user_outputs[0]: network(*arguments).numpy()})
        programs = {f"{name}.pt2": program}
        if core_aten:
            programs[f"{name}.core.pt2"] = program.run_decompositions()
    for file_name, exported in programs.items():
        # The final name appears only once the file is whole, because an existing file is skipped.
        partial = zoo / f"partial.{file_name}"
        torch.export.save(exported, partial)
        partial.replace(zoo / file_name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_selection_flags(parser, default_groups=list(catalog.EXPORTED_GROUPS))
    parser.add_argument("--core-aten", action="store_true", help="also save each model after run_decompositions()")
    arguments = parser.parse_args()
    telemetry.switch_off()

    arguments.zoo.mkdir(parents=True, exist_ok=True)
    for model in catalog.selected_models(parser, arguments):
        last_file = arguments.zoo / (f"{model.name}.core.pt2" if arguments.core_aten else f"{model.name}.pt2")
        if model.group in catalog.EXPORTED_GROUPS and not last_file.exists():
            print(f"{model.name}: exporting", flush=True)
            export(model.name, arguments.zoo, arguments.core_aten)


if __name__ == "__main__":
    main()
