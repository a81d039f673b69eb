#pragma once

#include <span>
#include <utility>
#include <vector>

#include "plumb/generator.h"

namespace plumb {

/// Chooses tokens. After its first use it allocates nothing.
class Sampler {
 public:
  explicit Sampler(uint64_t seed) : seed_(seed) {}

  /// Throws for a setting out of range.
  static void check(const Sampling& sampling);
  int64_t choose(std::span<const float> logits, std::span<const int64_t> sequence, const Sampling& sampling);

 private:
  /// `chance` lies in [0, 1).
  int64_t draw(const Sampling& sampling, float highest, double chance);

  uint64_t seed_;
  std::vector<float> scores_;
  std::vector<std::pair<float, int32_t>> candidates_;
};

}  // namespace plumb
