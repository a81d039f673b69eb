#pragma once

#include "runtime/backends/cpu/steps/image.h"

// The ways in which a convolution runs.
namespace plumb::cpu {

/// As matrix products over the input's windows, with an item per image and group. The epilogue and the output are
/// left to `aim_at_result`.
Product direct_convolution(Lowering& plan, const ImageNode& conv, const View& input);
/// A pointwise convolution without an input, for rows that the step supplies.
Product pointwise_weights(Lowering& plan, const ImageNode& conv);
void aim_at_result(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue, Product& product);

/// Whether Winograd's algorithm suits the filter and is expected to be quicker.
bool winograd_pays(const Lowering& plan, const ImageNode& conv);
void emit_winograd(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue);

/// Likewise along the last axis alone, which suits any filter of three or more columns.
bool line_winograd_pays(const Lowering& plan, const ImageNode& conv);
void emit_line_winograd(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue);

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
