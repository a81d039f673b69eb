"""MediaPipe's operators against OpenCV and NumPy, and TensorFlow's lists against NumPy."""

import struct

import cv2
import numpy as np
import pytest
from flatbuffers import flexbuffers
from support.tflite_files import Tensor, const, fed, new_graph, noise, one_op, options

IMAGE = noise(1, 7, 9, 3)
MATRIX = np.float32([[[0.8, -0.3, 0, 1.7], [0.25, 0.9, 0, -0.6], [0, 0, 1, 0], [0, 0, 0, 1]]])


def results(plumb, graph):
    return list(plumb.run(graph.save(plumb.folder), graph.samples).values())


def pool_options(kernel, stride, same):
    return struct.pack("<10i", 1 if same else 2, stride, stride, kernel, kernel, 0, 0, 0, 0, 0)


@pytest.mark.parametrize(("kernel", "stride", "same"), [(2, 2, False), (2, 2, True), (3, 2, True)])
def test_a_pool_gives_the_place_of_each_maximum(plumb, kernel, stride, same):
    image = np.round(IMAGE)
    largest, places = results(
        plumb, one_op("MaxPoolingWithArgmax2D", [image], ["float32"] * 2, pool_options(kernel, stride, same))
    )
    border = ((kernel - 1) // 2, kernel // 2) if same else (0, 0)
    padded = np.pad(image, [(0, 0), border, border, (0, 0)], constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (kernel, kernel), (1, 2))[:, ::stride, ::stride]
    windows = windows.reshape(*windows.shape[:4], -1)
    np.testing.assert_array_equal(largest, windows.max(-1))
    np.testing.assert_allclose(places, windows.argmax(-1) + 0.1, atol=1e-6)


def test_unpooling_puts_each_value_back(plumb):
    places = np.abs(noise(1, 7, 9, 3, dtype="int32")) % 4
    (got,) = results(plumb, one_op("MaxUnpooling2D", [IMAGE, np.float32(places + 0.1)], table=pool_options(2, 2, True)))
    for place in range(4):
        np.testing.assert_array_equal(got[:, place // 2 :: 2, place % 2 :: 2], np.where(places == place, IMAGE, 0))


def test_the_resampler_is_opencvs_remap(plumb):
    points = np.round(noise(1, 7, 9, 2) * 32 + 24) / 8
    (got,) = results(plumb, one_op("Resampler", [IMAGE, points]))
    np.testing.assert_allclose(got[0], cv2.remap(IMAGE[0], points[0], None, cv2.INTER_LINEAR), atol=1e-5)


def test_an_image_and_its_landmarks_are_transformed(plumb):
    size = bytes(flexbuffers.Dumps({"output_height": 5, "output_width": 6}))
    ramp = np.float32(np.stack(np.meshgrid(np.arange(9), np.arange(7)), -1))[None] + 1
    (got,) = results(plumb, one_op("TransformTensorBilinear", [ramp, MATRIX], table=size))
    points = cv2.transform(ramp[0, :5, :6] - 0.5, MATRIX[0, :2][:, [0, 1, 3]]) - 0.5
    inside = ((points >= 0) & (points <= [8, 6])).all(-1, keepdims=True)
    np.testing.assert_allclose(got[0], np.where(inside, points + 1, 0), atol=1e-5)

    marks = noise(1, 5, 3)
    (got,) = results(plumb, one_op("TransformLandmarks", [marks, MATRIX]))
    np.testing.assert_allclose(got[..., :2], marks[..., :2] @ MATRIX[0, :2, :2].T + MATRIX[0, :2, 3], atol=1e-6)
    np.testing.assert_array_equal(got[..., 2], marks[..., 2])


def test_the_matrix_of_a_turned_rectangle_maps_the_crop_onto_it(plumb):
    corners = cv2.boxPoints(((30, 20), (12, 8), 25))[[1, 2, 3, 0]]
    marks = np.float32(np.pad(corners, [(0, 0), (0, 1)]))[None]
    settings = {"subset_idxs": [0, 1, 2, 3], "left_rotation_idx": 0, "right_rotation_idx": 1}
    settings |= {"output_width": 16, "output_height": 10, "scale_x": 1.0, "scale_y": 1.0}
    (matrix,) = results(plumb, one_op("Landmarks2TransformMatrix", [marks], table=bytes(flexbuffers.Dumps(settings))))
    crop = np.float32([[0, 0, 0, 1], [16, 0, 0, 1], [16, 10, 0, 1], [0, 10, 0, 1]])
    np.testing.assert_allclose((crop @ matrix[0].T)[:, :2], corners, atol=1e-4)


def flex(graph, name, inputs, outputs="variant"):
    """The options hold a NodeDef whose element_dtype is float."""
    node = "*\x13\n\relement_dtype\x12\x020\x01"
    return graph.op(f"FlexTensorList{name}", inputs, outputs, bytes(flexbuffers.Dumps([name, node])))


@pytest.mark.parametrize("item_shape", [-1, [-1, 3], [2, 3]])
def test_a_loop_fills_a_list(plumb, item_shape):
    graph, x = new_graph(), noise(4, 2, 3)
    source = flex(graph, "FromTensor", [fed(x, signature=[-1, -1, 3]), const(item_shape)])
    length = flex(graph, "Length", [source], "int32")
    state = [const(0), length, source, flex(graph, "Reserve", [const(item_shape), length])]
    kinds = ["int32", "int32", "variant", "variant"]
    test, body = graph.subgraph(), graph.subgraph()
    for inner in (test, body):
        inner.table.inputs = [inner.add(Tensor(kind)) for kind in kinds]
    test.give(test.op("LESS", [0, 1], "bool"))
    item = body.op("NEG", [flex(body, "GetItem", [2, 0, const(item_shape)], "float32")])
    body.give(body.op("ADD", [0, const(1)], "int32"), 1, 2, flex(body, "SetItem", [3, 0, item]))
    filled = graph.op("WHILE", state, kinds, options("While", condSubgraphIndex=1, bodySubgraphIndex=2))[3]
    shorter, last = flex(graph, "PopBack", [filled, const(item_shape)], ["variant", "float32"])
    longer = flex(graph, "Resize", [flex(graph, "PushBack", [shorter, graph.op("NEG", [last])]), const(5)])
    (got,) = results(plumb, graph.give(flex(graph, "Stack", [longer, const(item_shape)], "float32")))
    np.testing.assert_array_equal(got, np.concatenate([-x[:3], x[3:], 0 * x[:1]]))
