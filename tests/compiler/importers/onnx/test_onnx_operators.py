"""What the node suite leaves out, against ONNX Runtime: older opsets, and rarer forms of today's operators."""

import numpy as np
import onnx.reference
import pytest
from peer import assert_like_peer, case, case_name, check_case, noise, one_node, parse, save, stored, weights

IMAGE = noise(2, 4, 7, 6)
CUBE = noise(3, 4, 5)
STEPS = noise(5, 3, 4)
LENGTHS = np.array([5, 2, 3], np.int32)
POSITIVE = stored([0.5, 1, 2, 3], np.float32)
F32 = np.float32


def older_opsets():
    for opset in (7, 11, 12):
        for op in ("Softmax", "LogSoftmax", "Hardmax"):
            yield case(op, CUBE, opset=opset)
            yield case(op, CUBE, opset=opset, axis=0)
        for op in ("ReduceSum", "ReduceMean", "ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceProd"):
            yield case(op, CUBE, opset=opset, axes=[0, 2], keepdims=opset % 2)
        yield case("ReduceSum", CUBE, opset=opset)
        yield case("Squeeze", noise(1, 3, 1), opset=opset, axes=[2])
        yield case("Squeeze", noise(1, 3, 1), opset=opset)
        yield case("Unsqueeze", CUBE, opset=opset, axes=[4, 0])
        yield case("Split", CUBE, opset=opset, outputs=2, axis=2, split=[1, 4])
        yield case("Split", CUBE, opset=opset, outputs=2, axis=1)
        yield case("Dropout", CUBE, opset=opset)
        yield case("BatchNormalization", IMAGE, POSITIVE, weights(4), weights(4, seed=1), POSITIVE, opset=opset)
        yield case("Gemm", noise(4, 3), weights(5, 4), weights(1, 5), opset=opset, transA=1, transB=1, alpha=0.5)
    yield case("BatchNormalization", CUBE, *[stored(abs(noise(4, 5)), F32)] * 4, opset=7, spatial=0)
    yield case("Clip", CUBE, opset=7, min=-0.5)
    yield case("Clip", CUBE, opset=10, min=-0.5, max=0.25)
    yield case("Slice", CUBE, opset=9, starts=[1, -3], ends=[100, -1], axes=[0, 2])
    yield case("Slice", CUBE, opset=7, starts=[1], ends=[2])
    yield case("TopK", CUBE, opset=9, outputs=2, k=2, axis=1)
    yield case("TopK", CUBE, stored([3]), opset=10, outputs=2)
    yield case("Scatter", noise(3, 3), stored([[1, 0, 2]]), noise(1, 3), opset=9)
    yield case("OneHot", np.array([[0, 2], [5, 1]]), stored(3), stored([-1, 2], F32), opset=9, axis=1)
    yield case("DepthToSpace", IMAGE, opset=7, blocksize=2)
    yield case("RoiAlign", IMAGE, np.array([[0, 1, 4.5, 6]], F32), np.array([1]), opset=10, output_height=3)
    yield case("GridSample", IMAGE, noise(2, 3, 3, 2), opset=16, mode="bicubic", padding_mode="border")
    for mode in ("constant", "reflect", "edge"):
        yield case("Pad", CUBE, opset=7, pads=[0, 1, 2, 0, 2, 1], mode=mode, value=1.5)
    for mode in ("nearest", "linear"):
        yield case("Upsample", IMAGE, opset=7, mode=mode, scales=[1.0, 1.0, 2.0, 1.5])
        yield case("Upsample", IMAGE, stored([1, 1, 3, 2], F32), opset=9, mode=mode)
        yield case("Resize", IMAGE, stored([1, 1, 0.6, 1.7], F32), opset=10, mode=mode)
        yield case("Resize", IMAGE, np.array([1, 1, 1.5, 0.7], F32), opset=10, mode=mode)
        yield case("Resize", IMAGE, stored([], F32), stored([], F32), stored([2, 4, 5, 9]), opset=11, mode=mode)


