"""Small models in ONNX's text syntax that, between them, use the core operators and the fields of the file format."""

import numpy as np

RANDOM = np.random.default_rng(1)
DTYPES = ["float32", "float16", "float64", "bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]


def noise(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def casts():
    types = {name: {"float32": "float", "float64": "double"}.get(name, name) for name in DTYPES}
    numbers = dict(zip(DTYPES, [1, 10, 11, 9, 3, 5, 6, 7, 2, 4, 12, 13], strict=True))
    outputs = ", ".join(f"{types[name]}[4] as_{name}" for name in DTYPES)
    nodes = " ".join(f"as_{name} = Cast<to={numbers[name]}>(y)" for name in DTYPES)
    return f"(float[4] x) => ({outputs}) {{ short = Cast<to=16>(x) y = Cast<to=1>(short) {nodes} }}"


# By name: the graph, the shapes of its random weights, and its inputs.
MODELS = {
    "control_flow": (
        """(float[2,"n"] x, bool flag, int64 count) => (float[2,"n"] branch, float[2,"n"] last, float[?,2,"n"] steps) {
        branch = If(flag) <
          then_branch = then () => (float[2,"n"] product) { product = MatMul(x, w) },
          else_branch = else () => (float[2,"n"] negated) { negated = Neg(x) }>
        last, steps = Loop(count, flag, branch) <
          body = body (int64 i, bool go, float[2,"n"] before) => (bool more, float[2,"n"] after, float[2,"n"] step) {
            more = Identity(go) after = Add(before, x) step = Tanh(after) }>
        }""",
        {"w": (20, 20)},
        {"x": noise(2, 20), "flag": np.array(True), "count": np.array(3)},
    ),
    "overridable": (
        """(float[] x, float[3] gain, float[3] offset, int64[1] target) => (float[?] y) <int64[1] target = {-1}> {
        scaled = Mul(x, gain) moved = Add(scaled, offset) y = Reshape(moved, target)
        }""",
        {"gain": (3,), "offset": (3,)},
        {"x": noise(2, 3), "gain": noise(3)},
    ),
    "types": (casts(), {}, {"x": np.array([0, 1, 7.5, 100], np.float32)}),
    "images": (
        """(float[1,3,8,8] x, float[1,2,2,2] grid) => (float[1,2,16,16] large, float[1,4,2,2] sampled,
         float[1,4,2,2] roi)
        <int64[8] pads = {0,0,1,1,0,0,1,1}, float[4] scales = {1,1,2,2}, float[1,4] box = {0,0,2,3},
         int64[1] at = {0}> {
        padded = Pad<mode="reflect">(x, pads) conv = Conv(padded, w, b) active = LeakyRelu<alpha=0.2>(conv)
        pooled = MaxPool<kernel_shape=[2,2], strides=[2,2]>(active) normal = InstanceNormalization(pooled, b, b)
        up = ConvTranspose<strides=[2,2]>(normal, v) large = Resize<mode="linear">(up, , scales)
        sampled = GridSample(normal, grid) roi = RoiAlign<output_height=2, output_width=2>(normal, box, at)
        }""",
        {"w": (4, 3, 3, 3), "b": (4,), "v": (4, 2, 2, 2)},
        {"x": noise(1, 3, 8, 8), "grid": noise(1, 2, 2, 2) / 2},
    ),
    "sequences": (
        """(float[1,5,8] x) => (float[1,5,8] attended, float[5,1,1,4] states, float[1,5,8] shares, float[1,5,8] sums)
        <int64 one = {1}> {
        attended = com.microsoft.MultiHeadAttention<num_heads=2>(x, x, x)
        by_time = Transpose<perm=[1,0,2]>(x) states = LSTM<hidden_size=4>(by_time, w, r)
        normal = LayerNormalization(x, g) shares = Softmax(normal) sums = CumSum(x, one)
        }""",
        {"w": (1, 16, 8), "r": (1, 16, 4), "g": (8,)},
        {"x": noise(1, 5, 8)},
    ),
    "movement": (
        """(float["n","m"] x) => (float[?,?] tiled, float[?,?,?] grown, float[?,?] flat, float[?,?] sliced,
         int64[?] upto)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[2] twice = {2,1}, int64[3] wide = {2,1,1}, int64 k0 = {0},
         int64 k1 = {1}> {
        left, right = Split<axis=1, num_outputs=2>(x) swapped = Concat<axis=1>(right, left) tiled = Tile(swapped, twice)
        lifted = Unsqueeze(x, zero) grown = Expand(lifted, wide) flat = Flatten<axis=2>(grown)
        sliced = Slice(x, zero, one, one) shape = Shape<end=1>(x) rows = Squeeze(shape) upto = Range(k0, rows, k1)
        }""",
        {},
        {"x": noise(3, 4)},
    ),
    "indexing": (
        """(float[3,3] x, int64[2,2] at) => (float[2,2,3] rows, float[2,2] picked, float[2] cells, float[3,3] placed,
         float[3,3] put, float[3,3] chosen) {
        rows = Gather(x, at) picked = GatherElements<axis=1>(x, at) cells = GatherND(x, at)
        placed = ScatterElements<axis=1>(x, at, picked) put = ScatterND<reduction="add">(x, at, cells)
        less = Less(put, placed) chosen = Where(less, x, placed)
        }""",
        {},
        {"x": noise(3, 3), "at": np.array([[2, 0], [1, 2]])},
    ),
    "selection": (
        """(float[1,1,4] x, float[1,4,4] boxes) => (float[1,1,2] top, int64[1,1,2] order, int64[1,1,1] best,
         float[1,1,1] mean, int64[3,?] set, float[?] distinct, int64[?,3] kept, float[1] det, float[1,4,3,2] spectrum)
        <int64[1] two = {2}, float[1] overlap = {0.5}, int64[1] last = {3}, int64 axis = {2}> {
        top, order = TopK(x, two) best = ArgMax<axis=2>(x) mean = ReduceMean(x) set = NonZero(x) distinct = Unique(x)
        kept = NonMaxSuppression(boxes, x, two, overlap) det = Det(boxes)
        signal = Unsqueeze(boxes, last) spectrum = DFT<onesided=1>(signal, , axis)
        }""",
        {},
        {"x": np.array([[[0.5, 0, 2, 1]]], np.float32), "boxes": noise(1, 4, 4)},
    ),
    "quantized": (
        """(float[1,1,4,4] x) => (float[1,1,2,2] y)
        <float s = {0.03125}, float t = {0.0713}, uint8 z = {128}, uint8[1,1,1,1] w = {151},
         uint8[2,2] m = {100,140,131,160}> {
        q = QuantizeLinear(x, s, z) conv = QLinearConv(q, s, z, w, s, z, t, z)
        sum = com.microsoft.QLinearAdd(conv, t, z, q, s, z, t, z)
        pooled = com.microsoft.QLinearAveragePool<kernel_shape=[3,3]>(sum, t, z, t, z)
        product = QLinearMatMul(pooled, t, z, m, s, z, t, z) y = DequantizeLinear(product, t, z)
        }""",
        {},
        {"x": noise(1, 1, 4, 4)},
    ),
    "random": (
        """(float["n"] x) => (float["n"] zeros) { drawn = RandomUniformLike<seed=1.0>(x) zeros = Floor(drawn) }""",
        {},
        {"x": noise(5)},
    ),
}
