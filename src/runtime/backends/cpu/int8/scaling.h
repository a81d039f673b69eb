#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/backends/cpu/int8/kernels/kernels.h"
#include "runtime/ops/requantize.h"

namespace plumb::cpu::int8 {

Narrowing narrowing_of(const QuantizedResult& result);

/// A `Scaling` with its arrays, which copies share.
class OwnedScaling {
 public:
  OwnedScaling() = default;
  /// A multiplier and a bias for each channel, and if it is known a bound on its sum.
  OwnedScaling(const QuantizedResult& result, std::span<const Multiplier> multipliers, std::vector<int32_t> bias,
               std::span<const double> largest_sums = {});
  /// One multiplier for a whole vector.
  OwnedScaling(const QuantizedResult& result, const Multiplier& multiplier);

  const Scaling& get() const { return scaling_; }

 private:
  struct Arrays;

  std::shared_ptr<Arrays> arrays_;
  Scaling scaling_;
};

}  // namespace plumb::cpu::int8