def windows():
    for auto_pad in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        yield case("Conv", IMAGE, weights(6, 2, 3, 2), weights(6), group=2, strides=[2, 1], auto_pad=auto_pad)
        yield case("ConvTranspose", IMAGE, weights(4, 3, 3, 4), strides=[2, 3], auto_pad=auto_pad)
        yield case("MaxPool", IMAGE, kernel_shape=[3, 2], strides=[2, 1], auto_pad=auto_pad)
        yield case("AveragePool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], auto_pad=auto_pad)
    yield case("ConvTranspose", IMAGE, weights(4, 2, 3, 3), strides=[2, 2], output_shape=[14, 12])
    yield case("Conv", noise(1, 2, 5, 4, 6), noise(3, 2, 2, 3, 1), dilations=[2, 1, 1], pads=[1, 0, 0, 0, 2, 1])
    yield case("MaxPool", IMAGE, outputs=2, kernel_shape=[2, 3], storage_order=1)
    yield case("MaxPool", noise(2, 2, 3, 4, 5), outputs=2, kernel_shape=[2, 2, 2], storage_order=1)
    yield case("LpPool", IMAGE, opset=18, kernel_shape=[3, 3], strides=[2, 2], p=3, ceil_mode=1, pads=[1, 0, 1, 0])
    yield case("GlobalLpPool", IMAGE, p=3)
    yield case("GlobalMaxPool", CUBE)
    yield case("LRN", IMAGE, size=3, alpha=0.3, beta=0.6, bias=2.0)
    rois = np.array([[0, 0, 0, 9, 11], [1, 3, 1, 6, 5], [1, 20, 20, 30, 30]], F32)
    yield case("MaxRoiPool", IMAGE, rois, pooled_shape=[3, 2], spatial_scale=0.5)
    geometry = {"strides": [2, 1], "pads": [1, 0, 1, 0], "group": 2, "offset_group": 2}
    yield case("DeformConv", IMAGE, weights(6, 2, 3, 2), noise(2, 24, 4, 5), weights(6), opset=19, **geometry)
    far, mask = 5 * noise(2, 24, 4, 5), noise(2, 12, 4, 5)
    yield case("DeformConv", IMAGE, weights(6, 2, 3, 2), far, weights(6), mask, opset=19, **geometry)
    yield case("DeformConv", noise(1, 1, 9, 40), weights(3, 1, 2, 3), noise(1, 12, 7, 36), opset=19, dilations=[2, 2])


def recurrences():
    for op, gates in [("RNN", 1), ("GRU", 3), ("LSTM", 4)]:
        for direction, count in [("reverse", 1), ("bidirectional", 2)]:
            parameters = [weights(count, gates * 6, 4), weights(count, gates * 6, 6), weights(count, gates * 12)]
            options = {"hidden_size": 6, "direction": direction, "outputs": 3 if op == "LSTM" else 2}
            yield case(op, STEPS, *parameters, LENGTHS, noise(count, 3, 6), opset=7, **options)
    yield case("GRU", STEPS, weights(1, 6, 4), weights(1, 6, 2), weights(1, 12), hidden_size=2, linear_before_reset=1)
    lstm = [STEPS, weights(1, 8, 4), weights(1, 8, 2)]
    yield case("LSTM", *lstm, hidden_size=2, outputs=["", "", "cell"], clip=0.5, input_forget=1)
    activations = {"activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}
    yield case("LSTM", *lstm, hidden_size=2, activations=["HardSigmoid", "LeakyRelu", "Relu"], **activations)


def products():
    for addend in [(), (1,), (5,), (3, 1), (3, 5), (1, 1)]:
        yield case("Gemm", noise(3, 4), weights(4, 5), weights(*addend), beta=2.0)
    yield case("Gemm", noise(5, 4), weights(4, 5), weights(5, 1))
    sizes = {"a": 2, "b": 3, "c": 4, "d": 5, "e": 2}
    for equation in [
        "ab,bc,cd->da",
        "abc,abd->acd",
        "abcd,ade->ebc",
        "aab,bc->ca",
        "a,b",
        "ab,ab->",
        "be,ca",
        "aba->b",
    ]:
        terms = equation.split("->")[0].split(",")
        yield case("Einsum", *[noise(*[sizes[label] for label in term]) for term in terms], equation=equation)
    yield case("Einsum", noise(2, 1, 3, 4), noise(1, 5, 4, 2), equation="...ab, ...bc -> ...ac")


def others():
    yield case("InstanceNormalization", CUBE, POSITIVE, weights(4), epsilon=0.01)
    yield case("LayerNormalization", CUBE, weights(4, 5), axis=1, outputs=3)
    yield case("SimplifiedLayerNormalization", CUBE, weights(5), axis=-1, epsilon=1e-3)
    yield case("LpNormalization", np.array([[0, 0], [3, -4]], F32), p=1)
    yield case("OneHot", np.array([0, -1, 7]), np.array([4]), stored([0, 1]), axis=0)
    yield case("ReverseSequence", STEPS, LENGTHS.astype(np.int64))
    yield case("ReduceMean", CUBE, np.array([], np.int64), opset=18)
    yield case("ReduceMean", CUBE, np.array([-1]), opset=18)
    yield case("Clip", noise(9, dtype=np.int64), stored(-(2**62) - 1), stored(2**62 + 1))
    yield case("Clip", CUBE, None, F32(0.1))
    yield case("Trilu", CUBE, stored(-1), upper=0)
    yield case("STFT", noise(2, 40, 1), stored(6), weights(16), stored(16))
    yield case("HannWindow", np.int64(9), periodic=0)
    yield case("Pad", CUBE, stored([-1, 2, 1, -2]), None, stored([-1, 0]), opset=18)


@pytest.mark.parametrize("row", [*older_opsets(), *windows(), *recurrences(), *products(), *others()], ids=case_name)
def test_like_onnx_runtime(plumb, row):
    check_case(plumb, row)


@pytest.mark.parametrize("extents", [(9,), (5, 6), (4, 5, 6)])
def test_a_deformable_convolution_by_half_a_pixel_is_one_of_the_means(plumb, extents):
    rank = len(extents)
    x, w = noise(2, 3, *extents), weights(4, 3, *[2] * rank)
    offsets = np.zeros((2, 2**rank, rank, *[extent - 1 for extent in extents]), F32)
    offsets[:, :, -1] = 0.5
    means = (x + np.concatenate([x[..., 1:], 0 * x[..., :1]], -1)) / 2
    plain, feeds = one_node("Conv", [means, w], 19)
    (want,) = onnx.reference.ReferenceEvaluator(plain).run(None, feeds)
    model, feeds = one_node("DeformConv", [x, w, offsets.reshape(2, -1, *offsets.shape[3:])], 19)
    np.testing.assert_allclose(plumb.run(save(plumb, model), feeds)["out0"], want, atol=1e-5)


def test_operators_on_a_tensor_of_unknown_rank(plumb):
    model = parse(
        """g (float[] x) => (float[] y) {
            n = BatchNormalization (x, s, b, b, s)
            i = InstanceNormalization (n, s, b)
            m = Softmax <axis = 1> (i)
            p = GlobalAveragePool (m)
            y = Add (m, p)
        }""",
        opset=11,
        s=POSITIVE.array,
        b=noise(4),
    )
    assert_like_peer(plumb, model, {"x": IMAGE}, {"x": CUBE})


GGUF_BLOCK_BYTES = {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36, "iq4_nl": 18, "mxfp4": 17}


@pytest.mark.parametrize("layout", GGUF_BLOCK_BYTES)
def test_packed_blocks_like_the_onnx_reference(plumb, layout):
    blocks = noise(4, GGUF_BLOCK_BYTES[layout], dtype=np.uint8)
    blocks[:, :4] &= 0xBF  # Keeps the scales finite.
    model, feeds = one_node("DequantizePacked", [blocks.ravel()], 29, format=f"gguf:{layout}", shape=[2, 64])
    (want,) = onnx.reference.ReferenceEvaluator(model).run(None, feeds)
    np.testing.assert_array_equal(plumb.run(save(plumb, model), feeds)["out0"], want)


def test_random_operators_follow_their_seed_and_distribution(plumb):
    model = parse(
        """g (float[2,2] logits) => (float[] a, float[] same, float[] b, float[] c, int32[] picks, float[] coins) {
            a = RandomNormal <shape = [20000], seed = 1.0, mean = 3.0, scale = 2.0> ()
            same = RandomNormalLike <seed = 1.0, mean = 3.0, scale = 2.0> (a)
            b = RandomUniformLike <low = -1.0, high = 0.0> (a)
            c = RandomUniformLike <low = -1.0, high = 0.0> (a)
            picks = Multinomial <sample_size = 20000> (logits)
            chance = Neg (b)
            coins = Bernoulli (chance)
        }"""
    )
    got = plumb.run(save(plumb, model), {"logits": np.log(np.array([[1, 3], [9, 1]], F32))})
    np.testing.assert_array_equal(got["a"], got["same"])
    assert not np.array_equal(got["b"], got["c"])
    measured = [got["a"].mean(), got["a"].std(), got["b"].mean(), *got["picks"].mean(axis=1), got["coins"].mean()]
    np.testing.assert_allclose(measured, [3, 2, -0.5, 0.75, 0.1, 0.5], atol=0.05)
