#include "runtime/ops/generate.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "runtime/core/scramble.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/generate_elements.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace {

template <class T>
int64_t range_length(T start, T limit, T delta) {
  require(delta != 0, "a range cannot have a step of 0");
  if (is_negative(delta) ? limit >= start : limit <= start) return 0;
  Wrapping<T> length = 0;
  if constexpr (std::is_floating_point_v<T>) {
    length = std::ceil((limit - start) / delta);
  } else {
    const auto distance = static_cast<uint64_t>(wrapping_sub(std::max(start, limit), std::min(start, limit)));
    length = (distance - 1) / static_cast<uint64_t>(wrapping_abs(delta)) + 1;
  }
  if (is_nan(length) || length > limits::memory_bytes) {
    fail(ErrorCode::LimitExceeded, "the range from {} to {} in steps of {} is too long", start, limit, delta);
  }
  return static_cast<int64_t>(length);
}

/// The n-th number of SplitMix64.
uint64_t random_bits(uint64_t seed, uint64_t n) { return scrambled(seed + (n + 1) * 0x9e3779b97f4a7c15); }

/// A multiple of 2^-precision in [0, 1).
double unit_interval(uint64_t bits, int precision) {
  return static_cast<double>(bits >> (64 - precision)) / static_cast<double>(uint64_t{1} << precision);
}

int precision_of(DType dtype) {
  switch (dtype) {
    case DType::BFloat16: return 8;
    case DType::Float16: return 11;
    case DType::Float32: return 24;
    default: return 53;
  }
}

/// By the Box-Muller transform.
double standard_normal(uint64_t seed, uint64_t n) {
  const double radius = std::sqrt(-2 * std::log(1 - unit_interval(random_bits(seed, 2 * n), 53)));
  return radius * std::cos(2 * std::numbers::pi * unit_interval(random_bits(seed, 2 * n + 1), 53));
}

/// Converts `element(first)` and the `count - 1` that follow it.
template <class Element>
void store_sequence(DType dtype, int64_t first, int64_t count, std::byte* out, const Element& element) {
  using T = decltype(element(0));
  std::array<T, 256> run;
  for (int64_t done = 0; done < count; done += std::ssize(run)) {
    const int64_t length = std::min<int64_t>(std::ssize(run), count - done);
    for (int64_t i = 0; i < length; ++i) run[i] = element(first + done + i);
    convert_elements(DTypeOf<T>::value, run.data(), dtype, out + done * size_of(dtype), length);
  }
}

}  // namespace

Types Range::infer(const Operands& in) const {
  expect_inputs(in, 3, 3);
  expect_number(in, 0);
  bool known = true;
  for (size_t i = 0; i < 3; ++i) {
    expect_dtype(in, i, in[0].dtype);
    expect_single(in, i);
    known = known && in.value(i) != nullptr;
  }
  if (!known) return one_output_of_rank(in[0].dtype, 1);
  int64_t length = 0;
  with_compute_type(in[0].dtype, [&]<class T>(T) {
    std::array<T, 3> values{};
    for (size_t i = 0; i < 3; ++i) load_elements(*in.value(i), 0, 1, &values[i]);
    length = range_length(values[0], values[1], values[2]);
  });
  return one_output(in[0].dtype, Shape{length});
}

void generate_elements(const Range& /*op*/, const Inputs& in, int64_t first, int64_t count, std::byte* out) {
  with_sum_type(in[0].dtype(), [&]<class T>(T) {
    T start;
    T delta;
    load_elements(in[0], 0, 1, &start);
    load_elements(in[2], 0, 1, &delta);
    store_sequence(in[0].dtype(), first, count, out, [&](int64_t i) { return start + static_cast<T>(i) * delta; });
  });
}

void Range::reference(const Inputs& in, Outputs out) const {
  generate_elements(*this, in, 0, out[0].size(), out[0].bytes());
}

std::span<const std::string_view> enum_names(Distribution) {
  static constexpr auto names = std::to_array<std::string_view>({"uniform", "normal"});
  return names;
}

void Random::fields(FieldVisitor& visit) {
  visit("distribution", distribution);
  visit("dtype", dtype);
  visit("offset", offset);
  visit("scale", scale);
  visit("seed", seed);
}

Types Random::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  require(is_float(dtype), "random numbers must be floats, not {}", dtype);
  return one_output(dtype, listed_shape(in, 0));
}

void Random::reference(const Inputs& in, Outputs out) const {
  const uint64_t stream = random_bits(seed + (has_own_seed() ? 0 : scrambled(in.draw().seed)), in.draw().turn);
  // No more bits than the type holds, or rounding could carry the noise up to 1.
  const int precision = precision_of(dtype);
  const bool uniform = distribution == Distribution::Uniform;
  store_sequence(dtype, 0, out[0].size(), out[0].bytes(), [&](int64_t i) {
    const double noise = uniform ? unit_interval(random_bits(stream, i), precision) : standard_normal(stream, i);
    return offset + scale * noise;
  });
}

Draw draw_in_loop(Draw outside, int64_t iteration) { return {outside.seed, random_bits(outside.turn, iteration)}; }

}  // namespace plumb
