#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <string_view>

namespace plumb::gpu {

// With these, each file of parameters in kernels/ reads as C++.
#define NUMBER(name, value) constexpr int name = value;  // NOLINT(bugprone-macro-parentheses)
#define STRUCT(name) struct name
#include "runtime/backends/gpu/kernels/parameters.inc"

/// One file of kernels/, as the build embeds it.
struct KernelCode {
  std::string_view name;
  std::string_view digest;
  std::span<const uint32_t> spirv;
  std::string_view opencl;
};

// clang-format off
#define PLUMB_KERNELS(X) \
  X(attention) X(cache_update) X(cached_attention) X(cell) X(convolution) X(convolution_with_halves) X(elementwise) \
  X(frame) X(grid_sample) X(group_convolution) X(group_convolution_with_matrices) X(group_matmul) \
  X(group_matmul_with_matrices) X(integer) X(lines) X(lines_with_subgroups) X(matmul) X(matmul_with_halves) \
  X(panel_gather) X(panel_product) X(quantized) X(quantized_with_dot_products) X(resize) X(round_blocks) \
  X(suppression) X(top_k) X(window) X(winograd)
// clang-format on
#define PLUMB_DECLARE(name) extern const KernelCode name##_code;
#define PLUMB_ADDRESS(name) &name##_code,
PLUMB_KERNELS(PLUMB_DECLARE)
inline constexpr std::array all_kernels = {PLUMB_KERNELS(PLUMB_ADDRESS)};
#undef PLUMB_ADDRESS
#undef PLUMB_DECLARE
#undef PLUMB_KERNELS

/// A kernel with its choices, which are in the order of the specialisation constants.
struct Variant {
  const KernelCode* code = nullptr;
  int types = 0;
  int tile = 0;
  int operation = 0;
  int activation = OP_COPY;
  int flags = 0;

  auto operator<=>(const Variant&) const = default;
};

}  // namespace plumb::gpu
