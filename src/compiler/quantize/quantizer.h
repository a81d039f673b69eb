#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "compiler/quantize/workers.h"
#include "plumb/int8.h"
#include "runtime/graph/network.h"

namespace plumb {

using WarningSink = std::function<void(const std::string& message)>;

/// Takes a network as imported, and gives a simplified one with Quantize and Dequantize around float operators and the
/// report in its provenance. Throws `AccuracyError` if the floor cannot hold.
Network quantize_network(Network network, const Int8Options& options, const WarningSink& warn,
                         const quantize::Workers& workers = nullptr);

std::span<const std::string_view> enum_names(CalibrationMethod);

}  // namespace plumb
