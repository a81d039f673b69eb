"""Exports the benchmark's models as NAME.onnx and NAME.inputs.npz, then converts them for MNN and ncnn.

Files that exist are kept. Delete a model's .onnx file to make all of its files again.
"""

import argparse
import shutil

import catalog
import peer_files
import telemetry


def export_if_missing(model: catalog.Model) -> None:
    if model.source.exists() and model.inputs.exists():
        return
    from zoo.export import export_onnx  # PyTorch takes seconds to load, and is not needed once the zoo exists

    print(f"{model.name}: exporting", flush=True)
    shutil.rmtree(model.peer_folder, ignore_errors=True)
    model.source.parent.mkdir(parents=True, exist_ok=True)
    export_onnx(model)


def convert_for_peers(model: catalog.Model) -> None:
    for peer in peer_files.CONVERTERS:
        if reason := peer_files.convert_once(model, peer):
            print(f"{model.name}: not converted for {peer}: {reason}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_selection_flags(parser, default_groups=list(catalog.GROUPS))
    parser.add_argument("--no-peers", action="store_true", help="write only the ONNX files and their inputs")
    arguments = parser.parse_args()
    telemetry.switch_off()

    models = [each for each in catalog.selected_models(parser, arguments) if each.group not in catalog.TFLITE_GROUPS]
    for model in models:
        export_if_missing(model)
    if not arguments.no_peers:
        for model in models:
            convert_for_peers(model)
    print(f"{len(models)} models are ready in {arguments.zoo}")


if __name__ == "__main__":
    main()
