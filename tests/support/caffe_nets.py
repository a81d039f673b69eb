"""Writes small Caffe networks: the prototxt as text, and the weights in protobuf's binary form."""

from dataclasses import dataclass, field

import numpy as np


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(tag, content):
    return varint(tag << 3 | 2) + varint(len(content)) + content


def blob(array, old=False):
    data = message(5, np.asarray(array, "<f4").tobytes())
    if not old:
        return message(7, message(1, b"".join(map(varint, array.shape)))) + data
    extents = (1, 1, 1, 1, *array.shape)[-4:]
    return b"".join(varint(tag << 3) + varint(extent) for tag, extent in enumerate(extents, 1)) + data


def caffemodel(weights, old=False):
    """`weights` maps a layer's name to its arrays."""
    layer_tag, name_tag, blob_tag = (2, 4, 6) if old else (100, 1, 7)
    content = message(1, b"net")
    for name, arrays in weights.items():
        blobs = b"".join(message(blob_tag, blob(array, old)) for array in arrays)
        content += message(layer_tag, message(name_tag, name.encode()) + blobs)
    return content


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


@dataclass
class Net:
    inputs: dict
    text: str = ""
    weights: dict = field(default_factory=dict)

    def add(self, kind, options="", blobs=(), bottoms="x", tops="y"):
        """A shape among the blobs stands for random numbers."""
        name = f"layer{self.text.count('layer {')}"
        links = [f'bottom: "{word}"' for word in bottoms.split()] + [f'top: "{word}"' for word in tops.split()]
        self.text += f'layer {{\n  name: "{name}"\n  type: "{kind}"\n  {" ".join(links)}\n  {options}\n}}\n'
        self.weights[name] = [
            noise(*item, seed=i + 1) if isinstance(item, tuple) else np.float32(item) for i, item in enumerate(blobs)
        ]
        return self

    def write(self, folder):
        """Returns the prototxt's path."""
        header = ""
        for name, array in self.inputs.items():
            header += f'input: "{name}"\ninput_shape {{ {" ".join(f"dim: {extent}" for extent in array.shape)} }}\n'
        (folder / "net.caffemodel").write_bytes(caffemodel(self.weights))
        (folder / "net.prototxt").write_text(header + self.text)
        return folder / "net.prototxt"
