#pragma once

#include "runtime/backends/cpu/steps/image.h"

// The ways in which a convolution runs.
namespace plumb::cpu {

/// As matrix products without an input, with an item for each image: for rows that the step supplies.
Product packed_filter(Lowering& plan, const ImageNode& conv);
void aim_at_result(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue, Product& product);

/// `ImageFormat::winograd` for floats: in two dimensions, and along the last axis alone, which suits any filter of
/// three or more columns.
bool emit_winograd(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue);
bool emit_line_winograd(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue);

/// A depthwise convolution or a pooling, run depth-first with the convolution that feeds it, if given, and with a
/// pointwise one that follows, if that pays.
void emit_window_block(Lowering& plan, std::optional<Product> producer, const ImageNode& window);
/// One of those in three dimensions, each of whose windows meets a plane of the input.
bool is_volume_window(const ImageNode& window);
void emit_volume_window(Lowering& plan, const ImageNode& window);

WindowKind window_kind(const ImageNode& window);
/// A depthwise filter as a row of channels per tap.
Ref taps_by_channels(Lowering& plan, const ImageNode& window);
/// [images and planes, rows, columns, channels], with each channel repeated once per filter that reads it.
View window_input(Lowering& plan, const ImageNode& window);

}  // namespace plumb::cpu
