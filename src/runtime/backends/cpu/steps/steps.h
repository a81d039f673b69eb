#pragma once

#include "runtime/backends/cpu/lowering.h"

namespace plumb::cpu {

/// Makes a step of a node, perhaps with later ones, or returns false having changed nothing. It runs once
/// for a plan, so most are marked cold, which compiles them for size.
using Lower = bool (*)(Lowering& plan, const Node& node);

/// Makes a step of any node, by the table of operators.
void lower_node(Lowering& plan, const Node& node);

/// A Concat of two halves that a channel shuffle interleaves.
[[gnu::cold]] bool lower_shuffle(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_gather(Lowering& plan, const Node& node);

/// Conv, QuantizedConv and Pool.
bool lower_convolution(Lowering& plan, const Node& node);

// These compute in float32.
/// A scaling of channels that only a pointwise Conv reads.
bool lower_scaled_pointwise(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_conv_transpose(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_matmul(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_elementwise(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_reduce(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_arg_reduce(Lowering& plan, const Node& node);
/// A Softmax whose lines are short or strided.
[[gnu::cold]] bool lower_column_softmax(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_softmax(Lowering& plan, const Node& node);
/// An instance or group norm of an image whose channels are adjacent, with the reshapes around it.
[[gnu::cold]] bool lower_image_norm(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_norm(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_attention(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_recurrent(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_resize(Lowering& plan, const Node& node);

/// Takes any node, and calls its operator's own kernel on dense tensors.
[[gnu::cold]] bool lower_on_host(Lowering& plan, const Node& node);

}  // namespace plumb::cpu
