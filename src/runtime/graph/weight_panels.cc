#include "runtime/graph/weight_panels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/core/check.h"
#include "runtime/core/dtype.h"
#include "runtime/graph/packing.h"

namespace plumb {
namespace {

int64_t float_bytes(WeightElement element) { return element == WeightElement::Float32 ? 4 : 2; }

float load_float(WeightElement element, const std::byte* values, int64_t index) {
  uint32_t bits = 0;
  std::memcpy(&bits, values + index * float_bytes(element), float_bytes(element));
  if (element == WeightElement::Float16) return static_cast<float>(std::bit_cast<Half>(static_cast<uint16_t>(bits)));
  return std::bit_cast<float>(element == WeightElement::BFloat16 ? bits << 16 : bits);
}

void store_float(WeightElement element, std::byte* values, int64_t index, float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  if (element == WeightElement::Float16) bits = Half(value).bits;
  if (element == WeightElement::BFloat16) bits = static_cast<uint16_t>(bits) == 0 ? bits >> 16 : BFloat16(value).bits;
  std::memcpy(values + index * float_bytes(element), &bits, float_bytes(element));
}

/// In bytes from the start of a block.
struct BlockParts {
  int64_t zero_points;
  int64_t codes;
  int64_t end;
  bool is_int4;

  explicit BlockParts(const WeightFormat& format)
      : zero_points(panel_width * float_bytes(format.scale)),
        codes(zero_points + (format.has_zero_points ? panel_width : 0)),
        end(codes + panel_width * format.block / (format.element == WeightElement::Int4 ? 2 : 1)),
        is_int4(format.element == WeightElement::Int4) {}

  int64_t code(int64_t k, int64_t lane) const {
    return codes + ((k >> (is_int4 ? 3 : 2)) * panel_width + lane) * 4 + (k & 3);
  }
};

}  // namespace

WeightPanels WeightPanels::of(const WeightFormat& format, const Type& type) {
  require(type.is_static() && type.rank() == 2 && type.dtype <= DType::BFloat16 && element_count(*type.shape) > 0,
          "{} cannot have a weight format", type);
  checked_byte_size(DType::UInt8, *type.shape);
  const WeightPanels panels{format, type.dim(format.is_transposed ? 1 : 0), type.dim(format.is_transposed ? 0 : 1)};
  require(format.element <= WeightElement::Int4 && format.scale <= WeightElement::BFloat16 &&
              (!panels.has_blocks() || (format.block > 0 && format.block % 16 == 0)),
          "the weight format of {} is unknown", type);
  return panels;
}

int64_t WeightPanels::panel_bytes() const {
  return has_blocks() ? blocks() * BlockParts(format).end : depth * panel_width * float_bytes(format.element);
}

Shape WeightPanels::storage_shape() const { return {ceil_div(outputs, panel_width), panel_bytes()}; }

void WeightPanels::read(const std::byte* storage, int64_t output, float* weights) const {
  const std::byte* at = storage + output / panel_width * panel_bytes();
  const int64_t lane = output % panel_width;
  if (!has_blocks()) {
    for (int64_t k = 0; k < depth; ++k) weights[k] = load_float(format.element, at, k * panel_width + lane);
    return;
  }
  const BlockParts parts(format);
  for (int64_t first = 0; first < depth; first += format.block, at += parts.end) {
    const float scale = load_float(format.scale, at, lane);
    const int zero =
        format.has_zero_points ? std::to_integer<int8_t>(at[parts.zero_points + lane]) : usual_zero_point();
    for (int64_t k = 0; k < std::min<int64_t>(format.block, depth - first); ++k) {
      const int byte = std::to_integer<int>(at[parts.code(k, lane)]);
      const int code = parts.is_int4 ? byte >> (k & 4) & 15 : (byte ^ 128) - 128;
      weights[first + k] = static_cast<float>(code - zero) * scale;
    }
  }
}

void WeightPanels::write_all(std::byte* storage, const float* weights) const {
  const int64_t output_step = format.is_transposed ? depth : 1;
  const int64_t depth_step = format.is_transposed ? 1 : outputs;
  for (int64_t first = 0; first < outputs; first += panel_width, storage += panel_bytes()) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t lane = 0; lane < std::min(panel_width, outputs - first); ++lane)
        store_float(format.element, storage, k * panel_width + lane,
                    weights[(first + lane) * output_step + k * depth_step]);
    }
  }
}

void WeightPanels::write(std::byte* storage, int64_t output, const int8_t* codes, const float* scales,
                         const int8_t* zero_points) const {
  std::byte* at = storage + output / panel_width * panel_bytes();
  const int64_t lane = output % panel_width;
  const BlockParts parts(format);
  for (int64_t first = 0; first < depth; first += format.block, at += parts.end) {
    store_float(format.scale, at, lane, *scales++);
    if (format.has_zero_points) at[parts.zero_points + lane] = static_cast<std::byte>(*zero_points++);
    for (int64_t k = 0; k < std::min<int64_t>(format.block, depth - first); ++k) {
      const auto code = static_cast<std::byte>(codes[first + k]);
      std::byte& byte = at[parts.code(k, lane)];
      byte = parts.is_int4 && (k & 4) != 0 ? byte | code << 4 : code;
    }
  }
}

Tensor WeightPanels::unpack(const Tensor& storage) const {
  Tensor plain =
      Tensor::uninitialized(DType::Float32, format.is_transposed ? Shape{outputs, depth} : Shape{depth, outputs});
  float* to = plain.values<float>().data();
  std::vector<float> column(depth);
  for (int64_t output = 0; output < outputs; ++output) {
    read(storage.bytes(), output, format.is_transposed ? to + output * depth : column.data());
    for (int64_t k = 0; !format.is_transposed && k < depth; ++k) to[k * outputs + output] = column[k];
  }
  return plain;
}

WeightElement narrowest_floats(std::span<const float> values) {
  if (std::ranges::all_of(values, [](float x) { return (std::bit_cast<uint32_t>(x) & 0xffff) == 0; }))
    return WeightElement::BFloat16;
  const auto is_half = [](float x) {
    const float magnitude = std::abs(x);
    const bool is_normal = magnitude >= 0x1p-14F && magnitude <= 65504;
    return is_normal ? (std::bit_cast<uint32_t>(x) & 0x1fff) == 0 : static_cast<float>(Half(x)) == x;
  };
  return std::ranges::all_of(values, is_half) ? WeightElement::Float16 : WeightElement::Float32;
}

}  // namespace plumb
