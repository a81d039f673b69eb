#include "runtime/ops/cache.h"

#include "runtime/graph/packing.h"
#include "runtime/ops/arithmetic.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace {

/// The sizes of a cache, and where its elements lie.
struct Cache {
  int64_t heads;
  int64_t depth;
  int64_t value_panels;
  int64_t capacity;

  Cache(const Shape& keys, const Shape& values)
      : heads(keys[0]), depth(keys[2]), value_panels(values[1]), capacity(values[2]) {}

  bool may_hold(int64_t width) const {
    return value_panels < 0 || width <= multiply_extents(value_panels, panel_width);
  }
  int64_t key(int64_t head, int64_t position, int64_t d) const {
    return ((head * capacity + position) / panel_width * depth + d) * panel_width + position % panel_width;
  }
  int64_t value(int64_t head, int64_t position, int64_t e) const {
    return ((head * value_panels + e / panel_width) * capacity + position) * panel_width + e % panel_width;
  }
};

Cache checked_cache(const Operands& in) {
  const Shape keys = shape_of_rank(in, 0, 4);
  const Cache cache(keys, shape_of_rank(in, 1, 4));
  const DType dtype = in[0].dtype == DType::Float16 ? DType::Float16 : DType::Float32;
  expect_type(in, 0, dtype, {cache.heads, keys[1], cache.depth, panel_width});
  expect_type(in, 1, dtype, {cache.heads, cache.value_panels, multiply_extents(keys[1], panel_width), panel_width});
  require(cache.heads != 0 && cache.depth != 0 && cache.value_panels != 0, "a cache has empty heads");
  return cache;
}

double element(const Tensor& tensor, int64_t index) {
  double value = 0;
  load_elements(tensor, index, 1, &value);
  return value;
}

}  // namespace

void CacheUpdate::check_room(int64_t start, int64_t count, int64_t capacity) {
  if (start < 0 || start > capacity - count)
    fail(ErrorCode::LimitExceeded, "{} steps from {} on do not fit a cache of {}", count, start, capacity);
}

Types CacheUpdate::infer(const Operands& in) const {
  expect_inputs(in, 5, 5);
  const Cache cache = checked_cache(in);
  expect_type(in, K, DType::Float32, {1, cache.heads, unknown_dim, cache.depth});
  expect_type(in, V, DType::Float32, {1, cache.heads, in[K].dim(2), unknown_dim});
  require(cache.may_hold(in[V].dim(3)), "{} is wider than the cache", in[V]);
  expect_type(in, Start, DType::Int64, {});
  return one_output(DType::Int64, Shape());
}

void CacheUpdate::reference(const Inputs& in, Outputs out) const {
  Tensor keys = in[Keys];
  Tensor values = in[Values];
  const Cache cache(keys.shape(), values.shape());
  const int64_t start = in[Start].values<int64_t>()[0];
  const int64_t steps = in[K].dim(2);
  check_room(start, steps, cache.capacity);
  const float* k = in[K].values<float>().data();
  const float* v = in[V].values<float>().data();
  for (int64_t head = 0; head < cache.heads; ++head) {
    for (int64_t position = start; position < start + steps; ++position) {
      for (int64_t d = 0; d < cache.depth; ++d) store_elements(k++, cache.key(head, position, d), 1, keys);
      for (int64_t e = 0; e < in[V].dim(3); ++e) store_elements(v++, cache.value(head, position, e), 1, values);
    }
  }
  out[0].values<int64_t>()[0] = start + steps;
}

void CachedAttention::check_length(int64_t length, int64_t queries, int64_t capacity) const {
  require(length >= (causal ? queries : 1) && length <= capacity,
          "{} queries cannot attend to {} keys in a cache of {}", queries, length, capacity);
}

void CachedAttention::fields(FieldVisitor& visit) {
  visit("scale", scale);
  visit("width", width);
  visit("causal", causal);
  visit("window", window);
}

Types CachedAttention::infer(const Operands& in) const {
  expect_inputs(in, 4, 6);
  const Cache cache = checked_cache(in);
  expect_type(in, Q, DType::Float32, {1, unknown_dim, unknown_dim, cache.depth});
  const int64_t heads = in[Q].dim(1);
  require(heads < 0 || cache.heads < 0 || heads % cache.heads == 0, "{} heads cannot share {} of a cache", heads,
          cache.heads);
  require(width > 0 && cache.may_hold(width), "the cache has no values of width {}", width);
  expect_type(in, Length, DType::Int64, {});
  expect_type(in, Sinks, DType::Float32, {heads});
  expect_type(in, Bias, DType::Float32, {in.has(Bias) && in[Bias].dim(0) == 1 ? 1 : heads, unknown_dim});
  require(!in.has(Bias) || in[Bias].dim(1) != 0, "the bias is empty");
  return one_output(DType::Float32, Shape{1, heads, in[Q].dim(2), width});
}

void CachedAttention::reference(const Inputs& in, Outputs out) const {
  const Cache cache(in[Keys].shape(), in[Values].shape());
  const int64_t length = in[Length].values<int64_t>()[0];
  const int64_t heads = in[Q].dim(1);
  const int64_t queries = in[Q].dim(2);
  check_length(length, queries, cache.capacity);
  std::vector<double> scores(length + 1);
  for (int64_t row = 0; row < heads * queries; ++row) {
    const int64_t head = row / queries;
    const int64_t group = head / (heads / cache.heads);
    const int64_t end = end_key(row % queries, queries, length);
    const int64_t first = first_key(end);
    for (int64_t key = first; key < end; ++key) {
      double sum = 0;
      for (int64_t d = 0; d < cache.depth; ++d)
        sum += element(in[Q], row * cache.depth + d) * element(in[Keys], cache.key(group, key, d));
      scores[key] = sum * scale;
      if (!in.has(Bias)) continue;
      const int64_t entries = in[Bias].dim(1);
      scores[key] += element(in[Bias], head % in[Bias].dim(0) * entries + std::max<int64_t>(entries - (end - key), 0));
    }
    scores[end] = in.has(Sinks) ? element(in[Sinks], head) : -HUGE_VAL;
    softmax_in_place(&scores[first], end - first + 1);
    for (int64_t e = 0; e < width; ++e) {
      double sum = 0;
      for (int64_t key = first; key < end; ++key) sum += scores[key] * element(in[Values], cache.value(group, key, e));
      store_elements(&sum, row * width + e, 1, out[0]);
    }
  }
}

}  // namespace plumb
