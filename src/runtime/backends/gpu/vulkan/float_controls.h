#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace plumb::gpu::vulkan {

/// A module that asks for SignedZeroInfNanPreserve in float32. Without it, a driver may assume that no value is
/// infinite or NaN. It is added on loading, since a device that lacks it must not see the capability.
std::vector<uint32_t> preserving_special_values(std::span<const uint32_t> spirv);

}  // namespace plumb::gpu::vulkan
