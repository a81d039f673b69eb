#pragma once

#include "compiler/passes/rewriter.h"

// The families of rules, a file each.
namespace plumb::passes {

/// Nodes that change nothing, and chains of Transposes or of Reshapes.
Rules identity_rules();
/// What is known of shapes that are computed at run time.
Rules shape_rules();
/// Clips, HardSigmoid, HardSwish, SiLU and GELU.
Rules activation_rules();
/// Layer and RMS normalisation.
Rules norm_rules();
Rules attention_rules();
/// Padding into convolutions and pools, and pools that are means.
Rules window_rules();
/// Powers, and chains of arithmetic with constants.
Rules arithmetic_rules();
/// Arithmetic with constants into the weights and bias of the layer before or after it.
Rules weight_rules();
/// Weights that are dequantised in blocks get a `WeightFormat`. It needs `Folding::KeepsQuantized`.
Rules block_rules();
/// Float operators between Dequantize and Quantize become integer ones. They need `Folding::KeepsQuantized`.
Rules integer_rules();
/// For what those leave unfinished. They undo them, so they need a sweep of their own.
Rules leftover_integer_rules();
/// Copies that backends can make views of instead. They hide patterns, so they come after the layout is settled.
Rules view_rules();

}  // namespace plumb::passes
