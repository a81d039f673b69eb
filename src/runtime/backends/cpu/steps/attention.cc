#include <algorithm>

#include "runtime/backends/cpu/generic/convert.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/backends/cpu/steps/weights.h"
#include "runtime/ops/matmul.h"

namespace plumb::cpu {
namespace {

/// One matrix per head, whose rows are contiguous.
struct Heads {
  Ref start;
  Ints offsets;
  int64_t stride = 0;

  Heads() = default;
  Heads(const View& matrices, const Shape& heads) : start(matrices.start) {
    Shape shape = heads;
    shape.insert(shape.end(), matrices.shape.end() - 2, matrices.shape.end());
    const View all = matrices.broadcast(shape);
    offsets = all.leading_offsets(all.rank() - 2);
    stride = all.strides[all.rank() - 2];
  }

  template <class T>
  RowsOf<T> rows(const RunContext& context, int64_t head, int64_t row, int64_t column = 0) const {
    return {start ? context.at<T>(start) + offsets[head] + row * stride + column : nullptr, stride};
  }
};

/// Packs a head's keys and values, and then takes a few queries at a time from scores to results, so that the matrix
/// of scores never exists.
struct AttentionJob {
  Heads q;
  Heads k;
  Heads v;
  Heads mask;
  Heads out;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t width = 0;
  float scale = 1;
  int64_t block = 1;
  int64_t parts = 1;  ///< Of each head's queries.
  int64_t tasks = 1;

  int64_t score_stride() const { return round_up(keys, panel_columns); }
  /// In floats. The last row is for `softmax_in_float32`.
  int64_t scratch_size() const {
    return panels_size(depth, keys) + panels_size(keys, width) + (block + 1) * score_stride();
  }

  template <class T>
  void run(const RunContext& context) const {
    context.parallel_spans(std::ssize(q.offsets) * parts, tasks, [&](Span pieces, float* scratch) {
      T* key_panels = reinterpret_cast<T*>(scratch);
      T* value_panels = key_panels + panels_size(depth, keys);
      T* scores = value_panels + panels_size(keys, width);
      for (int64_t piece = pieces.first; piece < pieces.end; ++piece) {
        const int64_t head = piece / parts;
        if (piece == pieces.first || piece % parts == 0) pack(context, head, key_panels, value_panels);
        const Span mine = part_of(queries, piece % parts, parts);
        for (int64_t row = mine.first; row < mine.end; row += block) {
          attend(context, head, {row, std::min(mine.end, row + block)}, key_panels, value_panels, scores);
        }
      }
    });
  }

  template <class T>
  void pack(const RunContext& context, int64_t head, T* key_panels, T* value_panels) const {
    const KernelsOf<T>& kernels = context.kernels.of<T>();
    for (int64_t key = 0; key < keys; key += panel_columns) {
      const RowsOf<T> panel{key_panels + key * depth, panel_columns};
      if (keys - key < panel_columns) std::fill_n(panel.data, depth * panel_columns, T{});
      kernels.transpose(k.rows<const T>(context, head, key), panel,
                        {std::min<int64_t>(panel_columns, keys - key), depth});
    }
    T factor;
    convert_run(context.kernels, DType::Float32, &scale, sizeof(T) == sizeof(float) ? DType::Float32 : DType::Float16,
                &factor, 1);
    kernels.arithmetic(Arithmetic::Mul, {key_panels}, {&factor, 0, true}, {key_panels}, {1, panels_size(depth, keys)});
    for (int64_t column = 0; column < width; column += panel_columns) {
      const RowsOf<T> panel{value_panels + column * keys, panel_columns};
      if (width - column < panel_columns) std::fill_n(panel.data, keys * panel_columns, T{});
      kernels.activate({}, v.rows<const T>(context, head, 0, column), panel,
                       {keys, std::min<int64_t>(panel_columns, width - column)});
    }
  }

