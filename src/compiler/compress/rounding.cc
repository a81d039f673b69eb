#include "compiler/compress/rounding.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/core/dtype.h"
#include "runtime/graph/weight_panels.h"

namespace plumb::compress {
namespace {

/// The outputs that are worked on together, in vectors.
constexpr int64_t together = 64;
using Lanes = std::array<float, together>;

float nearest(float x, float lowest, float highest) {
  constexpr float magic = 0x1.8p23F;
  const float bounded = x > lowest ? (x < highest ? x : highest) : lowest;
  return bounded + magic - magic;
}

ConstantPtr as_halves(const Tensor& weights) {
  const WeightPanels panels = WeightPanels::of({WeightElement::Float16}, Type::of(weights));
  Tensor storage = Tensor::zeros(DType::UInt8, panels.storage_shape());
  panels.write_all(storage.bytes(), weights.values<float>().data());
  return std::make_shared<Constant>(Type::of(weights), panels.format, std::move(storage));
}

}  // namespace

BlockRounder::BlockRounder(WeightElement element, int64_t depth, int64_t outputs)
    : element_(element),
      depth_(depth),
      outputs_(outputs),
      lowest_(element == WeightElement::Int4 ? -8 : -128),
      highest_(-lowest_ - 1),
      codes_(depth * outputs),
      scales_(ceil_div(depth, block_size) * outputs) {}

void BlockRounder::choose_scales(int64_t first, const float* lines, const float* importance) {
  const int64_t count = std::min(block_size, depth_ - first);
  const float lowest = lowest_;
  const float highest = highest_;
  for (int64_t output = 0; output < outputs_; output += together) {
    const int64_t width = std::min(together, outputs_ - output);
    std::array<Lanes, block_size> block{};
    Lanes extreme{};
    for (int64_t k = 0; k < count; ++k) {
      std::copy_n(lines + k * outputs_ + output, width, block[k].begin());
      for (int64_t j = 0; j < together; ++j)
        extreme[j] = std::abs(block[k][j]) > std::abs(extreme[j]) ? block[k][j] : extreme[j];
    }
    // A scale has either sign, so that the extreme weight meets the longer side of the codes. Each trial puts it
    // elsewhere near that end, and fits the scale to the codes that result.
    Lanes best{};
    Lanes best_fit{};
    for (const float offset : {0.0F, 0.3F, -0.3F, 0.6F, -0.6F, 0.9F, -0.9F, 1.3F}) {
      Lanes inverse;
      Lanes products{};
      Lanes squares{};
      for (int64_t j = 0; j < together; ++j) inverse[j] = (lowest + offset) / extreme[j];
      for (int64_t k = 0; k < count; ++k) {
        for (int64_t j = 0; j < together; ++j) {
          const float code = nearest(block[k][j] * inverse[j], lowest, highest);
          products[j] += importance[k] * code * (block[k][j] * inverse[j]);
          squares[j] += importance[k] * code * code;
        }
      }
      for (int64_t j = 0; j < together; ++j) {
        const float fit = products[j] * products[j] / (squares[j] * (lowest + offset) * (lowest + offset));
        if (!(fit > best_fit[j])) continue;
        best_fit[j] = fit;
        best[j] = products[j] / squares[j] / inverse[j];
      }
      if (element_ == WeightElement::Int8) break;
    }
    for (int64_t j = 0; j < width; ++j)
      scales_[first / block_size * outputs_ + output + j] = static_cast<float>(BFloat16(best[j]));
  }
}

void BlockRounder::round_line(int64_t line, float* weights) {
  const float* scales = &scales_[line / block_size * outputs_];
  int8_t* codes = &codes_[line * outputs_];
  const float lowest = lowest_;
  const float highest = highest_;
  for (int64_t j = 0, outputs = outputs_; j < outputs; ++j) {
    const float code = nearest(weights[j] / scales[j], lowest, highest);
    codes[j] = static_cast<int8_t>(code);
    weights[j] = code * scales[j];
  }
}

ConstantPtr BlockRounder::finish() const {
  const Type type{DType::Float32, Shape{depth_, outputs_}};
  const WeightPanels panels =
      WeightPanels::of({.element = element_, .scale = WeightElement::BFloat16, .block = block_size}, type);
  Tensor storage = Tensor::zeros(DType::UInt8, panels.storage_shape());
  std::vector<int8_t> codes(depth_);
  std::vector<float> scales(panels.blocks());
  for (int64_t output = 0; output < outputs_; ++output) {
    for (int64_t k = 0; k < depth_; ++k)
      codes[k] = static_cast<int8_t>(codes_[k * outputs_ + output] + panels.usual_zero_point());
    for (int64_t block = 0; block < panels.blocks(); ++block) scales[block] = scales_[block * outputs_ + output];
    panels.write(storage.bytes(), output, codes.data(), scales.data(), nullptr);
  }
  return std::make_shared<Constant>(type, panels.format, std::move(storage));
}

ConstantPtr rounded(const Tensor& weights, WeightElement element) {
  const std::span<const float> values = weights.values<float>();
  const float most = element == WeightElement::Float16 ? 65504 : 1e30F;
  if (!std::ranges::all_of(values, [&](float x) { return std::abs(x) <= most; })) return nullptr;
  if (element == WeightElement::Float16) {
    // Below the smallest normal half, all the weights would be blurred.
    const bool has_normal = std::ranges::any_of(values, [](float x) { return std::abs(x) >= 0x1p-14F; });
    return has_normal ? as_halves(weights) : nullptr;
  }
  const int64_t outputs = weights.dim(1);
  BlockRounder rounder(element, weights.dim(0), outputs);
  const std::vector<float> alike(block_size, 1);
  std::vector<float> line(outputs);
  for (int64_t k = 0; k < weights.dim(0); ++k) {
    if (k % block_size == 0) rounder.choose_scales(k, &values[k * outputs], alike.data());
    std::copy_n(&values[k * outputs], outputs, line.begin());
    rounder.round_line(k, line.data());
  }
  return rounder.finish();
}

}  // namespace plumb::compress
