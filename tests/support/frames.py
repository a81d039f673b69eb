"""Camera frames, and what OpenCV makes of them."""

import cv2
import numpy as np

TO_RGB = {
    "nv12-video": cv2.COLOR_YUV2RGB_NV12,
    "nv21-video": cv2.COLOR_YUV2RGB_NV21,
    "i420-video": cv2.COLOR_YUV2RGB_I420,
    "yuyv-video": cv2.COLOR_YUV2RGB_YUYV,
    "rgba8": cv2.COLOR_RGBA2RGB,
    "bgra8": cv2.COLOR_BGRA2RGB,
    "bgr8": cv2.COLOR_BGR2RGB,
    "gray8": cv2.COLOR_GRAY2RGB,
}


def noise_frame(pixels, width, height, seed=0):
    """Without a batch axis."""
    channels = {"yuyv-video": 2, "rgba8": 4, "bgra8": 4, "bgr8": 3, "gray8": 1}.get(pixels)
    shape = (height, width, channels) if channels else (height * 3 // 2, width)
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def nv12_of(rgb):
    i420 = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    luma, chroma = np.split(i420, [len(rgb)])
    return np.append(luma, chroma.reshape(2, -1).T).reshape(i420.shape)


def fitted(rgb, resize, width, height, pad=114):
    """The picture in an image of this size, and the (scale x, scale y, offset x, offset y) that lead back."""
    own = np.array(rgb.shape[1::-1])
    scales = (width, height) / own
    scales = {"stretch": scales, "letterbox": scales.min(), "crop": scales.max()}[resize]
    sides = np.floor(own * scales + 0.5).astype(int)
    left, top = corner = np.trunc(((width, height) - sides) / 2).astype(int)
    resized = cv2.resize(rgb, tuple(sides))[max(-top, 0) :, max(-left, 0) :][:height, :width]
    image = np.full((height, width, 3), pad, np.float32)
    image[max(top, 0) :, max(left, 0) :][: resized.shape[0], : resized.shape[1]] = resized
    return image, np.concatenate([own / sides, -corner * own / sides])


def by_opencv(frame, pixels, resize, width, height, pad=114):
    return fitted(cv2.cvtColor(frame, TO_RGB[pixels]), resize, width, height, pad)
