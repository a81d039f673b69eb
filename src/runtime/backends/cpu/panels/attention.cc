#include <algorithm>
#include <cstring>

#include "runtime/backends/cpu/generic/convert.h"
#include "runtime/backends/cpu/panels/steps.h"
#include "runtime/ops/cache.h"

namespace plumb::cpu::panels {
namespace {

/// A tensor [1, heads, steps, size].
struct Heads {
  Ref start;
  int64_t heads = 0;
  int64_t steps = 0;
  int64_t size = 0;
  int64_t head_stride = 0;
  int64_t step_stride = 0;

  explicit Heads(const View& view)
      : start(view.start),
        heads(view.shape[1]),
        steps(view.shape[2]),
        size(view.shape[3]),
        head_stride(view.strides[1]),
        step_stride(view.strides[2]) {}
  Heads(Lowering& plan, ValueId value) : Heads(plan.fitted(plan.view(value), Fit::Inner)) {}

  float* row(const RunContext& context, int64_t head, int64_t step) const {
    return context.at(start, head * head_stride + step * step_stride);
  }
};

struct Cache {
  Ref keys;
  Ref values;
  DType dtype;
  int64_t heads;
  int64_t depth;
  int64_t value_panels;
  int64_t capacity;
  int64_t line;  ///< The bytes of one line of a panel.

  Cache(Lowering& plan, const Node& node)
      : keys(plan.view(node.inputs[0]).start),
        values(plan.view(node.inputs[1]).start),
        dtype(plan.graph().type(node.inputs[0]).dtype),
        heads(plan.shape(node.inputs[0])[0]),
        depth(plan.shape(node.inputs[0])[2]),
        value_panels(plan.shape(node.inputs[1])[1]),
        capacity(plan.shape(node.inputs[1])[2]),
        line(panel_columns * static_cast<int64_t>(size_of(dtype))) {}

  uint8_t* key_panel(const RunContext& context, int64_t head, int64_t position) const {
    return context.at<uint8_t>(keys, (head * capacity + position) / panel_columns * depth * line);
  }
  uint8_t* value_line(const RunContext& context, int64_t head, int64_t position) const {
    return context.at<uint8_t>(values, (head * value_panels * capacity + position) * line);
  }
  WeightFormat format() const { return {dtype == DType::Float16 ? WeightElement::Float16 : WeightElement::Float32}; }
};

template <class T>
void store_step(const RunContext& context, const Cache& cache, int64_t head, int64_t position, const T* key,
                std::span<const T> value) {
  T* lane = reinterpret_cast<T*>(cache.key_panel(context, head, position)) + position % panel_columns;
  for (int64_t d = 0; d < cache.depth; ++d) lane[d * panel_columns] = key[d];
  T* line = reinterpret_cast<T*>(cache.value_line(context, head, position));
  for (int64_t e = 0; e < std::ssize(value); e += panel_columns)
    std::copy_n(&value[e], std::min<int64_t>(panel_columns, std::ssize(value) - e), line + e * cache.capacity);
}

/// A row is one query of one head. Those that share a head of the cache are taken together, query by query, so that a
/// single token reads the cache once.
struct AttentionJob {
  static constexpr int64_t block_rows = 48;
  CachedAttention op;
  Cache cache;
  Heads q;
  Heads out;
  Ref length;
  Ref sinks;
  Ref bias;
  Extent bias_extent;

  int64_t group() const { return q.heads / cache.heads; }
  int64_t rows_in_block() const { return std::min(block_rows, group() * q.steps); }
  /// With room for a sink, and never a multiple of a page.
  static int64_t score_stride(int64_t keys) { return round_up(keys + 1, int64_t{2} * panel_columns) + panel_columns; }
  int64_t row_floats() const { return round_up(std::max(q.size, out.size), panel_columns); }
  int64_t scratch_size() const {
    const bool expands = cache.dtype == DType::Float16 && rows_in_block() > few_rows;
    return rows_in_block() * (row_floats() + score_stride(cache.capacity)) +
           (expands ? scratch_for(std::max(cache.capacity, cache.depth)) : 0);
  }

  void add_bias(const RunContext& context, int64_t head, float* scores, int64_t count) const {
    const float* entries = context.at(bias, head % bias_extent.rows * bias_extent.columns);
    const int64_t near = std::min(count, bias_extent.columns);
    float* last = scores + count - near;
    context.kernels.arithmetic(Arithmetic::Add, {last}, {entries + bias_extent.columns - near}, {last}, {1, near});
    if (near < count)
      context.kernels.arithmetic(Arithmetic::Add, {scores}, {entries, 0, true}, {scores}, {1, count - near});
  }

  /// Makes the scores of `keys` weights, of which only those `seen` are not zero.
  void weigh(const RunContext& context, int64_t head, float* scores, Span keys, Span seen) const {
    float* first = scores + (seen.first - keys.first);
    if (bias) add_bias(context, head, first, seen.size());
    if (sinks) first[seen.size()] = *context.at(sinks, head);
    context.kernels.softmax({first}, {first}, {1, seen.size() + (sinks ? 1 : 0)});
    std::fill(scores, first, 0.0F);
    std::fill(first + seen.size(), scores + keys.size(), 0.0F);
  }

