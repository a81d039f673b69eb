"""Each layer against OpenCV's dnn, or against NumPy where OpenCV lacks the layer or departs from Caffe."""

import itertools

import cv2
import numpy as np
import pytest
from support.caffe_nets import Net, noise
from support.command import assert_outputs_match
from support.onnx_runtime import run_exported

X = noise(2, 4, 7, 8)


def opencv_outputs(net, prototxt, names):
    peer = cv2.dnn.readNetFromCaffe(str(prototxt), str(prototxt.with_suffix(".caffemodel")))
    peer.enableFusion(False)
    peer.enableWinograd(False)
    for name, array in net.inputs.items():
        peer.setInput(array, name)
    layers = peer.forwardAndRetrieve(list(peer.getUnconnectedOutLayersNames()))
    # OpenCV's maximum pooling also gives its mask.
    tops = layers[0] if len(layers) == 1 else [tops[0] for tops in layers]
    return dict(zip(names, tops[: len(names)], strict=True))


def check(plumb, net):
    prototxt = net.write(plumb.folder)
    got = plumb.run(prototxt, net.inputs)
    want = opencv_outputs(net, prototxt, got)
    assert_outputs_match(got, want, 1e-5)
    assert_outputs_match(run_exported(plumb, prototxt, net.inputs), want, 1e-5)


def convolution(options):
    return f"convolution_param {{ {options} }}"


ONE_INPUT = [
    ("AbsVal",),
    ("BNLL",),
    ("Sigmoid",),
    ("TanH",),
    ("ReLU",),
    ("ReLU6",),
    ("ReLU", "relu_param { negative_slope: 0.1 }"),
    ("ELU",),
    ("Dropout", "dropout_param { dropout_ratio: 0.3 }"),
    ("Dropout", "dropout_param { dropout_ratio: 0.3 scale_train: false }"),
    ("PReLU", "", [(4,)]),
    ("PReLU", "prelu_param { channel_shared: true }", [(1,)]),
    ("Power", "power_param { power: 2 scale: -0.5 shift: 1 }"),
    ("Exp", "exp_param { base: 2 scale: 0.5 shift: 1 }"),
    ("Softmax",),
    ("Softmax", "softmax_param { axis: -2 }"),
    ("InnerProduct", "inner_product_param { num_output: 5 }", [(5, 224), (5,)]),
    ("InnerProduct", "inner_product_param { num_output: 5 axis: 2 bias_term: false }", [(5, 56)]),
    ("Convolution", convolution("num_output: 6 kernel_size: 3 pad: 1 stride: 2"), [(6, 4, 3, 3), (6,)]),
    ("Convolution", convolution("num_output: 2 kernel_h: 1 kernel_w: 3 pad_h: 0 pad_w: 2"), [(2, 4, 1, 3), (2,)]),
    ("Convolution", convolution("num_output: 2 kernel_size: [3, 2] dilation: 2 group: 2"), [(2, 2, 3, 2), (2,)]),
    ("ConvolutionDepthwise", convolution("num_output: 4 kernel_size: 3 group: 4 bias_term: false"), [(4, 1, 3, 3)]),
    ("Deconvolution", convolution("num_output: 3 kernel_size: 4 stride: 2 pad: 1"), [(4, 3, 4, 4), (3,)]),
    ("Deconvolution", convolution("num_output: 4 kernel_size: 2 stride: 2 group: 4"), [(4, 1, 2, 2), (4,)]),
    ("Pooling", "pooling_param { pool: AVE global_pooling: true }"),
    ("Pooling", "pooling_param { kernel_size: 3 stride: 2 ceil_mode: false }"),
    ("BatchNorm", "batch_norm_param { eps: 0.01 }", [(4,), [1, 2, 3, 4], [2.5]]),
    ("BatchNorm", "", [(4,), [1, 2, 3, 4], [0]]),
    ("Scale", "scale_param { bias_term: true }", [(4,), (4,)]),
    ("Scale", "scale_param { axis: 1 num_axes: 2 }", [(4, 7)]),
    ("LRN", "lrn_param { local_size: 3 alpha: 0.5 beta: 0.75 }"),
    ("LRN", "lrn_param { local_size: 3 alpha: 0.5 norm_region: WITHIN_CHANNEL }"),
    ("MVN",),
    ("MVN", "mvn_param { across_channels: true normalize_variance: false }"),
    ("Normalize", "norm_param { across_spatial: false channel_shared: false }", [(4,)]),
    ("Normalize", "norm_param { across_spatial: true channel_shared: true }", [(1,)]),
    ("Permute", "permute_param { order: [0, 2, 3, 1] }"),
    ("Flatten",),
    ("Flatten", "flatten_param { axis: 1 end_axis: 2 }"),
    ("Reshape", "reshape_param { shape { dim: 0 dim: -1 dim: 2 } }"),
    ("Reshape", "reshape_param { shape { dim: 2 dim: 2 } axis: 1 num_axes: 1 }"),
    ("Slice", "slice_param { axis: 2 slice_point: 1 slice_point: 5 }", [], "x", "a b c"),
    ("Concat", "concat_param { axis: 3 }", [], "x x"),
]


