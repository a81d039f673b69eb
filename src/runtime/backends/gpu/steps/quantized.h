#pragma once

#include "runtime/backends/gpu/lowering.h"
#include "runtime/ops/quantized.h"

// Unless byte_product.h takes it, an integer operator has up to three parts: its quantised values lose the zero point,
// a plain int32 kernel makes exact sums, and those are rescaled by the operator's own rounding rule.
namespace plumb::gpu {

/// Multipliers of one rounding rule, as rescale.inc reads them.
class Factors {
 public:
  void add(const Multiplier& multiplier, int64_t addend = 0);
  Tensor tensor() const { return Tensor::from({std::ssize(words_)}, words_); }
  /// There is a multiplier for each index of `shape`, which broadcasts to `y`.
  void rescale(Lowering& plan, const Shape& shape, const QuantizedResult& result, const View& sums,
               const View& y) const;

 private:
  Rounding rounding_ = Rounding::HalfEven;
  std::vector<int32_t> words_;
};

/// Quantised values less their zero point, laid out like them.
View centered(Lowering& plan, const View& quantized, int64_t zero_point);
/// The input of a `QuantizedConv` or `QuantizedMatMul`, centred.
View centered_input(Lowering& plan, const Node& node, const QuantScale& input);

/// Where a product that ends in `y` leaves its sums.
View place_for_sums(Lowering& plan, const View& y);
/// Turns the sums of a `QuantizedConv` or `QuantizedMatMul` into its result. The output channels come last.
void finish_product(Lowering& plan, const Node& node, const QuantScale& input, const QuantizedResult& result,
                    const View& sums, const View& y);
/// Turns the centred sums of windows, [N, H, W, C], into their averages.
void finish_average(Lowering& plan, const QuantizedAveragePool& op, const std::vector<WindowAxis>& axes,
                    const View& sums, const View& y);
/// Turns centred sums of `count` quantised values each into their means.
void finish_mean(Lowering& plan, const QuantizedMean& op, int64_t count, const View& sums, const View& y);

}  // namespace plumb::gpu
