#include "runtime/session/sampler.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/check.h"
#include "runtime/core/scramble.h"

namespace plumb {
namespace {

constexpr uint64_t golden_step = 0x9e3779b97f4a7c15;

}  // namespace

void Sampler::check(const Sampling& sampling) {
  const auto expect = [](bool holds, std::string_view rule) {
    if (!holds) fail(ErrorCode::InvalidArgument, "{}", rule);
  };
  expect(sampling.temperature >= 0 && std::isfinite(sampling.temperature), "temperature must be 0 or more");
  expect(sampling.top_k >= 0, "top_k must be 0 or more");
  expect(sampling.top_p > 0 && sampling.top_p <= 1, "top_p must be above 0, and at most 1");
  expect(sampling.min_p >= 0 && sampling.min_p <= 1, "min_p must be from 0 to 1");
  expect(sampling.repetition_penalty > 0 && std::isfinite(sampling.repetition_penalty),
         "repetition_penalty must be above 0");
}

int64_t Sampler::choose(std::span<const float> logits, std::span<const int64_t> sequence, const Sampling& sampling) {
  scores_.assign(logits.begin(), logits.end());
  const auto is_token = [&](int64_t token) { return token >= 0 && token < std::ssize(logits); };
  const auto penalty = static_cast<float>(sampling.repetition_penalty);
  for (const int64_t token : penalty == 1 ? sequence.first(0) : sequence) {
    if (is_token(token)) scores_[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
  }
  for (const int64_t token : sampling.suppressed) {
    if (is_token(token)) scores_[token] = -HUGE_VALF;
  }
  int64_t best = -1;
  float highest = -HUGE_VALF;
  for (size_t i = 0; i < scores_.size(); ++i) {
    if (scores_[i] <= highest) continue;
    if (!std::isfinite(scores_[i]))
      fail(ErrorCode::InvalidModel, "the logit of token {} is {}; `plumb verify` finds the layer", i, scores_[i]);
    highest = scores_[i];
    best = static_cast<int64_t>(i);
  }
  if (best < 0) fail(ErrorCode::InvalidArgument, "no token is left to choose; suppress fewer");
  if (sampling.temperature == 0) return best;
  const uint64_t bits =
      scrambled(sampling.seed ? scrambled(*sampling.seed) + golden_step * sequence.size() : seed_ += golden_step);
  return draw(sampling, highest, static_cast<double>(bits >> 11) * 0x1p-53);
}

int64_t Sampler::draw(const Sampling& sampling, float highest, double chance) {
  // Tokens this far behind the likeliest have no share in a sum of doubles.
  constexpr double faintest = -50;
  candidates_.clear();
  candidates_.reserve(scores_.size());
  double total = 0;
  for (size_t i = 0; i < scores_.size(); ++i) {
    const double exponent = (scores_[i] - highest) / sampling.temperature;
    if (exponent > faintest) total += candidates_.emplace_back(std::exp(static_cast<float>(exponent)), i).first;
  }
  // A heap gives the likeliest first, and few are needed. Those taken gather at its end.
  auto first = candidates_.begin();
  const auto end = candidates_.end();
  if (sampling.top_k > 0 || sampling.top_p < 1 || sampling.min_p > 0) {
    std::make_heap(first, end);
    auto heap_end = end;
    const int64_t most = sampling.top_k > 0 ? std::min<int64_t>(sampling.top_k, end - first) : end - first;
    if (sampling.top_k > 0) {
      for (total = 0; end - heap_end < most; total += heap_end->first) std::pop_heap(first, heap_end--);
    }
    const double wanted = sampling.top_p * total;
    auto kept = end;
    for (total = 0; end - kept < most && total < wanted; total += (--kept)->first) {
      if (kept == heap_end) std::pop_heap(first, heap_end--);
      if (kept[-1].first < sampling.min_p) break;
    }
    first = kept;
  }
  for (double left = chance * total; first + 1 != end && (left -= first->first) >= 0;) ++first;
  return first->second;
}

}  // namespace plumb