@pytest.mark.parametrize("layer", ONE_INPUT, ids=lambda layer: layer[0])
def test_one_input(plumb, layer):
    check(plumb, Net({"x": X}).add(*layer))


@pytest.mark.parametrize(
    ("kind", "options", "other"),
    [
        ("Eltwise", "", X.shape),
        ("Eltwise", "eltwise_param { coeff: 0.5 coeff: -1 }", X.shape),
        ("Eltwise", "eltwise_param { operation: PROD }", X.shape),
        ("Eltwise", "eltwise_param { operation: MAX }", X.shape),
        ("Concat", "", (2, 3, 7, 8)),
        ("Scale", "scale_param { axis: 0 }", (2, 4)),
        ("Crop", "crop_param { axis: 2 offset: 1 }", (2, 1, 5, 4)),
        ("Crop", "crop_param { axis: 1 offset: [1, 0, 3] }", (2, 2, 5, 4)),
    ],
)
def test_two_inputs(plumb, kind, options, other):
    check(plumb, Net({"x": X, "z": noise(*other, seed=9)}).add(kind, options, bottoms="x z"))


@pytest.mark.parametrize("method", ["MAX", "AVE"])
def test_pooling_rounds_up(plumb, method):
    net = Net({"x": X})
    for kernel, stride, pad in itertools.product([2, 3, 4], [1, 2, 3], [0, 1]):
        if stride <= kernel:
            options = f"pooling_param {{ pool: {method} kernel_size: {kernel} stride: {stride} pad: {pad} }}"
            net.add("Pooling", options, tops=f"k{kernel}s{stride}p{pad}")
    check(plumb, net)


def test_in_place_layers_leave_earlier_readers_alone(plumb):
    net = Net({"x": X}).add("Power", "power_param { shift: 0.5 }", tops="a").add("TanH", bottoms="a", tops="early")
    net.add("ReLU", bottoms="a", tops="a").add("Scale", "", [[1, 2, 3, 4]], "a", "a")
    want = {"early": np.tanh(X + 0.5), "a": np.maximum(X + 0.5, 0) * np.float32([1, 2, 3, 4])[:, None, None]}
    assert_outputs_match(plumb.run(net.write(plumb.folder), net.inputs), want, 1e-5)


@pytest.mark.parametrize(
    "options",
    [
        "min_size: 4 max_size: 9 aspect_ratio: 2 aspect_ratio: 3 flip: true clip: true variance: [0.1, 0.1, 0.2, 0.2]",
        "min_size: 5.5 min_size: 8 aspect_ratio: 2 flip: false clip: false variance: 0.3 step: 4 offset: 0.25",
    ],
)
def test_prior_box(plumb, options):
    net = Net({"x": X[:1], "image": noise(1, 3, 30, 40)})
    check(plumb, net.add("PriorBox", f"prior_box_param {{ {options} }}", bottoms="x image"))


def detector(options, images=1, located=1):
    corners = np.random.default_rng(0).uniform(0, 0.6, (50, 2))
    priors = np.float32([np.hstack([corners, corners + 0.4]), np.tile([0.1, 0.1, 0.2, 0.2], (50, 1))]).reshape(1, 2, -1)
    scores = 1 / (1 + np.exp(-noise(images, 50 * 3)))
    net = Net({"loc": noise(images, 50 * 4 * located) / 2, "conf": scores, "priors": priors})
    return net.add("DetectionOutput", f"detection_output_param {{ num_classes: 3 {options} }}", [], "loc conf priors")


