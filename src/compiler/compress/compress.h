#pragma once

#include <span>
#include <string_view>

#include "plumb/weights.h"
#include "runtime/graph/network.h"

namespace plumb {

/// "fp16", "int8" and "int4".
std::span<const std::string_view> enum_names(WeightPrecision);

/// One of those, in any letter case.
WeightPrecision parse_weight_format(const std::string& word);

/// The key in `Provenance::options` of a model that `compress_weights` has changed.
constexpr const char* weight_format_option = "weight-format";

/// For an optimised network, and its decoder.
WeightReport compress_weights(Network& network, const WeightOptions& options);

}  // namespace plumb
