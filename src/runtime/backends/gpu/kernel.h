#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string_view>

namespace plumb::gpu {

#define NUMBER(name, value) constexpr int name = value;  // NOLINT(bugprone-macro-parentheses)
#define STRUCT(name) struct name
#include "runtime/backends/gpu/kernels/parameters.inc"
#undef NUMBER
#undef STRUCT

/// One file of kernels/, as the build embeds it.
struct KernelCode {
  std::string_view name;
  std::string_view digest;
  std::span<const uint32_t> spirv;
  std::string_view opencl;
};

extern const KernelCode cell_code, convolution_code, elementwise_code, frame_code, integer_code, lines_code,
    matmul_code, resize_code, window_code;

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