  template <class T>
  void attend(const RunContext& context, int64_t head, Span rows, const T* key_panels, const T* value_panels,
              T* memory) const {
    const KernelsOf<T>& kernels = context.kernels.of<T>();
    const RowsOf<T> scores{memory, score_stride()};
    const ConstRows masks = mask.rows<const float>(context, head, rows.first);
    GemmOf<T> scoring{.in = {q.rows<const T>(context, head, rows.first).data, q.stride, depth},
                      .panels = key_panels,
                      .panel_stride = depth * panel_columns,
                      .out = scores,
                      .extent = {rows.size(), keys}};
    if constexpr (std::is_same_v<T, float>) scoring.residual = masks;
    kernels.gemm(scoring);
    if (std::is_same_v<T, float> || masks.data == nullptr) {
      kernels.softmax({scores.data, scores.stride}, scores, {rows.size(), keys});
    } else {
      auto* wide = reinterpret_cast<float*>(memory + block * score_stride());
      for (int64_t row = 0; row < rows.size(); ++row) {
        softmax_in_float32(context.kernels, scores.data + row * scores.stride, masks.data + row * masks.stride, wide);
      }
    }
    kernels.gemm({.in = {scores.data, scores.stride, keys},
                  .panels = value_panels,
                  .panel_stride = keys * panel_columns,
                  .out = out.rows<T>(context, head, rows.first),
                  .extent = {rows.size(), width}});
  }

  /// Of a row of fp16 scores. Halves hold neither a mask of -1e9 nor what a row that is masked all along should get.
  void softmax_in_float32(const Kernels& kernels, void* scores, const float* masks, float* wide) const {
    convert_run(kernels, DType::Float16, scores, DType::Float32, wide, keys);
    kernels.arithmetic(Arithmetic::Add, {wide}, {masks}, {wide}, {1, keys});
    kernels.softmax({wide}, {wide}, {1, keys});
    convert_run(kernels, DType::Float32, wide, DType::Float16, scores, keys);
  }
};

}  // namespace

bool lower_attention(Lowering& plan, const Node& node) {
  const auto* attention = node.op.as<Attention>();
  if (!plan.computes_in_floats(node) || element_count(plan.shape(node.inputs[1])) == 0) return false;
  const auto operand = [&](size_t i) { return plan.fitted(plan.view(node.inputs[i]), Fit::Inner); };
  const View q = operand(0);
  const View v = operand(2);
  const Shape& shape = plan.shape(node.outputs[0]);
  const Shape heads(shape.begin(), shape.end() - 2);

  AttentionJob job{.q = {q, heads}, .k = {operand(1), heads}, .v = {v, heads}};
  job.queries = shape[heads.size()];
  job.keys = v.shape[v.rank() - 2];
  job.depth = q.columns();
  job.width = v.columns();
  job.scale = static_cast<float>(attention->scale);
  if (node.input(3) != no_value) {
    const Shape& own = plan.shape(node.inputs[3]);
    job.mask = {plan.fitted(plan.view(node.inputs[3]).broadcast(broadcast_shapes(own, {1, job.keys})), Fit::Inner),
                heads};
  }
  // Heads that came side by side go back side by side, where the next layer wants them.
  Ints order = q.rank() == std::ssize(shape) ? q.memory_order() : Ints{};
  if (!order.empty() && order.back() != q.rank() - 1) order.clear();
  plan.result(node.outputs[0], Fit::Inner, order);
  job.out = {plan.view(node.outputs[0]), heads};

  const int64_t head_count = element_count(heads);
  const auto scores = static_cast<double>(head_count * job.queries) * static_cast<double>(job.keys);
  const double products = static_cast<double>(job.depth + job.width) * multiply_add_cycles(plan);
  const int threads = plan.threads_for(scores * (products + plan.costs().softmax));
  job.block = std::clamp<int64_t>(l1_floats / job.keys / 6 * 6, 12, 48);
  job.parts = head_count % threads == 0 ? 1 : std::min<int64_t>(threads, job.queries);
  job.tasks = job.parts == 1 && threads > 1 ? std::min<int64_t>(head_count, int64_t{8} * threads) : threads;
  plan.reserve_scratch(job.scratch_size());
  plan.describe("attention");
  plan.with_floats(
      [&]<class T>() { plan.emit([job = std::move(job)](const RunContext& context) { job.run<T>(context); }); });
  return true;
}

}  // namespace plumb::cpu
