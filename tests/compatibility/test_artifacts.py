"""Artifacts that earlier releases wrote open whole, and give the answers of ONNX Runtime or LiteRT to their sources."""

import json
from pathlib import Path

import pytest
from support.command import assert_outputs_match, available_backends, load_arrays, save_arrays
from support.installed import build_snake
from support.onnx_runtime import sqnr

HERE = Path(__file__).parent
ARTIFACTS = sorted(HERE.glob("*.plumb"))
BACKENDS = ["cpu", "reference"]


def recorded_models(artifact):
    return json.loads(artifact.with_suffix(".models.json").read_text())


def arrays(artifact, kind, model=None):
    """In a file of several models, the names start with the model's."""
    stored = load_arrays(artifact.with_suffix(f".{kind}.npz"))
    prefix = f"{model}/" if model else ""
    return {name.removeprefix(prefix): array for name, array in stored.items() if name.startswith(prefix)}


def recorded_part(value, recorded):
    """`value` without the keys that later releases have added."""
    if isinstance(recorded, dict):
        return {key: recorded_part(value[key], recorded[key]) for key in recorded}
    if isinstance(recorded, list):
        return [recorded_part(*pair) for pair in zip(value, recorded, strict=True)]
    return value


def test_the_format_version_being_written_has_samples(plumb):
    written = plumb.compile(HERE / "fashion-v1.plumb").read_bytes()
    assert written[:12] in [artifact.read_bytes()[:12] for artifact in ARTIFACTS]


@pytest.mark.parametrize("artifact", ARTIFACTS, ids=lambda path: path.stem)
def test_info_shows_all_that_was_stored(plumb, artifact):
    recorded = recorded_models(artifact)
    assert recorded_part(plumb.json("info", artifact)["models"], recorded) == recorded


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("artifact", sorted(HERE.glob("fashion-v*.plumb")), ids=lambda path: path.stem)
def test_the_example(plumb, artifact, backend):
    outputs = plumb.run(artifact, arrays(artifact, "inputs"), "-b", backend)
    assert_outputs_match(outputs, arrays(artifact, "expected"), 1e-4)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("artifact", sorted(HERE.glob("fashion-int8-v*.plumb")), ids=lambda path: path.stem)
def test_the_int8_example_keeps_its_floor_and_passes_its_self_test(plumb, artifact, backend):
    outputs = plumb.run(artifact, arrays(artifact, "inputs"), "-b", backend, "--self-test", "--no-fallback")
    assert sqnr(outputs["probabilities"], arrays(artifact, "expected")["probabilities"]) > 20
    assert plumb.json("verify", artifact, "-b", backend)["ok"]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("artifact", "model"),
    [(path, model["name"]) for path in sorted(HERE.glob("samples-v*.plumb")) for model in recorded_models(path)],
    ids=lambda value: Path(value).stem,
)
def test_the_samples(plumb, tmp_path, artifact, model, backend):
    inputs = arrays(artifact, "inputs", model)
    if model == "stream":
        (tmp_path / "runs").mkdir()
        for run in range(2):
            save_arrays(tmp_path / "runs" / f"{run}.npz", inputs)
        inputs = "runs"
    outputs = plumb.run(artifact, inputs, "--model-name", model, "-b", backend, "--stream")
    assert_outputs_match(outputs, arrays(artifact, "expected", model), 1e-4)


@pytest.mark.parametrize("artifact", sorted(HERE.glob("custom-v*.plumb")), ids=lambda path: path.stem)
def test_a_custom_node_runs_with_its_plugin(plumb, tmp_path, artifact):
    outputs = plumb.run(artifact, arrays(artifact, "inputs"), "--plugin", build_snake(tmp_path))
    assert_outputs_match(outputs, arrays(artifact, "expected"), 1e-5)


@pytest.mark.parametrize("backend", available_backends())
@pytest.mark.parametrize(
    "artifact", sorted([*HERE.glob("blob-v*.plumb"), *HERE.glob("half-away-v*.plumb")]), ids=lambda path: path.stem
)
def test_stored_pipelines_and_rounding_rules(plumb, artifact, backend):
    outputs = plumb.run(artifact, arrays(artifact, "inputs"), "-b", backend, "--trusted")
    assert_outputs_match(outputs, arrays(artifact, "expected"), 1e-5)


def test_a_fixed_initializer_is_known_by_name(plumb, tmp_path):
    artifact = HERE / "samples-v1.plumb"
    save_arrays(tmp_path / "inputs.npz", arrays(artifact, "inputs", "overridable") | {"target": [6]})
    assert "cannot be overridden" in plumb.error("run", artifact, "--model-name", "overridable", "-i", "inputs.npz")