@pytest.mark.parametrize(
    ("options", "images", "located"),
    [
        ("code_type: CENTER_SIZE keep_top_k: 100 share_location: true background_label_id: 0", 1, 1),
        ("code_type: CENTER_SIZE keep_top_k: 5 share_location: true background_label_id: 1", 2, 1),
        ("code_type: CORNER keep_top_k: 100 share_location: false background_label_id: -1", 2, 3),
    ],
)
def test_detection_output(plumb, options, images, located):
    net = detector(
        f"{options} confidence_threshold: 0.4 nms_param {{ nms_threshold: 0.45 top_k: 20 }}", images, located
    )
    prototxt = net.write(plumb.folder)
    padded = opencv_outputs(net, prototxt, ["y"])["y"]
    want = padded[:, :, padded[0, 0, :, 2] > 0]
    assert want.shape[2] >= 10
    for model in [prototxt, plumb.compile(prototxt)]:
        assert_outputs_match(plumb.run(model, net.inputs), {"y": want}, 1e-5)
    assert_outputs_match(run_exported(plumb, prototxt, net.inputs), {"y": want}, 1e-5)


def test_no_detection_gives_no_rows(plumb):
    net = detector("keep_top_k: 10 confidence_threshold: 1")
    assert plumb.run(net.write(plumb.folder), net.inputs)["y"].shape == (1, 1, 0, 7)


def with_aligned_corners(x, height, width):
    for axis, size in ((2, height), (3, width)):
        pixels = np.arange(x.shape[axis])
        places = np.linspace(0, pixels[-1], size)
        x = np.apply_along_axis(lambda line, at=places, known=pixels: np.interp(at, known, line), axis, x)
    return x


TABLE = noise(3, 5)
GAIN, SHIFT, MEAN, VARIANCE = MOMENTS = [noise(4, 1, 1, seed=seed) ** 2 for seed in range(4)]
NORMALISED = (X - MEAN) / np.sqrt(VARIANCE + 1e-5) * GAIN + SHIFT
BY_FORMULA = [
    (("BatchNorm", "", [MEAN, VARIANCE, [1], GAIN, SHIFT]), NORMALISED),
    (("BatchNorm", "", [*MOMENTS, [7]]), NORMALISED),
    (("BN", "bn_param { frozen: true momentum: 0.95 }", MOMENTS), NORMALISED),
    (("BN", "bn_param { bn_mode: INFERENCE }", MOMENTS[:2]), X * GAIN + SHIFT),
    (
        ("BN", "bn_param { bn_mode: LEARN }", MOMENTS[:2]),
        (X - X.mean((0, 2, 3), keepdims=True)) / X.std((0, 2, 3), keepdims=True) * GAIN + SHIFT,
    ),
    (("Interp", "interp_param { use_blob_size: true }", [], "x x"), X),
    (("Interp", "interp_param { zoom_factor: 2 }"), with_aligned_corners(X, 13, 15)),
    (("Interp", "interp_param { shrink_factor: 2 pad_beg: -1 }"), with_aligned_corners(X[:, :, 1:, 1:], 3, 4)),
    (("Interp", "interp_param { height: 5 width: 11 }"), with_aligned_corners(X, 5, 11)),
    (("Upsample", "upsample_param { scale: 3 }"), X.repeat(3, 2).repeat(3, 3)),
    (("Pooling", "pooling_param { global_pooling: true }"), X.max((2, 3), keepdims=True)),
    (("Swish", "swish_param { beta: 2 }"), X / (1 + np.exp(-2 * X))),
    (("Clip", "clip_param { min: -1 max: 0.5 }"), X.clip(-1, 0.5)),
    (("Log", "log_param { base: 10 scale: 2 shift: 20 }"), np.log10(2 * X + 20)),
    (("Threshold", "threshold_param { threshold: 0.2 }"), X > 0.2),
    (("Bias", "bias_param { axis: 3 }", [range(8)]), X + np.arange(8)),
    (("Tile", "tile_param { axis: 2 tiles: 2 }"), np.tile(X, (2, 1))),
    (("Reduction", "reduction_param { operation: SUMSQ axis: 2 coeff: 2 }"), 2 * (X * X).sum((2, 3))),
    (("ArgMax", "argmax_param { axis: 1 }"), X.argmax(1, keepdims=True)),
    (("ArgMax", "argmax_param { top_k: 2 }"), np.argsort(-X.reshape(2, 1, -1))[:, :, :2, None]),
    (("ShuffleChannel", "shuffle_channel_param { group: 2 }"), X[:, [0, 2, 1, 3]]),
    (("Permute", "permute_param { order: 2 }"), X.transpose(2, 0, 1, 3)),
    (("Axpy", "", [], "x x x"), X * X + X),
    (("LRN", "lrn_param { local_size: 1 alpha: 0.5 beta: 1 k: 2 }"), X / (2 + X * X / 2)),
    (
        ("InnerProduct", "inner_product_param { num_output: 3 axis: 3 transpose: true }", [noise(8, 3), [0] * 3]),
        X @ noise(8, 3),
    ),
    (("DepthwiseConvolution", convolution("num_output: 4 kernel_size: 1"), [[2] * 4, [1] * 4]), 2 * X + 1),
]