  void attend(const RunContext& context, int64_t cached_head, Span rows, int64_t total, float* scratch) const {
    const auto head_of = [&](int64_t row) { return cached_head * group() + row % group(); };
    const auto seen_by = [&](int64_t row) {
      const int64_t end = op.end_key(row / group(), q.steps, total);
      return Span{op.first_key(end), end};
    };
    const Span keys{seen_by(rows.first).first / panel_columns * panel_columns, seen_by(rows.end - 1).end};
    const Rows vectors{scratch, row_floats()};
    const Rows scores{vectors.data + rows.size() * vectors.stride, score_stride(keys.size())};
    float* rest = scores.data + rows.size() * scores.stride;
    const auto scale = static_cast<float>(op.scale);
    for (int64_t i = 0, row = rows.first; row < rows.end; ++i, ++row) {
      context.kernels.arithmetic(Arithmetic::Mul, {q.row(context, head_of(row), row / group())}, {&scale, 0, true},
                                 {vectors.data + i * vectors.stride}, {1, q.size});
    }
    multiply(context.kernels, {vectors.data, vectors.stride},
             {cache.key_panel(context, cached_head, keys.first), cache.depth * cache.line, cache.depth, cache.format()},
             scores, {rows.size(), keys.size()}, rest);
    for (int64_t i = 0, row = rows.first; row < rows.end; ++i, ++row)
      weigh(context, head_of(row), scores.data + i * scores.stride, keys, seen_by(row));
    multiply(
        context.kernels, {scores.data, scores.stride},
        {cache.value_line(context, cached_head, keys.first), cache.capacity * cache.line, keys.size(), cache.format()},
        vectors, {rows.size(), out.size}, rest);
    for (int64_t i = 0, row = rows.first; row < rows.end; ++i, ++row)
      std::copy_n(vectors.data + i * vectors.stride, out.size, out.row(context, head_of(row), row / group()));
  }

  void operator()(const RunContext& context) const {
    const int64_t total = *context.at<int64_t>(length);
    op.check_length(total, q.steps, cache.capacity);
    const int64_t rows = group() * q.steps;
    const int64_t blocks = ceil_div(rows, block_rows);
    context.parallel(cache.heads * blocks, [&](int64_t task, float* scratch) {
      attend(context, task / blocks, part_of(rows, task % blocks, blocks), total, scratch);
    });
  }
};

}  // namespace

bool lower_cache_update(Lowering& plan, const Node& node) {
  const Cache cache(plan, node);
  const Heads k(plan, node.inputs[CacheUpdate::K]);
  const Heads v(plan, node.inputs[CacheUpdate::V]);
  const Ref start = plan.dense(node.inputs[CacheUpdate::Start]);
  const Ref end = plan.result(node.outputs[0], Fit::Dense).start;
  const int tasks = plan.threads_for(k.heads * k.steps, static_cast<double>(k.size + v.size));
  plan.reserve_scratch(k.size + v.size);
  plan.describe("cache");
  plan.emit([=](const RunContext& context) {
    const int64_t first = *context.at<int64_t>(start);
    CacheUpdate::check_room(first, k.steps, cache.capacity);
    context.parallel_spans(k.heads * k.steps, tasks, [&](Span rows, float* scratch) {
      for (int64_t row = rows.first; row < rows.end; ++row) {
        const int64_t head = row / k.steps;
        const int64_t step = row % k.steps;
        const float* key = k.row(context, head, step);
        const float* value = v.row(context, head, step);
        if (cache.dtype == DType::Float32) {
          store_step<float>(context, cache, head, first + step, key, {value, value + v.size});
          continue;
        }
        auto* halves = reinterpret_cast<HalfBits*>(scratch);
        convert_run(context.kernels, DType::Float32, key, DType::Float16, halves, k.size);
        convert_run(context.kernels, DType::Float32, value, DType::Float16, halves + k.size, v.size);
        store_step<HalfBits>(context, cache, head, first + step, halves, {halves + k.size, halves + k.size + v.size});
      }
    });
    *context.at<int64_t>(end) = first + k.steps;
  });
  return true;
}

bool lower_cached_attention(Lowering& plan, const Node& node) {
  using At = CachedAttention;
  const Heads q(plan, node.inputs[At::Q]);
  // The heads go side by side, where the next layer wants them.
  plan.result(node.outputs[0], Fit::Inner, {0, 2, 1, 3});
  AttentionJob job{*node.op.as<CachedAttention>(),
                   Cache(plan, node),
                   q,
                   Heads(plan.view(node.outputs[0])),
                   plan.dense(node.inputs[At::Length]),
                   plan.dense(node.input(At::Sinks)),
                   plan.dense(node.input(At::Bias))};
  if (job.bias) job.bias_extent = {plan.shape(node.inputs[At::Bias])[0], plan.shape(node.inputs[At::Bias])[1]};
  plan.reserve_scratch(job.scratch_size());
  plan.describe("attention.cached");
  plan.emit(job);
  return true;
}

}  // namespace plumb::cpu::panels
