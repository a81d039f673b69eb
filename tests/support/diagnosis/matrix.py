"""Plants faults in a device's run of a model, and asks `verify --compare` for them."""

import dataclasses
import itertools
import random
import statistics

import numpy as np
from support.command import SHARED, save_arrays
from support.diagnosis import faults
from support.diagnosis.devices import DEQUANTISED, DEVICES, copy_of, layer_dumps
from support.onnx_runtime import run_onnx, sqnr

# A fault that changes the data by less than twice the device's noise counts as not planted.
LEAST_EFFECT_DB = 6


@dataclasses.dataclass
class Trial:
    planted: tuple
    wanted: set
    found: set
    report: dict

    @property
    def is_right(self):
        return self.found == self.wanted

    def __str__(self):
        messages = [finding["message"] for finding in self.report["findings"]][:4]
        return f"{self.planted}: missed {self.wanted - self.found}, false {self.found - self.wanted}: {messages}"


def mean_sqnr(got, want):
    with np.errstate(divide="ignore"):
        return statistics.fmean(np.clip(sqnr(got[name], want[name]), -20, 80) for name in want)


class Bench:
    """One model on one device. A fault is ("input" | "output" | "layer", its cause)."""

    def __init__(self, plumb, subject, device):
        self._plumb, self._subject = plumb, subject
        make, self._expect = DEVICES[device]
        self._model = make(subject)
        self._inputs = faults.fed(subject, [])
        self._true = run_onnx(subject.model, self._inputs)
        self.sqnr_db = mean_sqnr(run_onnx(self._model, self._inputs), self._true)
        self._victim = max(self._true, key=lambda name: self._true[name].size)
        self._rng = random.Random(0)

    def verify(self, data, with_flag=True):
        subject, folder = self._subject, self._plumb.folder
        save_arrays(folder / "device.npz", data)
        save_arrays(folder / "inputs.npz", self._inputs)
        given = ["-i", "inputs.npz"]
        if subject.pipeline:
            shape = "x".join(map(str, subject.value.shape))
            given = [
                "-i",
                SHARED / "media" / subject.photo,
                *subject.pipeline.flags(),
                "--shape",
                f"{subject.input}={shape}",
            ]
        flag = ["--expect", self._expect] if with_flag and self._expect else []
        return self._plumb.json("verify", subject.path, *given, "--compare", "device.npz", *flag, status=None)

    def _trial(self, planted, wanted, data, with_flag=True):
        report = self.verify(data, with_flag)
        found = {
            (finding["cause"], "" if finding["cause"] == "noise" else finding["tensor"])
            for finding in report["findings"]
        }
        return Trial(planted, wanted, found, report)

    def healthy(self):
        """Outputs and layers, with the flag and without."""
        for data in (run_onnx(self._model, self._inputs), layer_dumps(self._model, self._subject, self._inputs)):
            yield self._trial((len(data), "tensors"), set(), data)
            if self._expect:
                yield self._trial((len(data), "tensors without the flag"), {("noise", "")}, data, with_flag=False)

    def _edge_faults(self):
        inputs = faults.INPUT_FAULTS if self._subject.pipeline else faults.VALUE_FAULTS
        outputs = ["stripped", "swap", *faults.OUTPUT_FAULTS]
        return [("input", name) for name in inputs] + [("output", name) for name in outputs]

    def singles(self):
        groups = [(fault,) for fault in self._edge_faults() + [("layer", name) for name in faults.LAYER_FAULTS]]
        return filter(None, map(self.plant, groups))

    def pairs(self, count):
        layers = [("layer", name) for name in faults.LAYER_FAULTS]
        groups = [*itertools.combinations(self._edge_faults(), 2), *itertools.combinations(layers, 2)]
        # Two changes of the same thing are one fault to any observer.
        alike = [
            {"letterbox", "resizer"},
            {"nv21", "video_range"},
            {"factor", "integer_codes"},
            {"axis_order", "padding"},
        ]
        groups = [(a, b) for a, b in groups if a[0] != b[0] or {a[1], b[1]} not in alike]
        self._rng.shuffle(groups)
        return itertools.islice(filter(None, map(self.plant, groups)), count)

    def plant(self, group):
        """None if the model has no place for one of the faults, or it has too little effect."""
        planted = self._in_layers(group) if group[0][0] == "layer" else self._at_edges(group)
        return planted and self._trial(group, *planted)

    def _at_edges(self, group):
        at_input, at_output = ([name for side, name in group if side == where] for where in ("input", "output"))
        inputs = faults.fed(self._subject, at_input)
        exact = run_onnx(self._subject.model, inputs)
        data = run_onnx(self._model, inputs)
        noise_db = min(self.sqnr_db, mean_sqnr(data, exact)) if len(group) > 1 and at_input else self.sqnr_db
        for name in at_input:
            without = run_onnx(self._subject.model, faults.fed(self._subject, set(at_input) - {name}))
            if mean_sqnr(without, exact) > noise_db - LEAST_EFFECT_DB:
                return None
        wanted = {(name, self._subject.input) for name in at_input}
        victim = self._victim
        if "stripped" in at_output:
            model = copy_of(self._model)
            victim = next(iter(data))
            faults.strip_activations(model, victim)
            if model == self._model:
                return None
            data = run_onnx(model, inputs)
        if "swap" in at_output:
            other = next((name for name in data if name != victim and data[name].shape == data[victim].shape), None)
            other = other or next((name for name in data if name != victim), None)
            if other is None or "stripped" in at_output:
                return None
            data[victim], data[other] = data[other], data[victim]
            wanted.add(("swap", other))
        for name, change in faults.OUTPUT_FAULTS.items():
            if name not in at_output:
                continue
            before, data[victim] = data[victim], change(data[victim])
            if (
                before.size == data[victim].size
                and sqnr(data[victim].ravel(), before.ravel()) > noise_db - LEAST_EFFECT_DB
            ):
                return None
        return wanted | {(name, victim) for name in at_output}, data

    def _in_layers(self, group):
        model, wanted, source = copy_of(self._model), set(), self._subject
        for _, name in group:
            before = layer_dumps(model, source, self._inputs)
            for index in self._rng.sample(range(len(model.graph.node)), len(model.graph.node)):
                node = model.graph.node[index]
                tensor = (
                    node.output[0]
                    .removesuffix("_exact")
                    .removesuffix("_QuantizeLinear_Input")
                    .removesuffix(DEQUANTISED)
                )
                if tensor not in before or any(tensor == taken for _, taken in wanted):
                    continue
                changed = copy_of(model)
                if not faults.LAYER_FAULTS[name](changed, changed.graph.node[index]):
                    continue
                after = layer_dumps(changed, source, self._inputs)
                # One int8 layer keeps 20 to 35 dB.
                if sqnr(after[tensor], before[tensor]) < 20 - LEAST_EFFECT_DB:
                    model = changed
                    wanted.add((name, tensor))
                    break
        return (wanted, layer_dumps(model, source, self._inputs)) if len(wanted) == len(group) else None
