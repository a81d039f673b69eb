"""Which models the benchmark knows, and where their files lie."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from outputs import load_tensors

REPOSITORY = Path(__file__).resolve().parent.parent
DEFAULT_ZOO = REPOSITORY / ".cache" / "zoo"
DEFAULT_SHARED = REPOSITORY.parent / "shared" / "models"

EXPORTED_GROUPS = {
    "zoo": (
        "mobilenet_v2",
        "mobilenet_v3_large",
        "efficientnet_b0",
        "shufflenet_v2_x1_0",
        "squeezenet1_1",
        "resnet18",
        "resnet50",
        "vit_tiny_patch16_224",
        "minilm_l6",
        "policy_mlp",
    ),
    "wider": (
        "lraspp_mobilenet_v3",
        "unet_small",
        "densenet121",
        "googlenet",
        "convnext_atto",
        "regnet_y_400mf",
        "mobilevit_xxs",
        "whisper_tiny_encoder",
        "lstm_2layer",
        "gru",
    ),
}
TFLITE_GROUPS = ("tflite", "tflite_quantised")
GROUPS = (*EXPORTED_GROUPS, "shared", *TFLITE_GROUPS)
# The copies of models that `make gpu-kit` packs.
KIT_GROUP = "kit"

# Tens of microseconds measure call overhead as much as kernels, so this model stays out of its group's mean.
OUTSIDE_THE_MEAN = frozenset({"policy_mlp"})

QUANTISED_OPERATOR_MARKS = ("QLinear", "QuantizeLinear", "DequantizeLinear", "Integer")


@dataclass(frozen=True)
class Model:
    name: str
    group: str
    source: Path
    inputs: Path
    # Holds what is derived from the model: the peers' files and the record of their conversion.
    peer_folder: Path


def exported_models(group: str, zoo: Path) -> list[Model]:
    return [
        Model(name, group, zoo / f"{name}.onnx", zoo / f"{name}.inputs.npz", zoo / "peers" / name)
        for name in EXPORTED_GROUPS[group]
    ]


def is_float_model(path: Path) -> bool:
    import onnx

    operators = {node.op_type for node in onnx.load(path).graph.node}
    return not any(mark in operator for operator in operators for mark in QUANTISED_OPERATOR_MARKS)


def shared_models(shared: Path, zoo: Path) -> list[Model]:
    """Every folder of `shared` that has a float ONNX model and an inputs.npz."""
    return [
        Model(path.parent.name, "shared", path, path.parent / "inputs.npz", zoo / "peers" / path.parent.name)
        for path in sorted(shared.glob("*/*.onnx"))
        if (path.parent / "inputs.npz").exists() and is_float_model(path)
    ]


def tflite_models(shared: Path, zoo: Path) -> list[Model]:
    """Every folder of `shared` that has a TFLite model and an inputs.npz. One that takes no floats is quantised."""
    models = []
    for path in sorted(shared.glob("*/*.tflite")):
        inputs = path.parent / "inputs.npz"
        if inputs.exists():
            takes_floats = any(tensor.dtype.kind == "f" for tensor in load_tensors(inputs).values())
            group = "tflite" if takes_floats else "tflite_quantised"
            models.append(Model(path.parent.name, group, path, inputs, zoo / "peers" / path.parent.name))
    return sorted(models, key=lambda model: model.group)


def comma_list(text: str) -> list[str]:
    return text.split(",")


def add_selection_flags(parser: argparse.ArgumentParser, default_groups: list[str]) -> None:
    parser.add_argument("--zoo", type=Path, default=DEFAULT_ZOO, metavar="DIR", help="folder of the exported models")
    parser.add_argument("--shared", type=Path, default=DEFAULT_SHARED, metavar="DIR", help="folder of trained models")
    parser.add_argument(
        "--groups",
        type=comma_list,
        default=default_groups,
        metavar="LIST",
        help=f"any of {','.join(GROUPS)} (default: {','.join(default_groups)})",
    )
    parser.add_argument("--models", type=comma_list, metavar="LIST", help="these models only, from any group")


def add_program_flag(parser: argparse.ArgumentParser) -> None:
    default = REPOSITORY / "build" / "plumb"
    parser.add_argument("--plumb", type=Path, default=default, metavar="PATH", help="the program to time")


def require_known(parser: argparse.ArgumentParser, kind: str, names: list[str], known: list[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        parser.error(f"unknown {kind} {', '.join(unknown)}; choose from {', '.join(known)}")


def selected_models(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> list[Model]:
    require_known(parser, "group", arguments.groups, list(GROUPS))
    models = [model for group in EXPORTED_GROUPS for model in exported_models(group, arguments.zoo)]
    models += shared_models(arguments.shared, arguments.zoo)
    models += tflite_models(arguments.shared, arguments.zoo)
    if not arguments.models:
        return [model for model in models if model.group in arguments.groups]
    require_known(parser, "model", arguments.models, [model.name for model in models])
    return [model for model in models if model.name in arguments.models]