@pytest.mark.parametrize(("layer", "want"), BY_FORMULA, ids=[layer[0] for layer, _ in BY_FORMULA])
def test_by_formula(plumb, layer, want):
    net = Net({"x": X}).add(*layer)
    prototxt = net.write(plumb.folder)
    for got in (plumb.run(prototxt, net.inputs), run_exported(plumb, prototxt, net.inputs)):
        assert_outputs_match(got, {"y": np.float32(want)}, 1e-5)


def test_slice_without_points_gives_equal_parts(plumb):
    net = Net({"x": X}).add("Slice", tops="a b")
    assert_outputs_match(plumb.run(net.write(plumb.folder), net.inputs), {"a": X[:, :2], "b": X[:, 2:]}, 0)


def test_embed(plumb):
    net = Net({"x": np.float32([[2, 0]])}).add("Embed", "embed_param { input_dim: 3 num_output: 5 }", [TABLE, [1] * 5])
    assert_outputs_match(plumb.run(net.write(plumb.folder), net.inputs), {"y": TABLE[None, [2, 0]] + 1}, 1e-6)


def test_upsample_undoes_pooling_with_its_mask(plumb):
    x = X[:, :, :6]
    net = Net({"x": x}).add("Pooling", "pooling_param { kernel_size: 2 stride: 2 }", tops="pooled mask")
    net.add("Upsample", "upsample_param { scale: 2 }", bottoms="pooled mask")
    maxima = x.reshape(2, 4, 3, 2, 4, 2).max((3, 5)).repeat(2, 2).repeat(2, 3)
    assert_outputs_match(plumb.run(net.write(plumb.folder), net.inputs), {"y": x * (x == maxima)}, 0)


def test_roi_pooling(plumb):
    net = Net({"x": X, "rois": np.float32([[0, 0, 0, 13, 11], [1, 4, 2, 9, 12], [1, 6, 6, 6, 6]])})
    check(
        plumb, net.add("ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.5 }", [], "x rois")
    )


def random_net(seed):
    """Blocks as published networks have them, with in-place layers, branches and a head."""
    rng = np.random.default_rng(seed)
    net, blob, channels = Net({"x": noise(int(rng.integers(1, 3)), 4, *map(int, rng.integers(30, 40, 2)))}), "x", 4

    def filtered(kind, top, outputs, kernel, extra="", group=1):
        shape = (channels, outputs // group) if kind == "Deconvolution" else (outputs, channels // group)
        options = convolution(f"num_output: {outputs} kernel_size: {kernel} group: {group} engine: CAFFE {extra}")
        net.add(kind, options, [noise(*shape, kernel, kernel) / (kernel * channels**0.5), (outputs,)], blob, top)

    for i in range(6):
        top, block = f"b{i}", rng.integers(5)
        if block == 0:
            filtered("Convolution", top, 8, rng.choice([1, 3, 5]), f"pad: 2 stride: {rng.integers(1, 3)}")
            channels = 8
        elif block == 1:
            method = rng.choice(["MAX", "AVE"])
            net.add("Pooling", f"pooling_param {{ pool: {method} kernel_size: 3 stride: 2 pad: 1 }}", [], blob, top)
        elif block == 2:
            filtered("Deconvolution", f"up{i}", channels, 4, "stride: 2", rng.choice([1, channels]))
            net.add("Crop", "crop_param { offset: 1 }", [], f"up{i} {blob}", top)
        else:
            filtered("Convolution", f"side{i}", channels, 3, "pad: 2 dilation: 2", rng.choice([1, 2, channels]))
            net.add("Eltwise" if block == 3 else "Concat", "", [], f"{blob} side{i}", top)
            channels *= 1 if block == 3 else 2
        in_place = [
            ("BatchNorm", "", [(channels,), np.arange(channels) + 1, [2]]),
            ("Scale", "scale_param { bias_term: true }", [(channels,), (channels,)]),
            ("ReLU", "", []),
            ("PReLU", "", [(channels,)]),
            ("Dropout", "", []),
        ]
        for layer in rng.permutation(5)[: rng.integers(4)]:
            net.add(*in_place[layer], top, top)
        blob = top
    net.add("Permute", "permute_param { order: [0, 2, 3, 1] }", [], blob, "permuted")
    return net.add("Flatten", "", [], "permuted", "y")


@pytest.mark.parametrize("seed", range(12))
def test_random_networks(plumb, seed):
    check(plumb, random_net(seed))
