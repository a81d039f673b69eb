"""The com.microsoft operators, one by one and as ONNX Runtime's optimiser and quantiser write them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnxruntime import quantization
from peer import (
    Stored,
    assert_like_peer,
    case,
    case_name,
    check_case,
    noise,
    one_node,
    parse,
    peer_outputs,
    save,
    session_options,
    stored,
    weights,
)

F32, I32, U8, I8 = np.float32, np.int32, np.uint8, np.int8
TOKENS = noise(2, 5, 8)
IMAGE = noise(2, 4, 7, 6)
PADDING = np.array([[1, 1, 1, 1, 1], [1, 0, 1, 0, 0]], I32)
# With weights of eight bits, ONNX Runtime's sums saturate on x86 processors without VNNI.
SEVEN_BITS = {"reduce_range": True}
ANGLES = [Stored(turn(noise(16, 8))) for turn in (np.cos, np.sin)]


def fused(op, *operands, **options):
    return case(f"com.microsoft.{op}", *operands, **options)


def floats():
    yield fused("Gelu", TOKENS)
    yield fused("FastGelu", TOKENS, weights(8))
    yield fused("BiasGelu", TOKENS, weights(8))
    yield fused("QuickGelu", TOKENS)
    yield fused("QuickGelu", TOKENS, alpha=1.0)
    conv = [IMAGE, weights(3, 4, 1, 1), weights(3)]
    yield fused("FusedConv", *conv, noise(2, 3, 7, 6), activation="Relu")
    yield fused("FusedConv", *conv, activation="Clip", activation_params=[0.0, 0.5])
    yield fused("FusedConv", *conv, activation="HardSigmoid", activation_params=[0.3, 0.4])
    yield fused("FusedGemm", noise(3, 4), weights(5, 4), transB=1, activation="LeakyRelu", activation_alpha=0.2)
    yield fused("FusedMatMul", TOKENS, noise(2, 3, 8), transB=1, alpha=0.3)
    yield fused("FusedMatMul", noise(4, 2, 3), noise(4, 2, 5), transA=1, transBatchA=1, transBatchB=1)
    skip = [TOKENS, noise(2, 5, 8, seed=1), weights(8)]
    yield fused("SkipLayerNormalization", *skip, weights(8, seed=1), weights(8, seed=2), outputs=["y", "", "", "sum"])
    yield fused("SkipSimplifiedLayerNormalization", *skip, weights(8, seed=1), epsilon=1e-3)
    tables = [weights(9, 8), weights(6, 8), weights(2, 8), weights(8), weights(8, seed=1)]
    ids = abs(noise(2, 5, dtype=I32)) % 9
    yield fused("EmbedLayerNormalization", ids, ids % 2, *tables, -np.sort(-PADDING), outputs=3)


def attentions():
    packed = [TOKENS, weights(8, 24), weights(24)]
    for mask in [None, PADDING, np.array([5, 2], I32), np.array([5, 4, 2, 1], I32), PADDING[:, None].repeat(5, 1)]:
        yield fused("Attention", *packed, mask, num_heads=2)
    yield fused("Attention", *packed, None, noise(2, 2, 2, 3, 4), num_heads=2, unidirectional=1, outputs=2)
    yield fused("Attention", *packed, PADDING, None, noise(1, 2, 5, 5), num_heads=2, scale=0.2)
    yield fused("Attention", TOKENS, weights(8, 20), weights(20), num_heads=2, qkv_hidden_sizes=[8, 8, 4])
    cross = [noise(2, 3, 8), TOKENS, noise(2, 5, 6)]
    yield fused("MultiHeadAttention", *cross, weights(22), PADDING, noise(2, 1, 3, 5), num_heads=2)
    yield fused("MultiHeadAttention", noise(2, 3, 8), noise(2, 2, 5, 4), noise(2, 2, 5, 4, seed=1), num_heads=2)
    past = [noise(2, 2, 3, 4), noise(2, 2, 3, 4, seed=1)]
    yield fused("MultiHeadAttention", *[TOKENS] * 3, None, None, None, *past, num_heads=2, unidirectional=1, outputs=3)
    yield fused("RotaryEmbedding", noise(2, 5, 32), np.array([3]), *ANGLES)
    positions = abs(noise(2, 5, dtype=np.int64)) % 16
    yield fused("RotaryEmbedding", noise(2, 3, 5, 16), positions, *ANGLES, interleaved=1)
    yield fused("RotaryEmbedding", noise(2, 5, 48), positions, *ANGLES, num_heads=2, rotary_embedding_dim=16)
    grouped = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    prompt = [noise(2, 5, 64), noise(2, 5, 32), noise(2, 5, 32, seed=1), None, None, np.array([4, 4], I32), I32(5)]
    yield fused("GroupQueryAttention", *prompt, **grouped, local_window_size=2, softcap=3.0)
    yield fused("GroupQueryAttention", *prompt, *ANGLES, **grouped, do_rotary=1)
    cache = [noise(2, 2, 6, 16), noise(2, 2, 6, 16, seed=1), np.array([6, 6], I32), I32(7)]
    yield fused("GroupQueryAttention", noise(2, 1, 128), None, None, *cache, *ANGLES, **grouped, do_rotary=1)


def step(scale, zero_point, dtype=U8):
    return stored(scale, F32), stored(zero_point, dtype)


def quantized():
    for dtype in (U8, I8):
        x = [noise(2, 4, 7, 6, dtype=dtype), *step(0.0213, 17, dtype)]
        other = [noise(4, 1, 6, dtype=dtype), *step(0.0171, 90, dtype)]
        result = step(0.0377, 31, dtype)
        yield fused("QLinearAdd", *x, *other, *result)
        yield fused("QLinearMul", *x, *other, *result)
        yield fused("QLinearSigmoid", *x, *step(1 / 256, 0, dtype))
        yield fused("QLinearLeakyRelu", *x, *result, alpha=0.1)
        yield fused("QLinearConcat", *result, *x, x[0], *result, axis=1)
        yield fused("QLinearAveragePool", *x, *result, kernel_shape=[3, 2], pads=[1, 0, 1, 0])
        yield fused("QLinearGlobalAveragePool", *x, *result)
        yield fused("QLinearGlobalAveragePool", *x, *result, channels_last=1)
    a = noise(5, 8, dtype=U8)
    b = weights(8, 6, dtype=U8)
    scales, zero_points = stored(abs(noise(6)) / 50, F32), stored(noise(6, dtype=U8), U8)
    gemm = [a, *step(0.02, 120), b, scales, zero_points, stored(noise(6) * 1000, I32)]
    yield fused("QGemm", *gemm, alpha=0.5)
    yield fused("QGemm", *gemm, *step(0.21, 128))
    yield fused("DynamicQuantizeMatMul", TOKENS, b, scales, zero_points, weights(6))
    yield fused("MatMulIntegerToFloat", a, b, F32(0.02), scales, U8(3), zero_points, weights(6))
    projection = [noise(2, 5, 8, dtype=U8), weights(8, 24, dtype=U8), weights(24), F32(0.01), stored(0.01, F32)]
    yield fused("QAttention", *projection, PADDING, U8(128), stored(120, U8), num_heads=2)
    for bits in (4, 8):
        packed = [noise(3, 40), weights(6, 3, 2 * bits, dtype=U8), weights(18)]
        sizes = {"K": 40, "N": 6, "bits": bits, "block_size": 16}
        yield fused("MatMulNBits", *packed, **sizes)
        yield fused("MatMulNBits", *packed, weights(6, (3 * bits + 7) // 8, dtype=U8), None, weights(6), **sizes)


@pytest.mark.parametrize("row", [*floats(), *attentions(), *quantized()], ids=case_name)
def test_like_onnx_runtime(plumb, row):
    check_case(plumb, row)


def test_quantised_softmax_is_within_one_step(plumb):
    """ONNX Runtime reads its powers from a table of integers."""
    operands = [noise(3, 4, 5, dtype=U8), *step(0.02, 7), *step(1 / 256, 0)]
    model, feeds = one_node("com.microsoft.QLinearSoftmax", operands, axis=1)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", 13))
    path = save(plumb, model)
    np.testing.assert_allclose(plumb.run(path, feeds)["out0"].astype(int), peer_outputs(path, feeds)["out0"], atol=1)


def test_four_bit_weights(plumb):
    model = parse(
        """g (float[3,6] x) => (float[3,4] y, float[3,6] rounded) {
            w = DequantizeLinear <axis = 0, block_size = 3> (codes, scales)
            y = MatMul (x, w)
            q = QuantizeLinear (x, unit, zero)
            rounded = DequantizeLinear (q, unit, zero)
        }""",
        opset=21,
        scales=noise(2, 4),
        unit=F32(0.1),
    )
    model.graph.initializer.append(helper.make_tensor("codes", TensorProto.INT4, [6, 4], np.arange(24) % 16 - 8))
    model.graph.initializer.append(helper.make_tensor("zero", TensorProto.UINT4, [], [5]))
    assert_like_peer(plumb, model, {"x": noise(3, 6)})


def convolutional_network():
    model = parse(
        """g (float[2,4,7,6] x) => (float[2,3] y) {
            c1 = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
            r1 = Relu (c1)
            c2 = Conv <group = 8, pads = [1, 1, 1, 1]> (r1, w2, b1)
            gate = Sigmoid (c2)
            gated = Mul (c2, gate)
            sum = Add (gated, r1)
            leaky = LeakyRelu (sum)
            joined = Concat <axis = 1> (leaky, r1)
            small = AveragePool <kernel_shape = [3, 3]> (joined)
            pooled = GlobalAveragePool (small)
            flat = Flatten (pooled)
            dense = Gemm <transB = 1> (flat, w3, b3)
            y = Tanh (dense)
        }""",
        w1=noise(8, 4, 3, 3) / 6,
        b1=noise(8),
        w2=noise(8, 1, 3, 3) / 3,
        w3=noise(3, 16) / 8,
        b3=noise(3) / 4,
    )
    return model, {"x": IMAGE}


def transformer_block():
    model = parse(
        """g (float[batch,steps,8] x) => (float[batch,steps,8] y) {
            q = MatMul (x, wq)
            xt = Transpose <perm = [0, 2, 1]> (x)
            scores = MatMul (q, xt)
            cooled = Div (scores, root)
            p = Softmax (cooled)
            mixed = MatMul (p, x)
            projected = MatMul (mixed, wo)
            biased = Add (projected, b)
            residual = Add (biased, x)
            h = LayerNormalization (residual, gamma, b)
            up = MatMul (h, wq)
            z = Add (up, b)
            scaled = Div (z, root)
            e = Erf (scaled)
            lifted = Add (e, one)
            doubled = Mul (z, lifted)
            y = Mul (doubled, half)
        }""",
        wq=noise(8, 8) / 3,
        wo=noise(8, 8, seed=1) / 3,
        b=noise(8),
        gamma=noise(8, seed=1),
        root=np.sqrt(F32(2)),
        one=F32(1),
        half=F32(0.5),
    )
    return model, {"x": TOKENS}


def operators_in(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def optimized(source):
    options = session_options(onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
    options.optimized_model_filepath = str(source.with_name("optimized.onnx"))
    onnxruntime.InferenceSession(source, options)
    return source.with_name("optimized.onnx")


@pytest.mark.parametrize(
    ("network", "expected"),
    [
        (convolutional_network, {"FusedConv", "FusedGemm", "QuickGelu"}),
        (transformer_block, {"FusedMatMul", "SkipLayerNormalization", "BiasGelu"}),
    ],
)
def test_files_from_the_optimiser(plumb, network, expected):
    model, feeds = network()
    path = optimized(save(plumb, model))
    assert expected <= operators_in(path)
    assert_like_peer(plumb, path, feeds)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.remaining = [feeds]

    def get_next(self):
        return self.remaining.pop() if self.remaining else None


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("form", "expected"),
    [("QDQ", {"DequantizeLinear"}), ("QOperator", {"QLinearConv", "QLinearAdd", "QLinearConcat", "QGemm"})],
)
def test_files_from_the_static_quantiser(plumb, form, expected, per_channel):
    model, feeds = convolutional_network()
    path = plumb.folder / "quantized.onnx"
    options = {"activation_type": quantization.QuantType.QUInt8, "per_channel": per_channel, **SEVEN_BITS}
    quantization.quantize_static(save(plumb, model), path, Samples(feeds), quantization.QuantFormat[form], **options)
    assert expected <= operators_in(path)
    assert_like_peer(plumb, path, feeds)


def test_files_from_the_dynamic_quantiser(plumb):
    model, feeds = transformer_block()
    path = plumb.folder / "quantized.onnx"
    quantization.quantize_dynamic(save(plumb, model), path, per_channel=True, **SEVEN_BITS)
    assert "MatMulInteger" in operators_in(path)
    assert "DynamicQuantizeMatMul" in operators_in(optimized(path))
    assert_like_peer(plumb, path, feeds)
    assert_like_peer(plumb, optimized(path), feeds)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_quantised_lstm_rounds_its_activations_too(plumb, per_channel):
    model = parse(
        """g (float[2,5,8] x) => (float[2,2,5,6] y) {
            y = LSTM <hidden_size = 6, direction = "bidirectional"> (x, w, r, b)
        }""",
        w=noise(2, 24, 8) / 3,
        r=noise(2, 24, 6) / 3,
        b=noise(2, 48),
    )
    path = plumb.folder / "quantized.onnx"
    quantization.quantize_dynamic(save(plumb, model), path, per_channel=per_channel, **SEVEN_BITS)
    assert "DynamicQuantizeLSTM" in operators_in(path)
    assert_like_peer(plumb, path, {"x": TOKENS})


def test_a_quantised_lstm_with_lengths_states_and_peepholes(plumb):
    def levels(*shape):
        return Stored(noise(*shape, dtype=np.int8) // 2)

    scales = [stored([0.01, 0.02], np.float32), stored([0, 0], np.int8)]
    states = [np.int32([2, 4, 3]), noise(2, 3, 6), noise(2, 3, 6, seed=1), weights(2, 18)]
    operands = [noise(5, 3, 8), levels(2, 8, 24), levels(2, 6, 24), weights(2, 48), *states, *scales, *scales]
    options = {"outputs": 3, "hidden_size": 6, "direction": "bidirectional"}
    check_case(plumb, case("com.microsoft.DynamicQuantizeLSTM", *operands, **options))
