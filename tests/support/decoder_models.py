"""Small language models in the spellings that exporters use, and what ONNX Runtime makes of them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from support.small_models import declare

VOCABULARY, WIDTH, HEADS, CACHED_HEADS, SIZE, POSITIONS, LAYERS = 96, 64, 4, 2, 16, 200, 2


class _Writer:
    def __init__(self):
        self.rng, self.nodes, self.weights = np.random.default_rng(0), [], []

    def constant(self, value):
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def __call__(self, op, *inputs, outputs=None, **attributes):
        names = [it if isinstance(it, str) else self.constant(it) for it in inputs]
        outputs = outputs or [f"v{len(self.nodes)}"]
        self.nodes.append(helper.make_node(op, names, outputs, f"{op}_{len(self.nodes)}", **attributes))
        return outputs[0]

    def random(self, *shape):
        return (self.rng.normal(size=shape) / np.sqrt(shape[0])).astype(np.float32)

    def heads(self, x, count):
        flat = self("MatMul", x, self.random(WIDTH, count * SIZE))
        return self("Transpose", self("Reshape", flat, [0, 0, count, SIZE]), perm=[0, 2, 1, 3])

    def for_each_head(self, cached):
        repeated = self("Expand", self("Unsqueeze", cached, [2]), [1, 1, HEADS // CACHED_HEADS, 1, 1])
        return self("Reshape", repeated, [0, HEADS, -1, SIZE])

    def attend(self, q, k, v, mask=None, cap=None):
        scores = self("Mul", self("MatMul", q, self("Transpose", k, perm=[0, 1, 3, 2])), SIZE**-0.5)
        if cap:
            scores = self("Mul", self("Tanh", self("Div", scores, cap)), cap)
        mixed = self("MatMul", self("Softmax", self("Add", scores, mask) if mask else scores, axis=-1), v)
        return self("Reshape", self("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, WIDTH])


def decoder_model(path, *, fused=False, window=None, cap=None, crossed=False):
    """`fused` uses ONNX Runtime's own operator, as GenAI does. Otherwise positions are learned."""
    add = _Writer()
    inputs = [declare("input_ids", ["batch", "new"], np.int64), declare("attention_mask", ["batch", "all"], np.int64)]
    inputs += [declare("encoder_hidden_states", ["batch", "heard", WIDTH])] if crossed else []
    outputs = [declare("logits", ["batch", "new", VOCABULARY])]
    table = add.constant(add.random(WIDTH, VOCABULARY).T * 3)
    x = add("Gather", table, "input_ids")
    total = add("Gather", add("Shape", "attention_mask"), 1)
    if fused:
        angles = np.arange(POSITIONS)[:, None] * 100 ** -np.linspace(0, 1, SIZE // 2)
        last = add("Cast", add("Sub", add("ReduceSum", "attention_mask", [1], keepdims=0), 1), to=6)
        rest = [last, add("Cast", total, to=6), *(add.constant(np.float32(f(angles))) for f in (np.cos, np.sin))]
    else:
        own = add("Range", add("Gather", add("Shape", "past_key_values.0.key"), 2), total, 1)
        x = add("Add", x, add("Gather", add.random(POSITIONS, WIDTH) * 5, own))
        behind = add("Sub", add("Unsqueeze", own, [1]), add("Range", 0, total, 1))
        seen = add("And", add("GreaterOrEqual", behind, 0), add("Less", behind, window or 1 << 30))
        mask = add("Where", seen, 0.0, -np.inf)
    for layer in range(LAYERS):
        pasts, presents = (
            [f"{it}.{layer}.{kind}" for kind in ("key", "value")] for it in ("past_key_values", "present")
        )
        inputs += [declare(name, ["batch", CACHED_HEADS, "past", SIZE]) for name in pasts]
        outputs += [declare(name, ["batch", CACHED_HEADS, "all", SIZE]) for name in presents]
        normal = add("LayerNormalization", x, np.ones(WIDTH, np.float32))
        if fused:
            qkv = [add("MatMul", normal, add.random(WIDTH, it * SIZE)) for it in (HEADS, CACHED_HEADS, CACHED_HEADS)]
            options = {"num_heads": HEADS, "kv_num_heads": CACHED_HEADS, "local_window_size": window or -1}
            options |= {"domain": "com.microsoft", "do_rotary": 1, "outputs": [f"mixed{layer}", *presents]}
            mixed = add("GroupQueryAttention", *qkv, *pasts, *rest, **options)
        else:
            for past, present in zip(pasts, presents, strict=True):
                add("Concat", past, add.heads(normal, CACHED_HEADS), axis=2, outputs=[present])
            mixed = add.attend(add.heads(normal, HEADS), *map(add.for_each_head, presents), mask, cap)
        x = add("Add", x, add("MatMul", mixed, add.random(WIDTH, WIDTH)))
        if crossed:
            x = add("Add", x, add.attend(*(add.heads(it, HEADS) for it in (x, *["encoder_hidden_states"] * 2))))
        hidden = add("Relu", add("MatMul", x, add.random(WIDTH, 2 * WIDTH)))
        x = add("Add", x, add("MatMul", hidden, add.random(2 * WIDTH, WIDTH)))
    add("MatMul", x, add("Transpose", table), outputs=["logits"])
    graph = helper.make_graph(add.nodes, "decoder", inputs, outputs, add.weights)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def some_tokens(count, seed=0):
    return np.random.default_rng(seed).integers(0, VOCABULARY, count).tolist()


def expected_logits(path, tokens, **others):
    """After each token, from one run without a past."""
    session = onnxruntime.InferenceSession(path)
    feed = {it.name: np.zeros((1, CACHED_HEADS, 0, SIZE), np.float32) for it in session.get_inputs()}
    feed |= {"input_ids": np.int64([tokens]), "attention_mask": np.ones((1, len(tokens)), np.int64), **others}
    return session.run(["logits"], feed)[0][0]
