#pragma once

// Fitting data from a file to the input that a model declares.

#include <cstddef>
#include <optional>
#include <span>

#include "plumb/signature.h"

namespace plumb {

/// With `unknown_dim` for each free dimension. Absent if not even the rank is declared.
std::optional<Shape> declared_extents(const TensorInfo& input);

/// `tensor` as `dtype`. Floats may round; a value that overflows, or is not whole where it must be, is an error.
Tensor fit_dtype(const Tensor& tensor, DType dtype);

/// Whether `tensor` holds floats although `declared` is quantised.
bool are_reals_to_quantize(const Tensor& tensor, const TensorInfo& declared);
/// Real numbers as `declared` stores them: by its scale and zero point, or without those by `fit_dtype`.
Tensor quantized(const Tensor& real, const TensorInfo& declared);
/// Real numbers, if `declared` says how `tensor` is quantised. Otherwise `tensor` itself.
Tensor dequantized(const Tensor& tensor, const TensorInfo& declared);

/// Where the channels lie, if `shape` is that of an image or a batch of them, with the channels first or last.
std::optional<int> image_channel_axis(const Shape& shape);

/// Little-endian elements of the input's type, with no header. Their number decides one free dimension.
Tensor read_raw_input(std::span<const std::byte> bytes, const TensorInfo& input);
/// As `read_raw_input`, unless the elements are float32 although the input is not, as in Qualcomm's input lists.
Tensor read_float_or_native_input(std::span<const std::byte> bytes, const TensorInfo& input);
/// Numbers as text, in row-major order. Their number decides one free dimension, and their lines the two of a matrix.
Tensor read_text_input(std::span<const std::byte> bytes, const TensorInfo& input);

}  // namespace plumb
