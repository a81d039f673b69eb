#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace plumb::gpu::vulkan {

/// A module with plain constants for its specialisation constants, which take `values` by their numbers. A driver that
/// leaves such constants unfolded, as SwiftShader does, would compile every variant of the kernel into each pipeline.
std::vector<uint32_t> specialised(std::span<const uint32_t> spirv, std::span<const int> values);

/// A module that asks for SignedZeroInfNanPreserve in float32. Without it, a driver may assume that no value is
/// infinite or NaN. It is added on loading, since a device that lacks it must not see the capability.
std::vector<uint32_t> preserving_special_values(std::span<const uint32_t> spirv);

/// The same module with Khronos's cooperative matrices for NVIDIA's, which are all that glslang 12 can write. In the
/// source's types, the place of the scope holds 1 for a left operand, 2 for a right one and 3 for sums.
std::vector<uint32_t> with_khronos_matrices(std::span<const uint32_t> spirv);

}  // namespace plumb::gpu::vulkan
